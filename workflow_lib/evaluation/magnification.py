"""How a metric's magnification factor √det M is spread over a latent space."""

import math
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from workflow_lib.evaluation.timing import timed
from workflow_lib.geometry import DecoderMetric, Metric

GRID, MARGIN = 160, 0.1


def log10_magnification(metric: Metric, points: Tensor) -> np.ndarray:
    """(..., d) -> (...)."""
    parts = [metric.log_magnification(part) for part in points.flatten(0, -2).split(1024)]
    return torch.cat(parts).view(points.shape[:-1]).numpy() / math.log(10)


def box_samples(codes: Tensor, count: int, seed: int) -> Tensor:
    """Uniform draws (count, d) from the bounding box of `codes`."""
    shares = torch.rand(count, codes.shape[1], generator=torch.Generator().manual_seed(seed))
    return torch.lerp(codes.amin(0), codes.amax(0), shares.to(codes))


def plane_grid(codes: Tensor) -> Tensor:
    """A grid (rows, columns, 2) that covers two-dimensional `codes` with a margin."""
    shares = torch.linspace(-MARGIN, 1 + MARGIN, GRID, dtype=codes.dtype)[:, None]
    axes = torch.lerp(codes.amin(0), codes.amax(0), shares)
    return torch.stack(torch.meshgrid(axes[:, 0], axes[:, 1], indexing="xy"), -1)


def uncertainty_share(metric: DecoderMetric, points: Tensor) -> float:
    """The mean share of J_σᵀ J_σ in the pull-back's trace, at `points` (n, d)."""
    mean, deviation = (
        part.jet(points).jacobian.square().sum((1, 2)) for part in (metric.mean, metric.deviation)
    )
    return (deviation / (mean + deviation)).mean().item()


def equation_seconds(metric: Metric, points: Tensor) -> float:
    """CPU time a point of the geodesic equation's right-hand side at `points`: the best of three."""
    return min(timed(lambda: metric.acceleration(points, points))[1] for _ in range(3)) / len(
        points
    )


def mode_separation(values: np.ndarray, seed: int) -> float:
    """Ashman's D between two Gaussians fitted to `values`; two distinct modes need D > 2."""
    from sklearn.mixture import GaussianMixture

    mixture = GaussianMixture(2, tol=1e-5, max_iter=1000, random_state=seed).fit(values[:, None])
    return float(np.ptp(mixture.means_) / np.sqrt(mixture.covariances_.mean()))


def measure(metric: Metric, codes: Tensor, samples: int, seed: int, file: Path) -> dict[str, float]:
    """Measures of log10 magnification factors on `codes`, and at `samples` draws from their box.

    `file` gets the values there and, in two dimensions, on `plane_grid`.
    """
    places = {"codes": codes, "box": box_samples(codes, samples, seed)}
    if codes.shape[1] == 2:
        places["grid"] = plane_grid(codes)
    values = {place: log10_magnification(metric, points) for place, points in places.items()}
    on_codes, in_box = values["codes"], values["box"]
    if not np.isfinite(on_codes).all():
        raise FloatingPointError("the metric is not finite and positive definite on every code")
    np.savez(file, allow_pickle=False, **values)
    measures = {
        "median on codes": float(np.median(on_codes)),
        "depth on codes": float(on_codes.max() - np.median(on_codes)),
        "mode separation": mode_separation(on_codes, seed),
        "median in box": float(np.median(in_box)),
        "share of box above 1": float((in_box > 0).mean()),
        "µs an equation": 1e6 * equation_seconds(metric, codes[:1000]),
    }
    if isinstance(metric, DecoderMetric):
        largest = codes[on_codes.argsort()[-10:]]
        measures["uncertainty share at largest"] = uncertainty_share(metric, largest)
    return measures

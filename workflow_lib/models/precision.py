"""The post-hoc RBF network for a Gaussian decoder's precision (metric paper, Eq. 16, App. E.2)."""

import math
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from workflow_lib.geometry import RBFDeviation
from workflow_lib.models.settings import PrecisionSettings

LOG_WEIGHT_RANGE = 30.0  # keeps products with the smallest kernel values clear of denormals
BLOCK = 2**15  # precisions in hand at once, which keeps them in the cache


def fit_precision(
    codes: Tensor, log_variance: Tensor, settings: PrecisionSettings, seed: int
) -> RBFDeviation:
    """Fit σ(z) to a decoder's `log_variance` (n, D) at the training `codes` (n, d)."""
    centres, variances = _clusters(codes, settings.centres, seed)
    bandwidths = 1 / (settings.bandwidth_scale**2 * variances)
    floor = 1 / (settings.variance_cap * log_variance.exp().mean().item())
    network = RBFDeviation(centres, bandwidths, codes.new_empty(0), floor)
    network.weights = fit_weights(network.kernels(codes), -log_variance, floor, settings.iterations)
    return network


def _clusters(codes: Tensor, count: int, seed: int) -> tuple[Tensor, Tensor]:
    """k-means centres (K, d), and each cluster's smallest coordinate variance (K,).

    A cluster of one point has no variance of its own, and takes the median of the others'.
    """
    from sklearn.cluster import KMeans

    points = codes.double().numpy()
    if (distinct := len(np.unique(points, axis=0))) <= count:
        raise ValueError(f"{count} RBF centres need more distinct codes than that, not {distinct}")
    clustering = KMeans(count, random_state=seed).fit(points)
    variances = np.array([points[clustering.labels_ == k].var(0).min() for k in range(count)])
    variances[variances == 0] = np.median(variances[variances > 0])
    return torch.tensor(clustering.cluster_centers_).to(codes), torch.tensor(variances).to(codes)


def fit_weights(
    kernels: Tensor, log_precision: Tensor, floor: float, iterations: int, tolerance: float = 1e-6
) -> Tensor:
    """W > 0 (D, K) that minimises ‖log(Φ Wᵀ + ζ) − `log_precision`‖², for `kernels` Φ (n, K).

    Each step adds to log Wⱼₖ the mean residual of output j, weighted by kernel k's share in
    each prediction. That is a Gauss–Newton step with a diagonal bound on the Hessian, so it
    needs no learning rate. Nesterov's momentum restarts whenever the mean squared error falls by
    less than `tolerance`; if the next step does no better, the fit ends.
    """
    # NumPy, whose products and logarithms are twice as fast as torch's on some CPUs.
    phi, wanted = kernels.detach().numpy(), log_precision.detach().contiguous().numpy()
    start = log_precision.detach().mean(0, keepdim=True).numpy()
    limits = start - LOG_WEIGHT_RANGE, start + LOG_WEIGHT_RANGE
    current = previous = start.repeat(phi.shape[1], 0)
    last, streak = math.inf, 0
    for _ in range(iterations):
        ahead = (current + max(0, streak - 1) / (streak + 2) * (current - previous)).clip(*limits)
        error, step = _residuals(phi, wanted, np.exp(ahead), floor)
        previous, current = current, (ahead + step).clip(*limits)
        stalled, last = last - error < tolerance, error
        if stalled and not streak:
            break
        streak = 0 if stalled else streak + 1
    return torch.from_numpy(np.exp(current).T.copy())


def _residuals(
    phi: np.ndarray, wanted: np.ndarray, weights: np.ndarray, floor: float
) -> tuple[float, np.ndarray]:
    """The mean squared residual, and each weight's own mean residual (K, D)."""
    size, squares = max(256, BLOCK // wanted.shape[1]), 0.0
    pull, share = np.zeros((2, *weights.shape), phi.dtype)
    for first in range(0, len(phi), size):
        part = phi[first : first + size]
        precision = part @ weights + floor
        residual, variance = wanted[first : first + size] - np.log(precision), 1 / precision
        squares += float(np.vdot(residual, residual))
        pull += part.T @ (residual * variance)
        share += part.T @ variance
    return squares / wanted.size, pull / share


def save_precision(network: RBFDeviation, folder: Path) -> None:
    tensors = vars(network) | {"floor": torch.tensor(network.floor, dtype=torch.float64)}
    save_file(tensors, folder / "precision.safetensors")


def load_precision(
    folder: Path, dtype: torch.dtype, device: torch.device | str = "cpu"
) -> RBFDeviation:
    tensors = load_file(folder / "precision.safetensors")
    floor = tensors.pop("floor").item()
    return RBFDeviation(
        floor=floor, **{name: tensor.to(device, dtype) for name, tensor in tensors.items()}
    )

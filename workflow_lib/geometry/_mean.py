"""The Fréchet mean."""

import warnings
from typing import Any

import torch
from torch import Tensor

from workflow_lib.geometry._batches import as_cloud, norm, plain
from workflow_lib.geometry._derivatives import outer
from workflow_lib.geometry._distances import pairwise_distances
from workflow_lib.geometry._geodesic import Geodesics, geodesic
from workflow_lib.geometry._graph import as_graph
from workflow_lib.geometry._metrics import Metric, solve

CANDIDATES, WITNESSES = 8, 32  # starts tried, and the points that they are compared on
MAX_STEPS, SMALLEST_STEP = 60, 1e-3


class ConvergenceWarning(RuntimeWarning):
    """A result that has no flag of its own is less accurate than was asked."""


@plain()
def frechet_mean(
    metric: Metric,
    points: Tensor,
    weights: Tensor | None = None,
    *,
    tolerance: float = 1e-3,
    **options: Any,
) -> Tensor:
    """The point (d,) of least weighted mean squared distance to `points` (n, d).

    BFGS with warm-started Logs, from the best of the Euclidean mean and a few of the points,
    until the mean Log is under `tolerance` / 100 of the root mean squared distance. The minimum
    is local. A ConvergenceWarning says if it, or a geodesic to it, did not converge.
    """
    points = as_cloud("points", points)
    weights = torch.ones_like(points[:, 0]) if weights is None else weights.to(points)
    if (
        weights.shape != points.shape[:1]
        or not (weights >= 0).all()
        or not 0 < weights.sum() < torch.inf
    ):
        raise ValueError("`weights` must be one non-negative number a point, not all zero")
    points, weights = points[weights > 0], weights[weights > 0] / weights.sum()
    options["codes"] = as_graph(metric, options.get("codes"), points)
    options = {"order": 2, **options, "tolerance": tolerance}  # it needs accurate Logs

    def measure(
        mean: Tensor, initial: Geodesics | None
    ) -> tuple[Geodesics, Tensor, Tensor, Tensor]:
        """The geodesics, half their mean squared length, its gradient, and M at `mean`."""
        paths = geodesic(metric, mean, points, initial=initial, **options)
        matrix = metric.matrix(mean[None])[0]
        return paths, 0.5 * weights @ paths.length**2, -matrix @ (weights @ paths.log), matrix

    mean = _start(metric, points, weights, options)
    paths, value, gradient, matrix = measure(mean, None)
    if not (value + gradient.sum()).isfinite():
        raise ValueError("the metric is not finite and positive definite between these points")
    hessian, share = matrix, 1.0
    for _ in range(MAX_STEPS):
        residual = (gradient @ solve(matrix, gradient)).sqrt()
        if residual <= tolerance / 100 * (2 * value).sqrt() or share < SMALLEST_STEP:
            break
        step = -share * solve(hessian, gradient)
        trial = measure(mean + step, paths)
        # Near the minimum the values differ by less than their error, and the gradient decides.
        close = trial[1] <= value * (1 + tolerance / 100) and norm(trial[2]) < norm(gradient)
        if not ((trial[1] < value or close) and trial[2].isfinite().all()):
            share /= 4
            continue
        change, expected = trial[2] - gradient, hessian @ step
        if change @ step > 0:
            hessian = hessian + outer(change, change) / (change @ step)
            hessian = hessian - outer(expected, expected) / (expected @ step)
        mean, share = mean + step, 1.0
        paths, value, gradient, matrix = trial
    if residual > tolerance * (2 * value).sqrt() or not paths.converged.all():
        warnings.warn(
            f"the Fréchet mean is approximate: the mean Log is {residual / (2 * value).sqrt():.1e} of the "
            f"spread, and {int((~paths.converged).sum())} of {len(points)} geodesics did not converge",
            ConvergenceWarning,
            stacklevel=3,
        )
    return mean


def _start(metric: Metric, points: Tensor, weights: Tensor, options: dict[str, Any]) -> Tensor:
    """The Euclidean mean may lie in a hole of the data, where a search would stay."""
    order = torch.randperm(len(points), generator=torch.Generator().manual_seed(0))[:WITNESSES]
    candidates = torch.cat([(weights @ points)[None], points[order[:CANDIDATES]]])
    rough = options | {"tolerance": 0.05, "max_elements": 8}
    distances = pairwise_distances(metric, candidates, points[order], **rough).value
    return candidates[(distances.square() @ weights[order]).nan_to_num(torch.inf).argmin()]

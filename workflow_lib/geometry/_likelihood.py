"""Lebanon's maximum-likelihood fit of a metric's parameters (metric paper, Eq. 3)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np
import torch
from torch import Tensor

from workflow_lib.geometry._batches import as_batches, as_box
from workflow_lib.geometry._derivatives import tracking
from workflow_lib.geometry._kernels import KernelMetric

K = TypeVar("K", bound=KernelMetric)
RANGE = 1e4  # a parameter stays within this factor of its start
CHECK_FACTOR = 4  # the final normaliser uses this many times more nodes than the fit


@dataclass(frozen=True)
class MetricFit(Generic[K]):
    """A fitted metric, with p(x) = (det M(x))^(−½) / C inside the box."""

    metric: K
    log_likelihood: float  # mean over the points, in nats
    log_normaliser: float  # log C, on nodes that the fit did not see
    normaliser_error: float  # its distance from the fit's own log C; raise `nodes` if large
    converged: bool


def fit_metric(
    metric: K,
    points: Tensor,
    box: Tensor,
    parameters: Sequence[str] | None = None,
    *,
    nodes: int = 4096,
    seed: int = 0,
) -> MetricFit[K]:
    """A copy of `metric` whose positive `parameters` maximise the likelihood of `points` (n, d).

    The density is normalised over `box` (2, d), its low and high corners, on `nodes` Sobol
    points. Over all of ℝᵈ it would be improper, since these metrics are bounded.
    """
    from scipy.optimize import minimize

    (points,) = as_batches(points=points)
    low, high = as_box(box, points)
    if not len(points) or not ((points >= low) & (points <= high)).all():
        raise ValueError("`points` must hold at least one point, and all must lie inside `box`")
    starts = {
        name: torch.as_tensor(getattr(metric, name)).to(points)
        for name in parameters or metric.fitted
    }
    if not all((start > 0).all() for start in starts.values()):
        raise ValueError(
            f"only positive parameters can be fitted, but these were named: {list(starts)}"
        )
    sizes = [start.numel() for start in starts.values()]

    def quadrature(count: int, seed: int) -> Tensor:
        shares = torch.quasirandom.SobolEngine(len(low), True, seed).draw(count, dtype=low.dtype)
        return torch.lerp(low, high, shares.to(low))

    def changed(log_factors: Tensor) -> K:
        parts = zip(starts.items(), log_factors.split(sizes), strict=True)
        return replace(
            metric, **{name: start * part.exp().view_as(start) for (name, start), part in parts}
        )

    def log_density(candidate: K, at: Tensor) -> Tensor:
        return -torch.cat([candidate.log_magnification(part) for part in at.split(1024)])

    def log_normaliser(candidate: K, at: Tensor) -> Tensor:
        return (
            log_density(candidate, at).logsumexp(0) - math.log(len(at)) + (high - low).log().sum()
        )

    def objective(vector: np.ndarray) -> tuple[float, np.ndarray]:
        with tracking(points.new_tensor(vector)) as (log_factors,):
            candidate = changed(log_factors)
            loss = log_normaliser(candidate, grid) - log_density(candidate, points).mean()
            return loss.item(), torch.autograd.grad(loss, log_factors)[0].double().cpu().numpy()

    grid, limit = quadrature(nodes, seed), math.log(RANGE)
    options = {"ftol": max(1e-8, 10 * torch.finfo(points.dtype).eps)}
    result = minimize(
        objective,
        np.zeros(sum(sizes)),
        jac=True,
        bounds=[(-limit, limit)] * sum(sizes),
        options=options,
    )
    fitted = changed(points.new_tensor(result.x))
    constant = log_normaliser(fitted, quadrature(CHECK_FACTOR * nodes, seed + 1)).item()
    error = abs(constant - log_normaliser(fitted, grid).item())
    likelihood = log_density(fitted, points).mean().item() - constant
    return MetricFit(fitted, likelihood, constant, error, bool(result.success))

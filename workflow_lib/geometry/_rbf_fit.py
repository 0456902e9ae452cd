"""The RBF network for a decoder's precision, fitted after training (metric paper, Eq. 16)."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from workflow_lib.geometry._networks import RBFDeviation

LOG_WEIGHT_RANGE = 30.0  # keeps products with the smallest kernel values clear of denormals
BLOCK = 2**15  # precisions in hand at once, which keeps them in the cache


def clusters(
    codes: Tensor, count: int, seed: int, summary: Callable[[np.ndarray], float]
) -> list[Tensor]:
    """k-means centres (K, d), a `summary` of each cluster's coordinate variances, and its share.

    A cluster of one point has no variance of its own, and takes the median of the others'.
    """
    from sklearn.cluster import KMeans

    points = codes.cpu().double().numpy()
    if (distinct := len(np.unique(points, axis=0))) <= count:
        raise ValueError(f"{count} RBF centres need more distinct codes than that, not {distinct}")
    clustering = KMeans(count, random_state=seed).fit(points)
    variances = np.array([summary(points[clustering.labels_ == k].var(0)) for k in range(count)])
    variances[variances == 0] = np.median(variances[variances > 0])
    shares = np.bincount(clustering.labels_, minlength=count) / len(points)
    return [torch.tensor(x).to(codes) for x in (clustering.cluster_centers_, variances, shares)]


def fit_deviation(
    codes: Tensor,
    log_variance: Tensor,
    centres: Tensor,
    bandwidths: Tensor,
    cap: float,
    iterations: int = 200,
) -> RBFDeviation:
    """Fit σ(z) to `log_variance` (n, D) at `codes`; far away σ² is `cap` times its mean."""
    floor = 1 / (cap * log_variance.exp().mean().item())
    network = RBFDeviation(centres, bandwidths, codes.new_empty(0), floor)
    weights = fit_weights(network.kernels(codes).cpu(), -log_variance.cpu(), floor, iterations)
    network.weights = weights.to(codes.device)
    return network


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

"""The metric paper's two metrics for any model, each in one call."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from workflow_lib.geometry._batches import as_cloud, chunked, plain
from workflow_lib.geometry._latent import DensityMetric
from workflow_lib.geometry._metrics import PullbackMetric
from workflow_lib.geometry._networks import GaussianMixture, RBFDeviation
from workflow_lib.geometry._rbf_fit import clusters, fit_deviation

MOST_CODES = 10_000  # a larger set is sampled
CODES_A_CENTRE = 10  # at the least
HELD_OUT = 5  # one code in this many chooses the kernels' width
WIDENINGS = (1.0, 1.2, 1.45, 1.75, 2.1, 2.5, 3.0)
NOISE = 0.01  # the variance assumed on the codes, as a share of the decoder's over them


@torch.inference_mode(False)
@plain()
def density_metric(
    codes: Tensor, *, centres: int = 100, cap: float = 100.0, quantile: float = 0.99, seed: int = 0
) -> DensityMetric:
    """The conformal metric (Eq. 8), with the density of `codes` (n, d) in place of a learned prior.

    The density is a mixture of Gaussians at k-means centres, as wide as suits held-out codes
    best. The magnification factor is at most 1 on `quantile` of the codes, and `cap` far away.
    """
    if not (cap > 1 and 0 < quantile <= 1):
        raise ValueError("`cap` must exceed 1, and `quantile` lie in (0, 1]")
    codes = as_cloud("codes", codes)
    codes = codes[_sample(codes, seed)].unique(dim=0)
    codes = codes[_sample(codes, seed)]
    count = _count(codes, centres)
    held_out, kept = codes.tensor_split([max(1, len(codes) // HELD_OUT)])
    means, variances, shares = clusters(kept, count, seed, np.mean)
    mixtures = (GaussianMixture(means, widening**2 * variances, shares) for widening in WIDENINGS)
    density = max(mixtures, key=lambda mixture: mixture(held_out).mean().item())
    least = density(codes).quantile(1 - quantile).item()
    return DensityMetric(density, math.log1p(-1 / cap) - least, 1 / cap)


@torch.inference_mode(False)
@plain()
def decoder_metric(
    decoder: Callable[[Tensor], Tensor],
    codes: Tensor,
    variance: Tensor | float | None = None,
    *,
    centres: int = 100,
    bandwidth_scale: float = 2.5,
    cap: float = 1000.0,
    seed: int = 0,
) -> PullbackMetric:
    """The pull-back of a `decoder`'s mean and of an uncertainty that grows away from `codes` (Eq. 7).

    `variance` is the decoder's at the codes: a number, one a code (n,), or one a code and output
    (n, ...). By default it is 1% of the mean variance of the outputs. An RBF network is fitted to
    it (Eq. 16), and rises to `cap` times its mean. Lengths are in the units of the outputs.
    """
    if not (cap > 1 and bandwidth_scale > 0):
        raise ValueError("`cap` must exceed 1, and `bandwidth_scale` be positive")
    codes, mean = as_cloud("codes", codes), PullbackMetric(decoder)
    rows = _sample(codes, seed)
    count = _count(codes[rows].unique(dim=0), centres)
    (images,) = chunked(lambda part: [mean.embed(part)], 2**15, codes[rows[:256]])
    outputs = images.shape[1]
    given = torch.as_tensor(NOISE * images.var(0).mean() if variance is None else variance)
    given = given.detach().to(codes).expand(given.shape or len(codes))
    if len(given) != len(codes) or given[0].numel() not in (1, outputs):
        raise ValueError(
            f"`variance` must be a number, or have shape ({len(codes)},) or ({len(codes)}, "
            f"{outputs}), not {tuple(given.shape)}"
        )
    log_variance = given[rows].reshape(len(rows), -1).log()
    if not log_variance.isfinite().all():
        raise ValueError("`variance` must be positive, and the decoder finite and not constant")
    means, variances, _ = clusters(codes[rows], count, seed, np.mean)
    bandwidths = 1 / (bandwidth_scale**2 * variances)
    deviation = fit_deviation(codes[rows], log_variance, means, bandwidths, cap)
    return PullbackMetric(_MeanAndDeviation(mean, deviation, outputs))


class _MeanAndDeviation:
    """h = [μ, σ]. A σ that the `outputs` share is one column, of the same norm as their copies."""

    def __init__(self, mean: PullbackMetric, deviation: RBFDeviation, outputs: int) -> None:
        self.mean, self.deviation = mean, deviation
        self.copies = math.sqrt(outputs / len(deviation.weights))

    def __call__(self, points: Tensor) -> Tensor:
        deviation = self.deviation(points.to(self.deviation.centres.dtype))
        return torch.cat([self.mean.embed(points), self.copies * deviation], -1)


def _sample(codes: Tensor, seed: int) -> Tensor:
    order = torch.randperm(len(codes), generator=torch.Generator().manual_seed(seed))
    return order[:MOST_CODES].to(codes.device)


def _count(distinct: Tensor, centres: int) -> int:
    if len(distinct) < 3 or centres < 1:
        raise ValueError("a metric needs three or more distinct codes, and one or more `centres`")
    return max(1, min(centres, len(distinct) // CODES_A_CENTRE))

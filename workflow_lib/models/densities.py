"""Log-densities shared by priors, posteriors and likelihoods."""

import math

import torch
from torch import Tensor

LOG_2PI = math.log(2 * math.pi)


def standard_log_density(z: Tensor) -> Tensor:
    """log N(z; 0, I): (..., d) -> (...)."""
    return -0.5 * (z.square() + LOG_2PI).sum(-1)


def gaussian_log_density(x: Tensor, mean: Tensor, log_variance: Tensor) -> Tensor:
    """log N(x; mean, diag exp(log_variance)): (..., d) -> (...)."""
    return -0.5 * ((x - mean).square() * torch.exp(-log_variance) + log_variance + LOG_2PI).sum(-1)


def component_log_densities(z: Tensor, means: Tensor, log_variances: Tensor) -> Tensor:
    """log N(zᵢ; meansₖ, diag exp(log_variancesₖ)): (n, d), (K, d), (K, d) -> (n, K).

    The square is expanded into one matrix product, in float64 since its terms nearly cancel.
    """
    points, means, log_variances = z.double(), means.double(), log_variances.double()
    precisions = torch.exp(-log_variances)
    at_origin = gaussian_log_density(torch.zeros_like(means), means, log_variances)
    powers = torch.cat([points.square(), points, torch.ones_like(points[:, :1])], 1)
    coefficients = torch.cat([-0.5 * precisions, precisions * means, at_origin[:, None]], 1)
    return (powers @ coefficients.T).to(z.dtype)


def standard_noise(
    shape: tuple[int, ...], like: Tensor, generator: torch.Generator | None
) -> Tensor:
    """N(0, 1) draws with the dtype and device of `like`, wherever the `generator` is."""
    device = like.device if generator is None else generator.device
    return torch.randn(shape, generator=generator, dtype=like.dtype, device=device).to(like.device)

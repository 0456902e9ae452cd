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


def standard_noise(
    shape: tuple[int, ...], like: Tensor, generator: torch.Generator | None
) -> Tensor:
    """N(0, 1) draws with the dtype and device of `like`."""
    return torch.randn(shape, generator=generator, dtype=like.dtype, device=like.device)

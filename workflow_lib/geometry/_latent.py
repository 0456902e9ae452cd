"""The metric paper's two metrics on a VAE's latent space, with closed-form derivatives."""

import math
from typing import Protocol

import torch
from torch import Tensor
from torch.nn import functional

from workflow_lib.geometry._derivatives import Jet, Linear, outer
from workflow_lib.geometry._metrics import ConformalMetric, PullbackMetric
from workflow_lib.geometry._networks import RBFDeviation, TanhNetwork


class LogDensity(Protocol):
    """log ν, up to a constant."""

    def __call__(self, points: Tensor) -> Tensor:
        """(..., d) -> (...)."""

    def derivatives(self, points: Tensor, order: int) -> list[Tensor]:
        """Value (n,), gradient (n, d) and, for order 2, Hessian (n, d, d)."""


class DensityMetric(ConformalMetric):
    """M = (α ν(z) + β)^(−2/d) I, which is small where a density ν is large (Eq. 8)."""

    def __init__(self, density: LogDensity, log_alpha: float, beta: float) -> None:
        super().__init__(self._factor)
        self.density, self.log_alpha, self.beta = density, log_alpha, beta

    def _factor(self, points: Tensor) -> Tensor:
        return torch.exp(2 * self.log_scale(points))

    def _odds(self, log_density: Tensor) -> Tensor:
        """log(α ν / β)."""
        return log_density + (self.log_alpha - math.log(self.beta))

    def _log_scale(self, odds: Tensor, d: int) -> Tensor:
        return (functional.logsigmoid(-odds) - math.log(self.beta)) / d

    def log_scale(self, points: Tensor) -> Tensor:
        return self._log_scale(self._odds(self.density(points)), points.shape[-1])

    def log_scale_derivatives(self, points: Tensor, order: int) -> list[Tensor]:
        d = points.shape[-1]
        log_density, score, *hessian = self.density.derivatives(points, order)
        odds = self._odds(log_density)
        share = odds.sigmoid()[:, None]  # α ν / (α ν + β)
        for bend in hessian:
            bend.add_(outer((1 - share) * score, score)).mul_(share[..., None] / -d)
        return [self._log_scale(odds, d), share / -d * score, *hessian]


class _EnergyPrior:
    def __init__(self, energy: TanhNetwork) -> None:
        self.energy = energy

    def __call__(self, points: Tensor) -> Tensor:
        return self.energy(points)[..., 0] - 0.5 * points.square().sum(-1)

    def derivatives(self, points: Tensor, order: int) -> list[Tensor]:
        energy, gradient, *hessian = self.energy.scalar_derivatives(points, order)
        for bend in hessian:
            bend.diagonal(dim1=1, dim2=2).sub_(1)
        return [energy - 0.5 * points.square().sum(-1), gradient - points, *hessian]


class PriorMetric(DensityMetric):
    """The same for the unnormalised energy-based prior ν = exp(f(z) − ‖z‖²/2)."""

    def __init__(self, energy: TanhNetwork, log_alpha: float, beta: float) -> None:
        super().__init__(_EnergyPrior(energy), log_alpha, beta)
        self.energy = energy


class DecoderMetric(PullbackMetric):
    """M = scale² (J_μᵀ J_μ + J_σᵀ J_σ), the expected pull-back of a Gaussian decoder (Eqs. 7, 17)."""

    def __init__(self, mean: TanhNetwork, deviation: RBFDeviation, scale: float = 1.0) -> None:
        super().__init__(self.embed)
        self.mean, self.deviation, self.scale = mean, deviation, scale

    def embed(self, points: Tensor) -> Tensor:
        return self.scale * torch.cat([self.mean(points), self.deviation(points)], -1)

    def linearised(self, points: Tensor) -> Linear:
        (mean, of_mean), (deviation, of_deviation) = (
            part.linearised(points) for part in (self.mean, self.deviation)
        )

        def pull(weights: Tensor) -> Tensor:
            first, second = weights.tensor_split([mean.shape[-1]], -1)
            return self.scale * (of_mean(first) + of_deviation(second))

        return torch.cat([mean, deviation], -1).mul_(self.scale), pull

    def jet(self, points: Tensor) -> Jet:
        mean, deviation = self.mean.jet(points), self.deviation.jet(points)

        def curvature(weights: Tensor) -> Tensor:
            of_mean, of_deviation = weights.tensor_split([mean.value.shape[1]], -1)
            return self.scale * (mean.curvature(of_mean) + deviation.curvature(of_deviation))

        return Jet(
            torch.cat([mean.value, deviation.value], -1).mul_(self.scale),
            torch.cat([mean.jacobian, deviation.jacobian], -1).mul_(self.scale),
            curvature,
            lambda v: torch.cat([mean.along(v), deviation.along(v)], -1).mul_(self.scale),
        )

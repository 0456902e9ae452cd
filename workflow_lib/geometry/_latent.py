"""The metric paper's two metrics on a VAE's latent space, with closed-form derivatives."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from workflow_lib.geometry._derivatives import Jet, outer
from workflow_lib.geometry._metrics import ConformalMetric, PullbackMetric
from workflow_lib.geometry._networks import RBFDeviation, TanhNetwork


class PriorMetric(ConformalMetric):
    """M = (α ν(z) + β)^(−2/d) I, for the unnormalised prior ν = exp(f(z) − ‖z‖²/2) (Eq. 8)."""

    def __init__(self, energy: TanhNetwork, log_alpha: float, beta: float) -> None:
        super().__init__(lambda points: torch.exp(2 * self.log_scale(points)))
        self.energy, self.log_alpha, self.beta = energy, log_alpha, beta

    def _odds(self, points: Tensor, energy: Tensor) -> Tensor:
        """log(α ν / β)."""
        return energy - 0.5 * points.square().sum(-1) + (self.log_alpha - math.log(self.beta))

    def _log_scale(self, odds: Tensor, d: int) -> Tensor:
        return (functional.logsigmoid(-odds) - math.log(self.beta)) / d

    def log_scale(self, points: Tensor) -> Tensor:
        return self._log_scale(self._odds(points, self.energy(points)[..., 0]), points.shape[-1])

    def log_scale_derivatives(self, points: Tensor, order: int) -> list[Tensor]:
        d = points.shape[-1]
        energy, gradient, *hessian = self.energy.scalar_derivatives(points, order)
        odds, score = self._odds(points, energy), gradient - points
        share = odds.sigmoid()[:, None]  # α ν / (α ν + β)
        for bend in hessian:
            bend.diagonal(dim1=1, dim2=2).sub_(1)
            bend.add_(outer((1 - share) * score, score)).mul_(share[..., None] / -d)
        return [self._log_scale(odds, d), share / -d * score, *hessian]


class DecoderMetric(PullbackMetric):
    """M = scale² (J_μᵀ J_μ + J_σᵀ J_σ), the expected pull-back of a Gaussian decoder (Eqs. 7, 17)."""

    def __init__(self, mean: TanhNetwork, deviation: RBFDeviation, scale: float = 1.0) -> None:
        super().__init__(lambda z: scale * torch.cat([mean(z), deviation(z)], -1))
        self.mean, self.deviation, self.scale = mean, deviation, scale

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

"""Metrics built from data with Gaussian kernels (metric paper, App. B).

Below, wₖ(x) = exp(−‖x − cₖ‖² / 2σ²), with σ the `bandwidth`.
"""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from workflow_lib.geometry._metrics import ConformalMetric, Metric
from workflow_lib.geometry._networks import EXPONENT_FLOOR, squared_distances


@dataclass(eq=False)
class KernelMetric(Metric):
    """Kernels at `centres` (K, d). `fitted` names what `fit_metric` tunes by default."""

    centres: Tensor
    bandwidth: float | Tensor
    fitted: ClassVar[tuple[str, ...]] = ("bandwidth",)

    def __post_init__(self) -> None:
        if self.centres.ndim != 2 or not len(self.centres):
            raise ValueError(f"`centres` must have shape (K, d), not {tuple(self.centres.shape)}")
        for name in self.fitted:
            if not (torch.as_tensor(getattr(self, name)) > 0).all():
                raise ValueError(f"`{name}` must be positive")

    def width(self, points: Tensor) -> int:
        return max(super().width(points), len(self.centres))

    def exponents(self, points: Tensor) -> Tensor:
        """log w: (..., d) -> (..., K)."""
        return squared_distances(points, self.centres) / (-2 * self.bandwidth**2)

    def kernels(self, points: Tensor) -> Tensor:
        return self.exponents(points).clamp(min=EXPONENT_FLOOR).exp()


@dataclass(eq=False)
class TensorMixtureMetric(KernelMetric):
    """M(x) = Σₖ wₖ(x) Mₖ / Σₖ wₖ(x), for positive definite `matrices` (K, d, d) (Eq. 12)."""

    matrices: Tensor

    def matrix(self, points: Tensor) -> Tensor:
        return torch.tensordot(self.exponents(points).softmax(-1), self.matrices, 1)


@dataclass(eq=False)
class LocalCovarianceMetric(KernelMetric):
    """Diagonal, with Mⱼⱼ(x) = 1 / (Σₙ wₙ(x) (cₙⱼ − xⱼ)² + ρ); the centres are the data (Eq. 13).

    The paper prints the difference without its square.
    """

    rho: float | Tensor = 1e-3
    fitted = ("bandwidth", "rho")

    def width(self, points: Tensor) -> int:
        return super().width(points) * points.shape[-1]

    def matrix(self, points: Tensor) -> Tensor:
        gaps = self.centres.T - points[..., None]
        variance = (self.kernels(points)[..., None, :] * gaps * gaps).sum(-1)
        return torch.diag_embed(1 / (variance + self.rho))


@dataclass(eq=False)
class RBFConformalMetric(KernelMetric, ConformalMetric):
    """M(x) = I / (α Σₖ `weights`ₖ wₖ(x) + β), for positive `weights` (K,) (Eq. 14).

    β bounds the metric, and a likelihood cannot tell α from the weights, so neither is fitted.
    """

    weights: Tensor
    alpha: float | Tensor = 1.0
    beta: float | Tensor = 1e-2
    fitted = ("bandwidth", "weights")

    def log_scale(self, points: Tensor) -> Tensor:
        return -0.5 * torch.log(self.alpha * (self.kernels(points) @ self.weights) + self.beta)

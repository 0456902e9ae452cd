"""The RHVAE's metric, given by its inverse (lecture, "Learn the Metric").

A(z) = G⁻¹(z) = Σᵢ wᵢ(z) Mᵢ + λI, with wᵢ(z) = exp(−‖z − cᵢ‖² / T²).
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from workflow_lib.geometry._batches import as_batches
from workflow_lib.geometry._metrics import Metric
from workflow_lib.geometry._networks import EXPONENT_FLOOR, squared_distances

LOG2_E = math.log2(math.e)


@dataclass(eq=False)
class CentroidField:
    """A(z) and its derivative. It checks nothing, so it also runs under `torch.vmap`."""

    centroids: Tensor  # (N, d)
    matrices: Tensor  # (N, d, d)
    temperature: float
    regularization: float

    def weights(self, points: Tensor) -> Tensor:
        """w: (..., d) -> (..., N). On some CPUs exp2 is five times faster than exp."""
        exponents = squared_distances(points, self.centroids) * (-LOG2_E / self.temperature**2)
        return exponents.clamp(min=EXPONENT_FLOOR * LOG2_E).exp2()

    def mix(self, weights: Tensor) -> Tensor:
        """A from the `weights`: (..., N) -> (..., d, d)."""
        d = self.centroids.shape[-1]
        identity = torch.eye(d, dtype=weights.dtype, device=weights.device)
        mixture = (weights @ self.matrices.flatten(-2)).unflatten(-1, (d, d))
        return mixture + self.regularization * identity

    def cometric(self, points: Tensor) -> Tensor:
        """A = G⁻¹: (..., d) -> (..., d, d)."""
        return self.mix(self.weights(points))

    def slope(self, points: Tensor, weights: Tensor, fixed: Tensor) -> Tensor:
        """∇ ½⟨S, A(z)⟩ = T⁻² Σᵢ wᵢ ⟨S, Mᵢ⟩ (cᵢ − z), for `fixed` S (..., d, d).

        With S = G(z) this is ∇ ½ log det A.
        """
        shares = weights * (fixed.flatten(-2) @ self.matrices.flatten(-2).mT)
        return (shares @ self.centroids - shares.sum(-1, True) * points) / self.temperature**2


class CentroidMetric(CentroidField, Metric):
    """G(z) = (Σᵢ exp(−‖z − cᵢ‖² / T²) Mᵢ + λI)⁻¹.

    `centroids` are the cᵢ (N, d), `matrices` the Mᵢ = LᵢLᵢᵀ (N, d, d), `temperature` is T and
    `regularization` is λ. Lengths are short near the centroids, and 1/√λ a unit far from them.
    """

    def __init__(
        self, centroids: Tensor, matrices: Tensor, temperature: float, regularization: float
    ) -> None:
        count, d = as_batches(centroids=centroids)[0].shape
        if centroids.ndim != 2 or not count or tuple(matrices.shape) != (count, d, d):
            raise ValueError(
                "`centroids` and `matrices` must have shapes (N, d) and (N, d, d) with N > 0, not "
                f"{tuple(centroids.shape)} and {tuple(matrices.shape)}"
            )
        matrices = torch.as_tensor(matrices).to(centroids)
        if not (centroids.isfinite().all() and matrices.isfinite().all()):
            raise ValueError("`centroids` and `matrices` must be finite")
        if not (0 < temperature < math.inf and 0 < regularization < math.inf):
            raise ValueError("`temperature` and `regularization` must be positive")
        rounding = 1e-4 * matrices.abs().amax((1, 2))
        skewed = (matrices - matrices.mT).abs().amax((1, 2)) > rounding
        if (skewed | (torch.linalg.eigvalsh(matrices)[:, 0] < -rounding)).any():
            raise ValueError("`matrices` must be symmetric positive semi-definite: L Lᵀ, not L")
        super().__init__(centroids, matrices.contiguous(), temperature, regularization)

    def width(self, points: Tensor) -> int:
        return max(super().width(points), len(self.centroids), points.shape[-1] ** 2)

    def matrix(self, points: Tensor) -> Tensor:
        return torch.linalg.inv_ex(self.cometric(points)).inverse

    def log_magnification(self, points: Tensor) -> Tensor:
        return -0.5 * torch.linalg.slogdet(self.cometric(points)).logabsdet

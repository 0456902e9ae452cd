"""Whitened principal components, as arrays that can be stored."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np


@dataclass(frozen=True)
class Whitening:
    """scores = (x − mean) componentsᵀ / deviations, uncorrelated and of unit variance."""

    mean: np.ndarray  # one sample's shape
    components: np.ndarray  # (k, features), orthonormal rows
    deviations: np.ndarray  # (k,)
    explained: np.ndarray  # (k,), each component's share of the total variance

    @classmethod
    def fit(cls, x: np.ndarray, components: int) -> "Whitening":
        """Fit to training samples `x` (n, ...)."""
        from sklearn.decomposition import PCA

        flat = x.reshape(len(x), -1).astype(np.float64)
        pca = PCA(min(components, *flat.shape), svd_solver="covariance_eigh").fit(flat)
        rank = int((pca.explained_variance_ratio_ > 1e-12).sum())
        if rank < components:
            raise ValueError(
                f"{components} components were asked for, but the training data span {rank}"
            )
        deviations = np.sqrt(pca.explained_variance_)
        mean = pca.mean_.reshape(x.shape[1:])
        return cls(mean, pca.components_, deviations, pca.explained_variance_ratio_)

    def transform(self, x: np.ndarray) -> np.ndarray:
        """Samples (n, ...) to scores (n, k)."""
        centred = (x - self.mean).reshape(len(x), -1)
        return (centred @ self.components.T / self.deviations).astype(np.float32)

    def inverse_transform(self, scores: np.ndarray) -> np.ndarray:
        """Scores (..., k) to samples."""
        flat = scores * self.deviations @ self.components
        return flat.reshape(*scores.shape[:-1], *self.mean.shape) + self.mean

    def save(self, folder: Path) -> None:
        np.savez(folder / "whitening.npz", **vars(self))

    @classmethod
    def load(cls, folder: Path) -> "Whitening":
        return cls(**np.load(folder / "whitening.npz"))

"""Principal components: the whole spectrum, and a whitening that can be stored."""

from dataclasses import dataclass
from functools import reduce
from operator import iadd
from pathlib import Path

import numpy as np

NEGLIGIBLE = 1e-12  # a share of the variance that is rounding error
FEW_FEATURES = 1000  # their covariance is cheap, however few the samples
BLOCK = 2048  # samples that are centred at once


def _scatter(x: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Σ (xᵢ − mean)(xᵢ − mean)ᵀ. Centring first keeps it accurate far from the origin."""
    blocks = (x[first : first + BLOCK] - mean for first in range(0, len(x), BLOCK))
    return reduce(iadd, (block.T @ block for block in blocks))


@dataclass(frozen=True)
class PrincipalComponents:
    """Every direction in which the data vary, by decreasing variance."""

    mean: np.ndarray  # (features,)
    components: np.ndarray  # (rank, features), orthonormal rows
    variances: np.ndarray  # (rank,), the spectrum of the sample covariance

    @classmethod
    def fit(cls, x: np.ndarray) -> "PrincipalComponents":
        """Fit to `x` (n, features) through the smaller Gram matrix, so wide data are cheap."""
        mean = x.mean(0, dtype=np.float64)
        if wide := len(x) < x.shape[1]:
            centred = x - mean
        values, vectors = np.linalg.eigh(centred @ centred.T if wide else _scatter(x, mean))
        kept = np.flatnonzero(values > NEGLIGIBLE * values.sum())[::-1]
        values, vectors = values[kept], vectors[:, kept]
        components = (vectors / np.sqrt(values)).T @ centred if wide else vectors.T
        return cls(mean, components, values / (len(x) - 1))

    @property
    def cumulative(self) -> np.ndarray:
        """The share of the variance in the first 1, 2, … components."""
        return self.variances.cumsum() / self.variances.sum()

    def count(self, share: float) -> int:
        """The fewest components that hold this share of the variance."""
        return int(np.searchsorted(self.cumulative[:-1], share)) + 1

    def transform(self, x: np.ndarray, count: int | None = None) -> np.ndarray:
        """Samples (n, features) to scores on the first `count` components; by default, on all."""
        return (x - self.mean) @ self.components[:count].T

    def inverse_transform(self, scores: np.ndarray) -> np.ndarray:
        return scores @ self.components[: scores.shape[-1]] + self.mean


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
        wide = flat.shape[1] > max(len(flat), FEW_FEATURES)
        solver = "full" if wide else "covariance_eigh"
        pca = PCA(min(components, *flat.shape), svd_solver=solver).fit(flat)
        rank = int((pca.explained_variance_ratio_ > NEGLIGIBLE).sum())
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

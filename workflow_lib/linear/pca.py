"""Principal components: the whole spectrum, and a whitening that can be stored."""

from dataclasses import dataclass
from functools import reduce
from operator import iadd
from pathlib import Path

import numpy as np

NEGLIGIBLE = 1e-12  # a share of the variance that is rounding error
EXACT = 1200  # up to this many samples or features, every component costs less than a few
BLOCK = 2048  # samples that are centred at once


def _scatter(x: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Σ (xᵢ − mean)(xᵢ − mean)ᵀ. Centring first keeps it accurate far from the origin."""
    blocks = (x[first : first + BLOCK] - mean for first in range(0, len(x), BLOCK))
    return reduce(iadd, (block.T @ block for block in blocks))


@dataclass(frozen=True)
class PrincipalComponents:
    """Directions in which the data vary, by decreasing variance."""

    mean: np.ndarray  # (features,)
    components: np.ndarray  # (rank, features), orthonormal rows
    variances: np.ndarray  # (rank,), the spectrum of the sample covariance
    total: float  # the variance in all directions, kept or not

    @classmethod
    def fit(cls, x: np.ndarray, count: int | None = None) -> "PrincipalComponents":
        """The first `count` components of `x` (n, features): by default all, and at most its rank.

        They come from the smaller Gram matrix, so wide data are cheap. A few components of a large
        matrix come from a randomised sketch. Each one's largest entry is positive.
        """
        mean = x.mean(0, dtype=np.float64)
        if count and min(x.shape) > max(EXACT, 5 * count):
            from sklearn.utils.extmath import randomized_svd

            centred = x - mean.astype(np.result_type(x, np.float32))
            _, singular, components = randomized_svd(centred, count, random_state=0)
            values, total = singular.astype(float) ** 2, np.square(centred).sum(dtype=float)
            kept = values > NEGLIGIBLE * total
            values, components = values[kept], components[kept].astype(float)
        else:
            if wide := len(x) < x.shape[1]:
                centred = x - mean
            values, vectors = np.linalg.eigh(centred @ centred.T if wide else _scatter(x, mean))
            kept = np.flatnonzero(values > NEGLIGIBLE * (total := values.sum()))[::-1][:count]
            values, vectors = values[kept], vectors[:, kept]
            components = (vectors / np.sqrt(values)).T @ centred if wide else vectors.T
        signs = np.sign(components[np.arange(len(values)), np.abs(components).argmax(1)])
        return cls(mean, components * signs[:, None], values / (len(x) - 1), total / (len(x) - 1))

    @property
    def shares(self) -> np.ndarray:
        """Each component's share of the total variance."""
        return self.variances / self.total

    @property
    def cumulative(self) -> np.ndarray:
        """The share of the variance in the first 1, 2, … components."""
        return self.shares.cumsum()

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
        pca = PrincipalComponents.fit(x.reshape(len(x), -1), components)
        if (rank := len(pca.variances)) < components:
            raise ValueError(
                f"{components} components were asked for, but the training data span {rank}"
            )
        return cls(pca.mean.reshape(x.shape[1:]), pca.components, pca.variances**0.5, pca.shares)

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

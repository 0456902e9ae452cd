"""Wide matrices, such as counts of molecules in cells, which are never made dense as a whole."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import sparse

from workflow_lib.data.own.data import Matrix

GENES = 2000  # that are kept
FEWEST_COLUMNS = 50  # fewer whole-number columns are not taken for a matrix of counts
SKEW = 5  # the largest count is at least so many times the typical one
TREND_BINS = 20
BLOCK = 5 * 10**6  # stored values in hand at once


def blocks(x: Matrix, width: int = 1) -> Iterator[Matrix]:
    """The rows of `x`, a few at a time. A sparse row is taken to grow to `width` values."""
    values = max(x.nnz // x.shape[0], width) if sparse.issparse(x) else x[0].size
    step = max(1, BLOCK // values)
    return (x[first : first + step] for first in range(0, x.shape[0], step))


def are_counts(x: Matrix) -> bool:
    """Whether `x` is a wide matrix of skewed whole numbers, other than pixels that end at 255."""
    if x.ndim != 2 or x.shape[1] < FEWEST_COLUMNS:
        return False
    some = x[:: 1 + x.shape[0] * x.shape[1] // BLOCK]
    values = some.data if sparse.issparse(x) else some.ravel()
    if not len(values := values[values != 0]) or (values < 0).any() or (values % 1 != 0).any():
        return False
    pixels = values.max() == 255 and np.mean(values > 200) > 0.01
    return bool(values.max() >= SKEW * np.median(values) and not pixels)


def totals(x: Matrix) -> np.ndarray:
    return np.asarray(x.sum(1, dtype=float)).ravel()


def median_depth(x: Matrix) -> float:
    sums = np.concatenate([totals(part) for part in blocks(x)])
    return float(np.median(sums[sums > 0])) if (sums > 0).any() else 0.0


def normalised(x: Matrix, depth: float) -> Matrix:
    """log(1 + count), with each row scaled to the total `depth`; `x` itself if that is 0."""
    if not depth:
        return x
    values = x.data if sparse.issparse(x) else x
    if not (values >= 0).all():
        raise ValueError(
            "counts cannot be negative or missing; if these are no counts, set `counts`"
        )
    factors = (depth / np.maximum(totals(x), 1e-12)).astype(np.float32)
    if not sparse.issparse(x):
        return np.log1p(x * factors[:, None], dtype=np.float32)
    logs = np.log1p(values * factors.repeat(np.diff(x.indptr)), dtype=np.float32)
    return sparse.csr_array((logs, x.indices, x.indptr), x.shape)


@dataclass(frozen=True)
class VariableColumns:
    """Counts are `normalised` for depth; then the columns that vary most are kept, unscaled.

    A gene is ranked by its variance beyond that of genes with a similar mean, which is mostly
    sampling noise. Standardising would raise the rarest genes, whose counts are all noise.
    """

    depth: np.ndarray  # (): the median total of a row; 0 if the values are no counts
    used: np.ndarray
    means: np.ndarray  # of every column, once normalised
    share: np.ndarray  # (): of their variance, that in the used columns

    @classmethod
    def fit(cls, x: Matrix, counts: bool) -> "VariableColumns":
        depth = median_depth(x) if counts else 0.0
        means, squares = np.zeros((2, x.shape[1]))
        for part in blocks(x):
            values = normalised(part, depth).astype(float)
            means += values.sum(0) / x.shape[0]
            squares += (values * values).sum(0) / x.shape[0]
        variances = squares - means**2
        excess = variances.copy()
        varying = np.flatnonzero(excess > 1e-12 * squares)
        if counts and len(varying) > GENES:
            for similar in np.array_split(varying[means[varying].argsort()], TREND_BINS):
                excess[similar] -= np.median(excess[similar])
        used = varying[(-excess[varying]).argsort(kind="stable")[:GENES]]
        return cls(
            np.array(depth),
            np.sort(used),
            means,
            np.array(variances[used].sum() / (variances.sum() or 1)),
        )

    def transform(self, x: Matrix) -> np.ndarray:
        """Float32 (n, used columns)."""
        kept = normalised(x, float(self.depth))[:, self.used]
        return (kept.toarray() if sparse.issparse(kept) else kept).astype(np.float32)

    def inverse_transform(self, scaled: np.ndarray) -> np.ndarray:
        """Counts are at the median depth, and a column that was not kept is at its mean."""
        x = np.tile(self.means, (len(scaled), 1))
        x[:, self.used] = scaled
        return np.expm1(x).clip(0) if self.depth else x

    def save(self, folder: Path) -> None:
        np.savez(folder / "columns.npz", allow_pickle=False, **vars(self))

    @classmethod
    def load(cls, folder: Path) -> "VariableColumns":
        with np.load(folder / "columns.npz") as arrays:
            return cls(**arrays)

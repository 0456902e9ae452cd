"""Brings data to the range that the models expect, and samples back to the user's units."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from workflow_lib.data.own.data import Matrix, dense

COUNT_FEATURES = 200  # fewer whole-number columns are not taken for a matrix of counts
CLIP = 10.0  # standard deviations; a value that training never showed must not swamp the rest
WILD_GAP = 3.0  # in ranges of the other values
FEWEST_ROWS = 10  # below this, no value is called wild


def are_counts(x: np.ndarray) -> bool:
    """Whether `x` (n, features) is a wide matrix of skewed counts; NaN is ignored."""
    if (
        x.shape[1] < COUNT_FEATURES
        or (x[0] % 1 > 0).any()
        or (x < 0).any()
        or (x > np.floor(x)).any()
    ):
        return False
    # The third largest of the columns' maxima, so that a wild cell does not decide.
    top = np.sort(np.fmax.reduce(x, initial=0))[-3]
    return bool(top > 255 and top > 20 * np.nanmean(x.clip(max=top)))


def tame_range(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Bounds (features,) that leave out each column's wild cells; infinite where it has none.

    The last few values at either end (two, and one more for each 500 rows) are wild if a gap of
    WILD_GAP times the range of the rest parts them from it. A long tail has no such gap, and a
    rare class has more rows.
    """
    bounds = np.full((2, x.shape[1]), np.inf)
    ordered, known = np.sort(x, axis=0), (~np.isnan(x)).sum(0)  # NaN sorts last
    few = 2 + len(x) // 500
    steps, columns = np.arange(few + 1)[:, None], np.arange(x.shape[1])
    top = ordered[(known - 1 - steps).clip(0), columns]
    bottom = ordered[steps.clip(max=len(x) - 1), columns]
    judged = (known >= FEWEST_ROWS) & (top[few] > bottom[few])
    for side, (near, far) in enumerate(((-bottom, -top[few]), (top, bottom[few]))):
        for count in range(1, few + 1):
            wild = judged & (near[count - 1] - near[count] > WILD_GAP * (near[count] - far))
            bounds[side, wild] = near[count, wild]
    return -bounds[0], bounds[1]


@dataclass(frozen=True)
class Scaling:
    """Fitted on training rows only.

    A table's missing values become the column's median, its constant columns are dropped, and the
    others are standardised, after log(1 + x) if it is a wide matrix of skewed counts. A wild cell
    (`tame_range`) counts as the nearest other value of its column. A 0/1 feature is only centred,
    or a category would weigh as much as a number for each of its levels.
    Images and volumes are mapped to [0, 1] by one shift and factor, unless they lie there already.
    """

    fill: np.ndarray  # (features,): medians; empty for images
    used: np.ndarray  # the features that vary
    centre: np.ndarray
    spread: np.ndarray
    counts: np.ndarray  # (): whether to take logarithms
    # Of the used features, after any logarithm. The files of version 0.3 have none.
    low: np.ndarray = field(default_factory=lambda: np.array(-np.inf))
    high: np.ndarray = field(default_factory=lambda: np.array(np.inf))

    @classmethod
    def fit(cls, x: Matrix, counts: bool | None = None) -> "Scaling":
        """`counts` says whether to take logarithms; by default, the values do."""
        if (x := dense(x)).ndim > 2:
            return cls._of_pictures(x)
        used = np.flatnonzero(np.fmax.reduce(x) > np.fmin.reduce(x))
        ordered, known = np.sort(x, axis=0), (~np.isnan(x)).sum(0)
        middle = np.take_along_axis(ordered, np.stack([(known - 1) // 2, known // 2]), 0)
        fill, x = np.nan_to_num(middle.mean(0)), x[:, used]
        logs = np.log1p if (counts := are_counts(x) if counts is None else counts) else np.asarray
        low, high = tame_range(x := logs(x))
        x = np.where(np.isnan(x), logs(fill[used]), x).clip(low, high)
        spread = np.where(((x == 0) | (x == 1)).all(0), 1, x.std(0, dtype=float))
        return cls(fill, used, x.mean(0, dtype=float), spread, np.array(counts), low, high)

    @classmethod
    def _of_pictures(cls, x: np.ndarray) -> "Scaling":
        low, high = float(x.min()), float(x.max())
        if low < 0 or high > 1 or high < 0.25:
            bottom, top = np.quantile(x.ravel()[:: 1 + x.size // 10**6], [0.001, 0.999])
            if top > bottom and bottom - low > WILD_GAP * (top - bottom):
                low = float(bottom)
            high = float(top) if top > low else high
        else:
            low, high = 0.0, 1.0
        none = np.empty(0)
        return cls(none, none, np.array(low), np.array(high - low or 1.0), np.array(False))

    def transform(self, x: Matrix) -> np.ndarray:
        """Float32: (n, used features) for a table, else the shape of `x`."""
        if x.ndim > 2:
            return ((x - np.float32(self.centre)) / np.float32(self.spread)).clip(0, 1)
        if x.shape[1] != len(self.fill):
            raise ValueError(f"the scaling is for {len(self.fill)} features, not {x.shape[1]}")
        x = dense(x[:, self.used])
        x = np.where(np.isnan(x), self.fill[self.used], x)
        x = (np.log1p(x.clip(0)) if self.counts else x).clip(self.low, self.high)
        return ((x - self.centre) / self.spread).clip(-CLIP, CLIP).astype(np.float32)

    def inverse_transform(self, scaled: np.ndarray) -> np.ndarray:
        """In the user's units, with the constant columns put back."""
        values = scaled * self.spread + self.centre
        if scaled.ndim > 2:
            return values.astype(np.float32)
        x = np.tile(self.fill.astype(float), (len(scaled), 1))
        x[:, self.used] = np.expm1(values).clip(0) if self.counts else values
        return x

    def save(self, folder: Path) -> None:
        np.savez(folder / "scaling.npz", allow_pickle=False, **vars(self))

    @classmethod
    def load(cls, folder: Path) -> "Scaling":
        with np.load(folder / "scaling.npz") as arrays:
            return cls(**arrays)

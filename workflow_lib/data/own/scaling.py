"""Brings data to the range that the models expect, and samples back to the user's units."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

COUNT_FEATURES = 200  # fewer whole-number columns are not taken for a matrix of counts
CLIP = 10.0  # standard deviations; a value that training never showed must not swamp the rest


@dataclass(frozen=True)
class Scaling:
    """Fitted on training rows only.

    A table's missing values become the column's median, its constant columns are dropped, and the
    others are standardised, after log(1 + x) if it is a wide matrix of skewed counts. A 0/1
    feature is only centred, or a category would weigh as much as a number for each of its levels.
    Images and volumes are mapped to [0, 1] by one shift and factor, unless they lie there already.
    """

    fill: np.ndarray  # (features,): medians; empty for images
    used: np.ndarray  # the features that vary
    centre: np.ndarray
    spread: np.ndarray
    counts: np.ndarray  # (): whether to take logarithms

    @classmethod
    def fit(cls, x: np.ndarray) -> "Scaling":
        if x.ndim > 2:
            low, high = float(x.min()), float(x.max())
            if low < 0 or high > 1 or high < 0.25:
                top = float(np.quantile(x.ravel()[:: 1 + x.size // 10**6], 0.999))
                high = top if top > low else high
            else:
                low, high = 0.0, 1.0
            none = np.empty(0)
            return cls(none, none, np.array(low), np.array(high - low or 1.0), np.array(False))
        gaps = np.isnan(x)
        fill = np.nanmedian(np.where(gaps.all(0), 0, x), axis=0)
        x = np.where(gaps, fill, x)
        used = np.flatnonzero(np.ptp(x, axis=0) > 0)
        x = x[:, used]
        whole = (
            len(used) >= COUNT_FEATURES and x.min() >= 0 and (x == x.round())[~gaps[:, used]].all()
        )
        counts = bool(whole and x.max() > 20 * x.mean() and x.max() > 255)
        x = np.log1p(x) if counts else x
        spread = np.where(((x == 0) | (x == 1)).all(0), 1, x.std(0, dtype=float))
        return cls(fill, used, x.mean(0, dtype=float), spread, np.array(counts))

    def transform(self, x: np.ndarray) -> np.ndarray:
        """Float32: (n, used features) for a table, else the shape of `x`."""
        if x.ndim > 2:
            return ((x - np.float32(self.centre)) / np.float32(self.spread)).clip(0, 1)
        x = np.where(np.isnan(x), self.fill, x)[:, self.used]
        x = np.log1p(x.clip(0)) if self.counts else x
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
        return cls(**np.load(folder / "scaling.npz"))

"""From a user's units to the few dimensions in which rows are clustered and embedded."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import sparse

from workflow_lib.analysis.counts import GENES, VariableColumns, are_counts, blocks
from workflow_lib.data.own.data import Matrix
from workflow_lib.data.own.scaling import Scaling
from workflow_lib.data.settings import DataError
from workflow_lib.linear.pca import PrincipalComponents, Whitening

FITTED_VALUES, FEWEST_FITTED_ROWS = 4 * 10**7, 1000  # of the sample that the fit is made on


@dataclass(frozen=True)
class Inputs:
    """A scaling, then the leading principal components if the features are many.

    All components share one factor, which gives them a mean variance of 1. Whitening would raise
    the last ones, which in a small data set are noise.
    """

    scaling: Scaling | VariableColumns
    projection: Whitening

    @classmethod
    def fit(
        cls, x: Matrix, components: int, counts: bool | None, rng: np.random.Generator
    ) -> "Inputs":
        """`counts` says whether to normalise rows for depth; by default, the values do."""
        if counts and x.ndim > 2:
            raise DataError("`counts` is for a matrix, not for images or volumes")
        counts, width = are_counts(x) if counts is None else counts, math.prod(x.shape[1:])
        wide = counts or (sparse.issparse(x) and width > GENES)
        most = max(FITTED_VALUES // (min(width, GENES) if wide else width), FEWEST_FITTED_ROWS)
        some = x if x.shape[0] <= most else x[np.sort(rng.permutation(x.shape[0])[:most])]
        scaling = VariableColumns.fit(x, counts) if wide else Scaling.fit(some, counts=False)
        scaled = np.concatenate([scaling.transform(part) for part in blocks(some, GENES)])
        flat = scaled.reshape(len(scaled), -1)
        if (varying := int((np.ptp(flat, axis=0) > 0).sum())) < 2:
            raise DataError(f"only {varying} feature(s) vary, and a latent space needs two")
        if flat.shape[1] <= components:
            axes, variances = np.eye(flat.shape[1]), flat.var(0, dtype=float)
            shares = variances / variances.sum()
        else:
            pca = PrincipalComponents.fit(flat, components)
            axes, variances, shares = pca.components, pca.variances, pca.shares
        deviations = np.full(len(axes), math.sqrt(variances.mean()))
        return cls(scaling, Whitening(scaled.mean(0), axes, deviations, shares))

    @property
    def depth(self) -> float:
        """The total to which rows of counts are scaled; 0 for other data."""
        return float(self.scaling.depth) if isinstance(self.scaling, VariableColumns) else 0.0

    @property
    def width(self) -> int:
        """How many features the user's samples have."""
        if isinstance(self.scaling, VariableColumns):
            return len(self.scaling.means)
        return len(self.scaling.fill) or self.projection.mean.size

    @property
    def share(self) -> float:
        """Of the variance of all the user's features, once scaled, that in the components."""
        kept = self.scaling.share if isinstance(self.scaling, VariableColumns) else 1
        return float(kept * self.projection.explained.sum())

    def notes(self) -> list[str]:
        """Every transform, in words."""
        kept, scaled = self.projection.components.shape
        notes = [
            f"Taken for counts: each row was scaled to the median total, {self.depth:,.0f}, and "
            "became log(1 + count). If these are no counts, set `counts` to false."
        ] * bool(self.depth)
        if isinstance(self.scaling, VariableColumns):
            notes += [f"Kept the {scaled:,} most variable of {self.width:,} features, unscaled."]
        elif len(self.scaling.fill):
            notes += ["Each feature was standardised; a 0/1 feature was only centred."]
        else:
            notes += ["All values were brought to [0, 1] by one shift and one factor."]
        return notes + [
            f"Reduced to {kept} principal components, which hold "
            f"{self.share:.0%} of the variance of all {self.width:,} features."
        ] * (kept < scaled)

    def transform(self, x: Matrix) -> np.ndarray:
        """(n, ...) to float32 (n, components)."""
        if x.shape[1:] != (shape := self.shape):
            raise DataError(f"the samples have the shape {x.shape[1:]}, but the fit had {shape}")
        parts = blocks(x, self.projection.mean.size)
        return np.concatenate([self.projection.transform(self.scaling.transform(p)) for p in parts])

    @property
    def shape(self) -> tuple[int, ...]:
        """Of one of the user's samples."""
        return shape if len(shape := self.projection.mean.shape) > 1 else (self.width,)

    def inverse_transform(self, scores: np.ndarray) -> np.ndarray:
        return self.scaling.inverse_transform(self.projection.inverse_transform(scores))

    def save(self, folder: Path) -> None:
        self.scaling.save(folder)
        self.projection.save(folder)

    @classmethod
    def load(cls, folder: Path) -> "Inputs":
        kind = VariableColumns if (folder / "columns.npz").exists() else Scaling
        return cls(kind.load(folder), Whitening.load(folder))

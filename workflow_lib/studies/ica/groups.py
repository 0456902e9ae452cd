"""The lecture's group test: decompose without labels, then compare the groups' coefficients."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Literal

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter

from workflow_lib.data.own.data import Data, dense
from workflow_lib.data.own.scaling import Scaling, tame_range
from workflow_lib.data.own.stored import LUMA
from workflow_lib.data.settings import DataError
from workflow_lib.evaluation.rows import Rows
from workflow_lib.mri.cohort import Cohort
from workflow_lib.report.privacy import class_names, feature_names
from workflow_lib.studies.ica.hotelling import Untestable, group_test, shuffled

MOST_GROUPS = 12


@dataclass(frozen=True)
class Population:
    """Independent samples in named groups."""

    x: np.ndarray  # (n, features), or (n, *image)
    groups: np.ndarray  # (n,), names; "" for a sample that is fitted but not tested
    features: Sequence[str] = ()  # of a table

    @classmethod
    def of_cohort(cls, cohort: Cohort, by: Literal["label", "cdr"]) -> "Population":
        names = cohort.participants[by]
        if by == "cdr":
            names = names.map("CDR {:g}".format, na_action="ignore").fillna("")
        return cls(cohort.x, names.to_numpy(str))

    @classmethod
    def of_data(cls, data: Data, standardise: bool) -> "Population":
        """Rows of one subject are averaged, since the test needs independent samples."""
        if data.y is None:
            raise DataError("the data set has no groups to compare: name their column as its label")
        x, features = dense(data.x), feature_names(data)
        x = x @ LUMA if data.channels > 1 else x
        if data.kind == "table":
            scaling = Scaling.fit(x)
            filled = np.where(np.isnan(x), scaling.fill, x)[:, scaling.used]
            x = scaling.transform(x) if standardise else filled.clip(*tame_range(filled))
            features = [features[column] for column in scaling.used]
        labels = pd.Series(np.array(class_names(data))[data.y]).groupby(data.groups)
        if labels.nunique().max() > 1:
            raise DataError(
                "rows of one subject (the entry's group) have different labels, and the test "
                "compares independent groups: keep one label a subject"
            )
        means = pd.DataFrame(x.reshape(len(x), -1)).groupby(data.groups).mean().to_numpy()
        return cls(means.reshape(-1, *x.shape[1:]), labels.first().to_numpy(str), features)

    def flat(self, smoothing: float) -> np.ndarray:
        """(n, features). Images are blurred by a Gaussian of this deviation in pixels."""
        blur = (0, *[smoothing] * (self.x.ndim - 1))
        return (gaussian_filter(self.x, blur) if self.x.ndim > 2 else self.x).reshape(
            len(self.x), -1
        )

    def pairs(self) -> Iterator[tuple[str, str]]:
        names = sorted(set(self.groups.tolist()) - {""})
        if not 2 <= len(names) <= MOST_GROUPS:
            raise DataError(f"the test needs 2 to {MOST_GROUPS} groups, and there are {len(names)}")
        return combinations(names, 2)


class Comparisons:
    """Every pair of groups, each with its own fixed set of shuffled labels."""

    def __init__(self, population: Population, shuffles: int, seed: int) -> None:
        rng, self._pairs = np.random.default_rng(seed), {}
        for first, second in population.pairs():
            taken = np.isin(population.groups, (first, second))
            members = population.groups[taken] == second
            self._pairs[f"{first} / {second}"] = taken, members, shuffled(members, shuffles, rng)

    def test(self, rows: Rows, method: str, coefficients: np.ndarray, seed: int) -> None:
        for name, (taken, members, shuffles) in self._pairs.items():
            try:
                found = group_test(coefficients[taken], members, shuffles)
            except Untestable as error:
                rows.fail(method, f"{name}: {error}", groups=name, seed=seed)
            else:
                rows.add(method, found | {"vectors": coefficients.shape[1]}, groups=name, seed=seed)


def dominance(scores: np.ndarray, vectors: np.ndarray) -> float:
    """The largest part that one sample has in any of `vectors`, from 0 to 1.

    A vector is a weighted sum of the centred samples, whose principal `scores` are (n, rank). A
    sample's part is its squared weight over the sum of them all.
    """
    squares = np.square(vectors / np.square(scores).sum(0) @ scores.T)
    return float((squares.max(1) / squares.sum(1).clip(np.finfo(float).tiny)).max())

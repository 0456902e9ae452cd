"""From rows to comparisons: sample counts chosen on validation, and gains paired by repeat."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from workflow_lib.evaluation.intervals import mean_interval
from workflow_lib.evaluation.rows import COLUMNS

CRITERION = "validation balanced accuracy"
_DETAILS = [name for name in COLUMNS if name not in ("dataset", "method", "seed")]


def arm_scores(rows: pd.DataFrame, measure: str = "test accuracy") -> pd.DataFrame:
    """A line for each arm and repeat: its factors, `validation` and `test`; NaN if it failed."""
    factors = list(rows.columns.drop(_DETAILS))
    arms = rows[rows["classifier"] != ""].astype({"real": bool, "count": int})
    scores = arms[factors].drop_duplicates()
    for column, name in (("validation", CRITERION), ("test", measure)):
        values = arms.loc[arms["measure"] == name, [*factors, "value"]]
        scores = scores.merge(values.rename(columns={"value": column}), "left", factors)
    return scores


def chosen(scores: pd.DataFrame) -> pd.DataFrame:
    """Each method's line with the best validation score in each repeat; ties go to more samples."""
    ranked = scores.assign(validation=scores["validation"].round(9)).sort_values(
        ["validation", "count"], ascending=False
    )
    method = list(scores.columns.drop(["count", "validation", "test"]))
    return ranked.drop_duplicates(method).sort_index()


def where(table: pd.DataFrame, factors: Mapping[str, object]) -> pd.DataFrame:
    """The lines of `table` that have these values."""
    return table[(table[list(factors)] == pd.Series(factors)).all(axis=1)]


def by_repeat(scores: pd.DataFrame, method: str, real: bool = True, **factors: object) -> pd.Series:
    """One arm's test score by seed, so that a difference of two arms is paired. Empty if not run."""
    lines = where(scores, {"method": method, "real": real, **factors})
    if lines["seed"].duplicated().any():
        raise ValueError(f"{method} with {factors} names more than one arm")
    return lines.set_index("seed")["test"]


@dataclass(frozen=True)
class Gain:
    """A mean paired difference, with its 95% interval over repeats."""

    mean: float
    low: float
    high: float

    @classmethod
    def of(cls, differences: pd.Series) -> "Gain":
        values = differences.dropna().to_numpy()
        return cls(float(values.mean()) if len(values) else np.nan, *mean_interval(values))

    @property
    def reading(self) -> str:
        return "helps" if self.low > 0 else "hurts" if self.high < 0 else "cannot tell"

    def __str__(self) -> str:
        if not np.isfinite(self.low):
            return f"{self.mean:+.1f}"
        return f"{self.mean:+.1f} ({self.low:+.1f} to {self.high:+.1f})"

"""From predictions to scores, with intervals over both participants and repeats."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter
from scipy import stats

from workflow_lib.augmentation.cohorts.dealing import TEST, Deal
from workflow_lib.augmentation.settings import Arm
from workflow_lib.evaluation.intervals import LEVEL
from workflow_lib.settings import Settings


class Outcome(Settings):
    """One arm in one fold."""

    fold: int
    arm: Arm
    validation: float = -1  # balanced accuracy
    predicted: dict[str, list[int]] = {}  # for the fold's "test" rows, and all "external" ones
    failure: str = ""


_OUTCOMES = TypeAdapter(list[Outcome])


def save_outcomes(outcomes: list[Outcome], folder: Path) -> None:
    (folder / "outcomes.json").write_bytes(_OUTCOMES.dump_json(outcomes))


def load_outcomes(folder: Path) -> list[Outcome]:
    return _OUTCOMES.validate_json((folder / "outcomes.json").read_bytes())


def chosen(
    outcomes: Sequence[Outcome], method: str, real: bool, count: int | None
) -> list[Outcome]:
    """A method's outcome in each fold; none if it failed in one.

    Without a `count`, each fold takes the one that is best on its own validation set, and of
    equals the largest. Pooling over folds would let test participants into the choice.
    """
    best: dict[int, Outcome] = {}
    for o in sorted(outcomes, key=lambda o: (round(o.validation, 9), o.arm.count)):
        if (o.arm.method, o.arm.real) == (method, real) and count in (None, o.arm.count):
            best[o.fold] = o
    return [] if any(o.failure for o in best.values()) else list(best.values())


@dataclass(frozen=True)
class Population:
    """The rows that are scored: the cohort's "test" rows, or the "external" cohort."""

    name: str
    y: np.ndarray  # (n,)
    groups: np.ndarray  # (n,)
    scored: np.ndarray  # (repeats, folds, n), bool

    @classmethod
    def tested(cls, deal: Deal) -> "Population":
        scored = deal.parts == TEST
        used = scored.any((0, 1))
        return cls("test", deal.y[used], deal.groups[used], scored[..., used])

    @classmethod
    def external(cls, deal: Deal, y: np.ndarray) -> "Population":
        return cls("external", y, np.arange(len(y)), np.ones((*deal.parts.shape[:2], len(y)), bool))

    def right(self, repeat: int, outcomes: Sequence[Outcome]) -> np.ndarray:
        """The percentage (n,) of a repeat's predictions that are right; NaN without `outcomes`."""
        if not outcomes:
            return np.full(len(self.y), np.nan)
        right = np.zeros(len(self.y))
        for outcome in outcomes:
            rows = self.scored[repeat, outcome.fold]
            right[rows] += np.array(outcome.predicted[self.name]) == self.y[rows]
        return 100 * right / self.scored[repeat].sum(0)

    def measures(self) -> Mapping[str, np.ndarray]:
        """Each measure is the mean over some classes of the accuracy in each."""
        both = {"balanced accuracy": np.unique(self.y)}
        two = len(both["balanced accuracy"]) == 2
        return both | ({"sensitivity": np.array([1]), "specificity": np.array([0])} if two else {})

    def by_repeat(self, values: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """A measure in each repeat, from `values` (repeats, n)."""
        return np.mean([values[:, self.y == label].mean(1) for label in classes], 0)

    def interval(self, values: np.ndarray, classes: np.ndarray) -> tuple[float, float, float]:
        """The mean of a measure of `values` (repeats, n) in percent, and its 95% interval.

        The variance is that over participants (of their means over repeats, clustered by group)
        plus that over repeats, with Satterthwaite's degrees of freedom. Each class is given one
        more participant who differs, so that agreement among a few is not taken for certainty.
        """
        values = values[np.isfinite(values).all(1)]
        if not len(values):
            return np.nan, -np.inf, np.inf
        means, errors, floor = values.mean(0), np.zeros(len(self.y)), 0.0
        for label in classes:
            own = self.y == label
            size, weight = own.sum(), 1 / (own.sum() * len(classes))
            errors[own] = (
                weight * (means[own] - means[own].mean()) * np.sqrt(size / max(size - 1, 1))
            )
            floor += (100 * weight) ** 2
        people = np.square(np.bincount(self.groups, errors)).sum() + floor
        fewest = min(len(np.unique(self.groups[self.y == label])) for label in classes)
        repeats = self.by_repeat(values, classes)
        luck = repeats.var(ddof=1) / len(repeats) if len(repeats) > 1 else 0.0
        shares = people**2 / max(fewest - 1, 1) + luck**2 / max(len(repeats) - 1, 1)
        half = stats.t.ppf((1 + LEVEL) / 2, (people + luck) ** 2 / shares) * np.sqrt(people + luck)
        return float(repeats.mean()), float(repeats.mean() - half), float(repeats.mean() + half)

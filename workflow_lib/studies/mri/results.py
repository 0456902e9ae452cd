"""The results of a comparison on one cohort, as tables of scores and of paired gains."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from workflow_lib.augmentation.cohorts.dealing import (
    SMALL,
    TEST,
    TRAIN,
    UNUSED,
    VALIDATION,
    Deal,
    read_people,
)
from workflow_lib.augmentation.cohorts.outcomes import Outcome, Population, chosen, load_outcomes
from workflow_lib.augmentation.selection import Gain
from workflow_lib.augmentation.settings import BASELINE, FULL, REPEATED, SHUFFLED, Arm
from workflow_lib.evaluation.claims import MIN_REPEATS
from workflow_lib.evaluation.rows import read_rows
from workflow_lib.settings import Settings

BALANCED = "balanced accuracy"
PLACE = ["classifier", "training set", "scored on"]
PARTS = {
    UNUSED: "unused",
    TEST: "test",
    VALIDATION: "validation",
    TRAIN: "train",
    SMALL: "train (also small)",
}
Trial = tuple[str, str]  # a classifier, and the size of its training set


class CohortRun(Settings):
    classifier: str
    size: str
    repeat: int
    scores: Path


class Comparison(Settings):
    """The folders of the jobs that `studies.cohort_design.compare` plans."""

    name: str
    cohort: Path
    external: Path | None
    deal: Path
    seeds: list[int]
    runs: list[CohortRun]
    generators: list[Path]
    search: list[Path]
    samples: Path | None


def describe_arm(method: str, real: bool, count: int | None = None) -> str:
    if method in (BASELINE, FULL, SHUFFLED):
        return "real" if method == BASELINE else f"real, {method}"
    added = f"{count:,} {method}" if count else method
    return f"real + {added}" if real else f"{added} alone"


class Results:
    """Every prediction of a comparison. `unit` is the plural of what the splits keep whole."""

    def __init__(self, comparison: Comparison, unit: str = "participants") -> None:
        self.comparison, self.unit, self.deal = comparison, unit, Deal.load(comparison.deal)
        self.people = read_people(comparison.cohort)
        self.populations = [Population.tested(self.deal)]
        if comparison.external:
            y = read_people(comparison.external)["positive"].astype(int).to_numpy()
            self.populations.append(Population.external(self.deal, y))
        self.trials: dict[Trial, dict[int, list[Outcome]]] = {}
        for run in comparison.runs:
            if outcomes := load_outcomes(run.scores):
                self.trials.setdefault((run.classifier, run.size), {})[run.repeat] = outcomes

    def arms(self, trial: Trial) -> list[Arm]:
        return list(dict.fromkeys(o.arm for own in self.trials[trial].values() for o in own))

    def has_scores(self, trial: Trial) -> bool:
        return any(not o.failure for own in self.trials[trial].values() for o in own)

    def right(
        self,
        trial: Trial,
        population: Population,
        method: str,
        real: bool = True,
        count: int | None = None,
    ) -> np.ndarray:
        """Percent right (repeats, n); without a `count`, with the one chosen on validation."""
        return np.stack(
            [
                population.right(r, chosen(self.trials[trial].get(r, []), method, real, count))
                for r in range(len(self.comparison.seeds))
            ]
        )

    def reference(self, trial: Trial) -> str:
        """The real-only arm that gains are measured from: with equal steps, if they can differ."""
        return REPEATED if any(arm.method == REPEATED for arm in self.arms(trial)) else BASELINE

    def describe_reference(self) -> str:
        repeated = any(self.reference(trial) == REPEATED for trial in self.trials)
        return "the real samples repeated" if repeated else "real samples alone"

    def splits(self) -> pd.DataFrame:
        """Each sample's part, in a column for each repeat and fold."""
        parts = self.deal.parts
        places = np.ndindex(parts.shape[:2])
        table = pd.DataFrame({f"repeat {r + 1} fold {f + 1}": parts[r, f] for r, f in places})
        return table.map(PARTS.get)

    def _places(self) -> Iterator[tuple[Trial, Population, dict[str, str]]]:
        for trial in self.trials:
            for population in self.populations:
                names = {"classifier": trial[0], "training set": trial[1]}
                yield trial, population, names | {"scored on": population.name}

    @cached_property
    def scores(self) -> pd.DataFrame:
        """A line for each arm, population, measure and repeat that gave a result."""
        lines = [
            names | arm.model_dump(exclude={"warped"}) | {"seed": s, "measure": name, "value": v}
            for trial, population, names in self._places()
            for arm in self.arms(trial)
            for right in [self.right(trial, population, arm.method, arm.real, arm.count)]
            for name, classes in population.measures().items()
            for s, v in zip(
                self.comparison.seeds, population.by_repeat(right, classes), strict=True
            )
        ]
        return pd.DataFrame(lines).dropna(subset="value")

    @cached_property
    def gains(self) -> pd.DataFrame:
        """For each method, with its count chosen on validation: each measure, and its gain."""
        lines = []
        for trial, population, names in self._places():
            base = self.right(trial, population, reference := self.reference(trial))
            for method, real in dict.fromkeys((a.method, a.real) for a in self.arms(trial)):
                right = self.right(trial, population, method, real)
                repeats = int(np.isfinite(right - base).all(1).sum())
                for measure, classes in population.measures().items():
                    gain = Gain(*np.clip(population.interval(right - base, classes), -100, 100))
                    reading = gain.reading if repeats >= MIN_REPEATS else "cannot tell"
                    level = np.clip(population.interval(right, classes), 0, 100)
                    lines.append(
                        names
                        | {"method": method, "real": real, "measure": measure, "repeats": repeats}
                        | dict(zip(("level", "low", "high"), level, strict=True))
                        | {"gain": gain, "reading": "" if method == reference else reading}
                    )
        return pd.DataFrame(lines)

    def rows(self) -> pd.DataFrame:
        """The jobs' own rows, and the test scores."""
        own = read_rows(
            [*(run.scores for run in self.comparison.runs), *self.comparison.generators]
        )
        machine = own.loc[own.index[0], ["device", "versions"]].to_dict()
        scores = self.scores.assign(dataset=self.comparison.name, reason="", **machine)
        return combined([own, scores])


def combined(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """Tables of rows as one, with all their factors between `dataset` and `method`."""
    rows = pd.concat(tables, ignore_index=True)
    last = list(tables[0].loc[:, "method":])
    return rows[[*rows.columns.drop(last), *last]]

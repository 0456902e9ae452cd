"""From every fold's predictions to scores, paired gains and a verdict."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from workflow_lib.augmentation.measures import AUC, BALANCED, Estimate, Population, by_row
from workflow_lib.augmentation.scoring import (
    REFITTED,
    Outcome,
    Run,
    augmented,
    deciding_measure,
    unaugmented,
)
from workflow_lib.augmentation.settings import (
    BASELINE,
    COVARIATES,
    FULL,
    REPEATED,
    SHUFFLED,
)
from workflow_lib.evaluation.claims import MIN_REPEATS

Choice = Callable[[Run], bool]  # the runs among which each fold chooses on its validation rows
BEST = "best on validation"
NEGLIGIBLE = 1.0  # points of a measure


def describe_arm(method: str, real: bool = True, count: int | None = None) -> str:
    if method in (BASELINE, FULL, SHUFFLED):
        return "real" if method == BASELINE else f"real, {method}"
    added = f"{count:,} {method}" if count else method
    return f"real + {added}" if real else f"{added} alone"


def arm_of(trial: str, method: str, real: bool = True, count: int | None = None) -> Choice:
    """One classifier with one method; without a `count`, with any."""
    return lambda run: (
        (run.trial, run.arm.method, run.arm.real) == (trial, method, real)
        and count in (None, run.arm.count)
    )


def _points(gain: Estimate) -> str:
    interval = f" (95% interval {gain.low:+.1f} to {gain.high:+.1f})"
    return f"{gain.mean:+.1f} points" + interval * bool(np.isfinite(gain.low))


@dataclass(repr=False)
class Results:
    """Does augmentation help? See `verdict`, `summary`, `advice` and `table`.

    Scores are in percent and gains in points. A gain has an interval from three repeats on.
    """

    population: Population
    outcomes: Sequence[Outcome]
    rows: pd.DataFrame  # tidy: each fold's scores, the generators' health, and every failure
    classes: Sequence[str]
    unit: str = "participants"  # the plural of what the splits keep whole
    places: np.ndarray | None = None  # of the scored rows in the user's data
    title: str = ""  # of the data, for `summary`
    _by_row: dict[tuple[int, str, bool], np.ndarray] = field(default_factory=dict)

    @property
    def measure(self) -> str:
        """That of the verdict: the AUC for two classes, and else the balanced accuracy."""
        return deciding_measure(len(self.classes))

    def values(self, choice: Choice, measure: str) -> np.ndarray:
        """Each row's part in a measure (repeats, folds, n); NaN in a fold without a result.

        Each fold takes the run that is best on its own validation rows; of equals, the first with
        the most added samples. Pooling over folds would let test rows into the choice. The two
        sides of the verdict count as they were refitted, if they were.
        """
        name, scored = self.population.name, self.population.scored
        runs = {i: o.run for i, o in enumerate(self.outcomes) if choice(o.run) and name in o.scores}
        ranked = sorted(runs, key=lambda i: (runs[i].rank, -i))
        values, final = np.where(scored, np.nan, 0.0), REFITTED.format(name)
        for place, index in {(runs[i].repeat, runs[i].fold): i for i in ranked}.items():
            scores = self.outcomes[index].scores
            kind = final if choice in (unaugmented, augmented) and final in scores else name
            if (key := (index, kind, measure == AUC)) not in self._by_row:
                y = self.population.y[scored[place]]
                self._by_row[key] = by_row(measure, scores[kind], y)
            values[place][scored[place]] = self._by_row[key]
        return values

    def by_repeat(self, choice: Choice, measure: str) -> np.ndarray:
        return self.population.by_repeat(self.values(choice, measure), measure)

    def level(self, choice: Choice, measure: str | None = None) -> Estimate:
        measure = measure or self.measure
        return self.population.estimate(self.values(choice, measure), measure)

    def gain_of(self, choice: Choice, base: Choice, measure: str | None = None) -> Estimate:
        measure = measure or self.measure
        differences = self.values(choice, measure) - self.values(base, measure)
        gain = self.population.estimate(differences, measure)
        enough = np.isfinite(differences).all((1, 2)).sum() >= MIN_REPEATS
        return gain if enough else Estimate(gain.mean)

    def _line(self, classifier: str, arm: str, choice: Choice, base: Choice | None) -> dict:
        line: dict[str, object] = {"classifier": classifier, "arm": arm}
        line |= {measure: self.level(choice, measure).mean for measure in self.population.measures}
        gain = self.gain_of(choice, base) if base else Estimate(np.nan)
        other = BALANCED if self.measure == AUC else AUC
        return line | {
            "gain": gain.mean,
            "low": gain.low,
            "high": gain.high,
            "verdict": gain.verdict if base else "",
            f"gain in {other}": self.gain_of(choice, base, other).mean if base else np.nan,
        }

    @cached_property
    def arms(self) -> list[tuple[str, str, bool]]:
        """Each classifier with each method, and whether it has the real samples."""
        runs = (o.run for o in self.outcomes if self.population.name in o.scores)
        arms = dict.fromkeys((run.trial, run.arm.method, run.arm.real) for run in runs)
        trials = list(dict.fromkeys(arm[0] for arm in arms))
        return sorted(arms, key=lambda arm: trials.index(arm[0]))

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each `classifier` and `arm`, with its gain in `measure` on that classifier alone.

        Where training goes by epochs, gains are measured from the real samples repeated.
        """
        lines = []
        for trial, method, real in self.arms:
            base = REPEATED if (trial, REPEATED, True) in self.arms else BASELINE
            against = None if method in (BASELINE, base, SHUFFLED) else arm_of(trial, base)
            name = describe_arm(method, real)
            lines.append(self._line(trial, name, arm_of(trial, method, real), against))
        return pd.DataFrame(lines)

    @cached_property
    def headline(self) -> pd.DataFrame:
        """The two rows behind the verdict: the best pipeline without augmentation, and with it."""
        sides = ("real", unaugmented, None), ("augmented", augmented, unaugmented)
        return pd.DataFrame([self._line(BEST, *side) for side in sides])

    @cached_property
    def gain(self) -> Estimate:
        """Of the best pipeline with augmentation: `mean`, `low`, `high` and smallest `visible`."""
        return self.gain_of(augmented, unaugmented)

    @property
    def verdict(self) -> str:
        """Either "helps", "hurts" or "cannot tell": is the gain's interval above or below zero?"""
        return self.gain.verdict

    @property
    def probabilities(self) -> pd.DataFrame:
        """Every scored row's class probabilities, in each repeat, fold, classifier and arm."""
        name, tables = self.population.name, []
        places = np.arange(len(self.population.y)) if self.places is None else self.places
        for run, scores in ((o.run, o.scores[name]) for o in self.outcomes if name in o.scores):
            arm = describe_arm(run.arm.method, run.arm.real, run.arm.count)
            about = {"classifier": run.trial, "arm": arm, "repeat": run.repeat, "fold": run.fold}
            about["row"] = places[self.population.scored[run.repeat, run.fold]]
            columns = (f"probability of {name}" for name in self.classes)
            shares = dict(zip(columns, special.softmax(scores, 1).T, strict=True))
            tables.append(pd.DataFrame(about | shares))
        return pd.concat(tables, ignore_index=True)

    @property
    def collapsed(self) -> list[str]:
        """The generators whose samples hardly vary, or miss most of the data, in most folds."""
        shares = self.rows[self.rows["measure"] == "collapsed"].groupby("method")["value"].mean()
        return list(shares.index[shares >= 0.5])

    @property
    def summary(self) -> str:
        """The answer in one sentence."""
        (without, added), open_ = self.headline[self.measure], self.verdict == "cannot tell"
        text = "Cannot tell whether augmentation helps" if open_ else f"Augmentation {self.verdict}"
        text += f" on {self.title}" * bool(self.title)
        if np.isnan(self.gain.mean):
            return f"{text}: no augmented pipeline gave a result."
        return (
            f"{text}: it takes the best pipeline's {self.measure} from {without:.1f}% to "
            f"{added:.1f}%, {_points(self.gain)}."
        )

    @property
    def advice(self) -> str:
        """What to train, and what would settle an open verdict."""
        return " ".join(filter(None, [self._recommended(), self._outlook(), *self.cautions()]))

    def _recommended(self) -> str:
        side = augmented if self.verdict == "helps" else unaugmented
        runs = [o.run for o in self.outcomes if side(o.run)]
        if not runs:
            return ""
        table = pd.DataFrame([r.validation for r in runs], [(r.trial, r.arm) for r in runs])
        means = table.groupby(level=0, sort=False).mean().round(9)
        trial, arm = max(means.index, key=lambda key: tuple(means.loc[[key]].iloc[0]))
        name = trial if trial in ("logistic regression", "boosted trees") else f"the {trial}"
        added = f"with {arm.method}" if side is augmented else "alone"
        resolution = " at full resolution" * (arm.method == FULL)
        return f"Train {name} on the real samples {added}{resolution}: it did best on validation."

    def _outlook(self) -> str:
        gain = self.gain
        if self.verdict != "cannot tell" or np.isnan(gain.mean):
            return ""
        if np.isnan(gain.low):
            return f"A verdict needs {MIN_REPEATS} repeats."
        text = f"The smallest gain that this run would reliably have seen is {gain.visible:.1f} points."
        if self.level(unaugmented).mean > 100 - gain.visible:
            return f"{text} The real samples alone leave less than that to gain."
        size, count = max(abs(gain.mean), NEGLIGIBLE), len(set(self.population.groups))
        allowed = (gain.people + gain.luck) * (size / gain.visible) ** 2  # the variance, to see it
        subject = f"A change of {size:.1f} points"
        if allowed > 1.25 * gain.people:
            repeats = len(self.population.scored) * max(2, gain.luck / (allowed - gain.people))
            return f"{text} {subject} would show with about {repeats:.0f} repeats."
        needed = float(f"{count * (gain.people + gain.luck) / allowed:.2g}")
        return (
            f"{text} {subject} would take about {needed:,.0f} scored {self.unit} in place of "
            f"{count:,}; more repeats alone would not show it."
        )

    def cautions(self) -> list[str]:
        """What limits the meaning of the verdict."""
        chance, notes = 50 if self.measure == AUC else 100 / len(self.classes), []
        if self.level(unaugmented).low <= chance and self.level(augmented).low <= chance:
            notes.append(f"No pipeline is shown to beat chance, which is {chance:.0f}%.")
        if (plain := self.level(alone := arm_of(COVARIATES, BASELINE))).low > chance:
            notes.append(
                f"Age, sex and site alone give an {self.measure} of {plain.mean:.1f}%; the best "
                f"pipeline on real samples differs by {_points(self.gain_of(unaugmented, alone))}."
            )
        shuffled = self.level(lambda run: run.arm.method == SHUFFLED)
        if shuffled.low > chance and len(self.population.scored) >= MIN_REPEATS:
            notes.append(f"Shuffled labels reach {shuffled.mean:.1f}%: check the data for a leak.")
        for name in self.collapsed:
            notes.append(
                f"The generator {name} collapsed: its samples are far less varied than real ones, "
                "so its arm says nothing of what a sound generator would add."
            )
        failed = self.rows[self.rows["reason"] != ""]
        if names := list(
            dict.fromkeys(failed["method"].where(failed["classifier"] == "").dropna())
        ):
            notes.append(f"Some repeats have no samples from: {', '.join(names)}.")
        if others := list(dict.fromkeys(failed["classifier"][~failed["method"].isin(names)])):
            notes.append(f"Some arms have no result from: {', '.join(others)}.")
        return notes

    @property
    def failures(self) -> list[str]:
        """Why a generator or a classifier gave no result."""
        return list(dict.fromkeys(self.rows["reason"][self.rows["reason"] != ""]))

    def __repr__(self) -> str:
        return "\n".join([self.summary, self.advice, *self.failures])

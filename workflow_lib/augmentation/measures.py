"""From each row's scores to measures, with intervals over both participants and training."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy import special, stats

from workflow_lib.augmentation.dealing import TEST, Deal
from workflow_lib.evaluation.intervals import LEVEL

AUC, BALANCED = "AUC", "balanced accuracy"
_SIDES: tuple[Literal["left", "right"], ...] = ("left", "right")
POWER = 0.8  # the chance of seeing a gain that counts as visible


def placements(scores: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The share (n,) of its pairs with rows of other classes that each row is ranked rightly in.

    Every other class counts equally, and a tie as half. The mean over the classes of these rows'
    means is the AUC: DeLong's placements for two classes, Hand and Till's measure for more.
    """
    logs, sizes, right = (
        special.log_softmax(scores.astype(float), 1),
        np.bincount(y),
        np.zeros(len(y)),
    )

    def below(values: np.ndarray, others: np.ndarray, weights: np.ndarray) -> np.ndarray:
        order = others.argsort()
        totals = np.r_[0, weights[order].cumsum()]
        left, right = (np.searchsorted(others[order], values, side) for side in _SIDES)
        return (totals[left] + totals[right]) / 2

    for label in (labels := np.flatnonzero(sizes)):
        own, value = y == label, logs[:, label]
        right[own] += below(value[own], value[~own], 1 / sizes[y[~own]])
        right[~own] += 1 - below(value[~own], value[own], 1 / sizes[y[own]])
    return right / (2 * max(len(labels) - 1, 1))


def by_row(measure: str, scores: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Each row's part (n,) in a measure, in percent."""
    return 100 * (placements(scores, y) if measure == AUC else scores.argmax(1) == y)


def overall(measure: str, scores: np.ndarray, y: np.ndarray) -> float:
    """The AUC or the balanced accuracy, in percent."""
    return float(np.average(by_row(measure, scores, y), weights=1 / np.bincount(y)[y]))


class Estimate(NamedTuple):
    """A measure or a gain in it, in percent. Its variance is `people` + `luck`."""

    mean: float
    people: float = np.nan  # from who happened to be scored: falls with more participants
    luck: float = np.nan  # from the splits and the training: falls with more repeats
    freedom: float = np.nan

    def _times_error(self, *quantiles: float) -> float:
        return float(stats.t.ppf(quantiles, self.freedom).sum() * np.sqrt(self.people + self.luck))

    @property
    def low(self) -> float:
        return self.mean - self._times_error((1 + LEVEL) / 2)

    @property
    def high(self) -> float:
        return 2 * self.mean - self.low

    @property
    def visible(self) -> float:
        """The smallest true gain whose interval would lie above zero four times in five."""
        return self._times_error((1 + LEVEL) / 2, POWER)

    @property
    def verdict(self) -> str:
        return "helps" if self.low > 0 else "hurts" if self.high < 0 else "cannot tell"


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

    @property
    def measures(self) -> dict[str, np.ndarray]:
        """Each measure is the mean over some classes of the mean over each one's rows."""
        classes = np.unique(self.y)
        sides = {"sensitivity": classes[1:], "specificity": classes[:1]}
        return {BALANCED: classes, AUC: classes} | (sides if len(classes) == 2 else {})

    def _weights(self, measure: str) -> np.ndarray:
        classes = self.measures[measure]
        return np.isin(self.y, classes) / (np.bincount(self.y)[self.y] * len(classes))

    def by_repeat(self, values: np.ndarray, measure: str) -> np.ndarray:
        """The measure in each repeat, from `values` (repeats, folds, n), which are 0 if unscored."""
        return values.sum(1) / self.scored.sum(1) @ self._weights(measure)

    def estimate(self, values: np.ndarray, measure: str) -> Estimate:
        """The mean of `values` as above, over the repeats that have no NaN.

        The variance is clustered two ways, by group and by trained model (Cameron, Gelbach and
        Miller 2011), with Satterthwaite's degrees of freedom. Each of the two smallest classes gets
        one more group that differs, so that agreement among a few is not taken for certainty.
        """
        if not (whole := np.isfinite(values).all((1, 2))).any():
            return Estimate(np.nan)
        values, scored = (part[whole].reshape(-1, len(self.y)) for part in (values, self.scored))
        weights, counts, y = self._weights(measure), scored.sum(0), self.y
        means, sizes = values.sum(0) / counts, np.bincount(y)
        groups = np.array([len(set(self.groups[y == c])) for c in range(len(sizes))]).clip(2)
        errors = scored * (values - (np.bincount(y, means) / sizes.clip(1))[y]) * weights / counts
        # A row moves the AUC through its own placement, and as much through those of the others.
        own = errors * np.sqrt(groups / (groups - 1))[y] * (2 if measure == AUC else 1)

        def clustered(parts: np.ndarray) -> float:
            return float(np.square(np.bincount(self.groups, parts)).sum())

        groups = groups[self.measures[measure]]
        floor, runs = np.square(100 / len(groups) / np.sort(groups)[:2]).sum(), len(values)
        people = (sampled := clustered(own.sum(0))) + floor
        luck = np.square(errors.sum(1)).sum() * runs / max(runs - 1, 1)
        if not scored.all():  # folds also differ by who is in them, which is counted above
            luck = max(0.0, luck - sum(map(clustered, own)))
        share = (1 / (groups**2 * (groups - 1))).sum() / (1 / groups).sum() ** 2
        freedom = (people + luck) ** 2 / (people**2 * share + luck**2 / max(runs - 1, 1))
        # Part of the spread between rows is itself the luck of the models that scored them.
        noise = sum(map(clustered, own - scored * own.sum(0) / counts))
        noise = min(sampled, noise * counts[0] / max(counts[0] - 1, 1))
        return Estimate(*map(float, (means @ weights, people - noise, luck + noise, freedom)))

"""The seven laws of a source β in noisy ICA. All the sources of a model share one law.

Given the other sources, an observation says r ~ N(β, v) about this one. At a temperature T the
density of the law's own variables (label, s, b, Y) is raised to the power 1/T; the caller
tempers the likelihood, by passing v·T.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from workflow_lib.linear.conditionals import Noise, Values, choose, gaussian, laplace, log_normal
from workflow_lib.linear.settings import LawName

RARE = 1e-4  # probabilities stay this far from 0 and 1, so that no state is lost for good
SCALE_STEP = 1.5  # of the random walk on log s


class Hidden(NamedTuple):
    """One source's hidden variables in each of n observations."""

    value: np.ndarray  # β
    label: np.ndarray | int = 0  # the mixture component, or the switch b
    scale: Values = 1  # s


@dataclass(frozen=True)
class Law(ABC):
    """A law's fields are its parameters η. Their defaults are where a fit starts."""

    @abstractmethod
    def sample(self, rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        """Independent sources."""

    @abstractmethod
    def propose(
        self, r: np.ndarray, v: float, noise: Noise, t: float = 1
    ) -> tuple[Hidden, np.ndarray]:
        """A draw given r, and its log importance weight, whose mean at T = 1 is the evidence."""

    def step(self, hidden: Hidden, r: np.ndarray, v: float, noise: Noise, t: float = 1) -> Hidden:
        """A Markov step that keeps the conditional given r. By default the proposal is exact."""
        return self.propose(r, v, noise, t)[0]

    @abstractmethod
    def stretch(self, hidden: Hidden) -> float:
        """The c under which β/c is most likely, or a step towards it."""

    def statistics(self, hidden: Hidden) -> np.ndarray:
        """The sufficient statistics of η, averaged over observations."""
        return np.zeros(0)

    def maximise(self, statistics: np.ndarray) -> Self:
        """The law that is most likely given these statistics."""
        return self

    def canonical(self) -> dict[str, float]:
        """η by symbol, without the reflection and shift that the vectors and mean can absorb."""
        return {}


@dataclass(frozen=True)
class Laplace(Law):
    """Density exp(−|β|)/2."""

    def sample(self, rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        return rng.laplace(size=shape)

    def propose(
        self, r: np.ndarray, v: float, noise: Noise, t: float = 1
    ) -> tuple[Hidden, np.ndarray]:
        value, log_evidence = laplace(r, v, 1 / t, noise)
        return Hidden(value), log_evidence

    def stretch(self, hidden: Hidden) -> float:
        return np.abs(hidden.value).mean()


@dataclass(frozen=True)
class Logistic(Law):
    """Density 1/(2 cosh²β). It is within a factor 2 of exp(−2|β|), which makes the proposals."""

    def sample(self, rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        return rng.logistic(scale=0.5, size=shape)

    @staticmethod
    def _log_ratio(value: np.ndarray) -> np.ndarray:
        return np.log(2) - 2 * np.log1p(np.exp(-2 * np.abs(value)))

    def propose(
        self, r: np.ndarray, v: float, noise: Noise, t: float = 1
    ) -> tuple[Hidden, np.ndarray]:
        value, log_evidence = laplace(r, v, 2 / t, noise)
        return Hidden(value), log_evidence + self._log_ratio(value) / t

    def step(self, hidden: Hidden, r: np.ndarray, v: float, noise: Noise, t: float = 1) -> Hidden:
        value, _ = laplace(r, v, 2 / t, noise)
        gain = (self._log_ratio(value) - self._log_ratio(hidden.value)) / t
        return Hidden(np.where(np.log(noise.uniform()) < gain, value, hidden.value))

    def stretch(self, hidden: Hidden) -> float:
        return np.sqrt(2 * hidden.value @ np.tanh(hidden.value) / len(hidden.value))


@dataclass(frozen=True)
class Ternary(Law):
    """ET: β = sY, with s ~ Exp(1) and P(Y = 1) = P(Y = −1) = γ, else Y = 0."""

    gamma: float = 0.3

    def sample(self, rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        return rng.laplace(size=shape) * (rng.random(shape) < 2 * self.gamma)

    def propose(
        self, r: np.ndarray, v: float, noise: Noise, t: float = 1
    ) -> tuple[Hidden, np.ndarray]:
        log_on, log_off = np.log(2) + np.log(self.gamma) / t, np.log1p(-2 * self.gamma) / t
        value, log_evidence = laplace(r, v, 1 / t, noise, log_off - log_on)
        return Hidden(value), log_evidence + log_on

    def stretch(self, hidden: Hidden) -> float:
        on = np.count_nonzero(hidden.value)
        return np.abs(hidden.value).sum() / on if on else 1

    def statistics(self, hidden: Hidden) -> np.ndarray:
        return np.array([np.count_nonzero(hidden.value) / len(hidden.value)])

    def maximise(self, statistics: np.ndarray) -> Self:
        return replace(self, gamma=float(statistics[0].clip(RARE, 1 - RARE)) / 2)

    def canonical(self) -> dict[str, float]:
        return {"γ": self.gamma}


@dataclass(frozen=True)
class Mixture(Law):
    """IFA: β ~ N(mₖ, 1) with probability wₖ."""

    means: tuple[float, ...] = (-2.0, 0.0, 2.0)
    weights: tuple[float, ...] = (1 / 3, 1 / 3, 1 / 3)

    def sample(self, rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        return rng.choice(self.means, shape, p=self.weights) + rng.standard_normal(shape)

    def propose(
        self, r: np.ndarray, v: float, noise: Noise, t: float = 1
    ) -> tuple[Hidden, np.ndarray]:
        parts = zip(self.means, self.weights, strict=True)
        label, log_evidence = choose(
            [np.log(weight) / t + log_normal(r, mean, t + v) for mean, weight in parts], noise
        )
        return Hidden(gaussian(r, v, np.take(self.means, label), t, noise), label), log_evidence

    def stretch(self, hidden: Hidden) -> float:
        return _gaussian_stretch(hidden.value, np.array(self.means)[hidden.label])

    def statistics(self, hidden: Hidden) -> np.ndarray:
        sums = [np.bincount(hidden.label, w, len(self.means)) for w in (None, hidden.value)]
        return np.array(sums) / len(hidden.value)

    def maximise(self, statistics: np.ndarray) -> Self:
        shares, sums = statistics
        means = np.divide(sums, shares, out=np.array(self.means, float), where=shares > 0)
        weights = shares.clip(RARE) / shares.clip(RARE).sum()
        return replace(self, means=tuple(means.tolist()), weights=tuple(weights.tolist()))

    def canonical(self) -> dict[str, float]:
        """Centred, skewed to the right, and in increasing order."""
        means = self.means - np.dot(self.means, self.weights)
        means *= np.copysign(1, means**3 @ self.weights)
        return {
            f"{symbol}{rank}": float(values[k])
            for symbol, values in (("m", means), ("w", self.weights))
            for rank, k in enumerate(means.argsort(), 1)
        }


@dataclass(frozen=True)
class Censored(Law):
    """BG: β = bY, with b ~ Bernoulli(α) and Y ~ N(μ, 1)."""

    mu: float = 1.0
    alpha: float = 0.6

    def sample(self, rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        return rng.normal(self.mu, 1, shape) * (rng.random(shape) < self.alpha)

    def _pieces(self, r: np.ndarray, v: float, t: float, scale: Values) -> list[np.ndarray]:
        """The log evidence with the switch off and on, for β = scale·bY."""
        log_off = np.log1p(-self.alpha) / t if self.alpha < 1 else -np.inf
        on = log_normal(r, scale * self.mu, scale**2 * t + v)
        return [log_off + log_normal(r, 0, v), np.log(self.alpha) / t + on]

    def _given_scale(
        self, r: np.ndarray, v: float, noise: Noise, t: float, scale: Values
    ) -> tuple[Hidden, np.ndarray]:
        on, log_evidence = choose(self._pieces(r, v, t, scale), noise)
        value = on * gaussian(r, v, scale * self.mu, scale**2 * t, noise)
        return Hidden(value, on, scale), log_evidence

    def propose(
        self, r: np.ndarray, v: float, noise: Noise, t: float = 1
    ) -> tuple[Hidden, np.ndarray]:
        return self._given_scale(r, v, noise, t, 1)

    def stretch(self, hidden: Hidden) -> float:
        y = (hidden.value / hidden.scale)[hidden.label == 1]
        return _gaussian_stretch(y, self.mu) if len(y) else 1

    def statistics(self, hidden: Hidden) -> np.ndarray:
        sums = [np.count_nonzero(hidden.label), (hidden.value / hidden.scale).sum()]
        return np.array(sums) / len(hidden.value)

    def maximise(self, statistics: np.ndarray) -> Self:
        """α = 1 means a law without a switch, and stays."""
        share, total = statistics.tolist()
        alpha = min(max(share, RARE), 1 - RARE) if self.alpha < 1 else 1.0
        return replace(self, mu=total / share if share else self.mu, alpha=alpha)

    def canonical(self) -> dict[str, float]:
        return {"μ": abs(self.mu)} | ({"α": self.alpha} if self.alpha < 1 else {})


@dataclass(frozen=True)
class Scaled(Censored):
    """EBG: β = sbY, with s ~ Exp(1). EG is the case α = 1.

    s moves with b and Y integrated out. Given Y it could hardly move at low noise, where the
    data fix the product sY.
    """

    def sample(self, rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        return super().sample(rng, shape) * rng.exponential(size=shape)

    def propose(
        self, r: np.ndarray, v: float, noise: Noise, t: float = 1
    ) -> tuple[Hidden, np.ndarray]:
        # A large r needs a large s, which the prior would rarely propose.
        mean = t + np.square(r) / (1 + v) / (2 + np.abs(r)) / 2
        scale = -mean * np.log(noise.uniform())
        hidden, log_evidence = self._given_scale(r, v, noise, t, scale)
        return hidden, log_evidence + np.log(mean / t) + scale / mean - scale / t

    def step(self, hidden: Hidden, r: np.ndarray, v: float, noise: Noise, t: float = 1) -> Hidden:
        def log_target(scale: Values) -> np.ndarray:
            return np.logaddexp(*self._pieces(r, v, t, scale)) - scale / t + np.log(scale)

        moved = hidden.scale * np.exp(SCALE_STEP * noise.normal())
        accepted = np.log(noise.uniform()) < log_target(moved) - log_target(hidden.scale)
        return self._given_scale(r, v, noise, t, np.where(accepted, moved, hidden.scale))[0]


def _gaussian_stretch(y: np.ndarray, means: Values) -> float:
    """The most likely c if y/c ~ N(means, 1): the positive root of c² + [y·means] c − [y²]."""
    half = (y * means).sum() / len(y) / 2
    return np.sqrt(half**2 + y @ y / len(y)) - half


LAWS: dict[LawName, Law] = {
    "IFA": Mixture(),
    "logistic": Logistic(),
    "Laplace": Laplace(),
    "EG": Scaled(alpha=1.0),
    "BG": Censored(),
    "EBG": Scaled(),
    "ET": Ternary(),
}

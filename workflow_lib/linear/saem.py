"""MCMC-SAEM: one Gibbs sweep, a running average of the statistics, a closed-form M-step."""

from dataclasses import replace

import numpy as np

from workflow_lib.linear.conditionals import Noise
from workflow_lib.linear.model import Model

BURN_IN = 2 / 3  # the share of the iterations that forget their past
DECAY = 0.6  # after which the k-th step has size k^−DECAY
RIDGE = 1e-9  # keeps the regression defined when a source is off in every observation
LEAST_NOISE = 1e-10  # σ², as a share of the data's mean variance
COLDEST = 0.25
SWINGS = 40  # half-periods of the temperature


class Chain:
    """The hidden variables of every observation in `x` (n, d), and their averaged statistics."""

    def __init__(self, x: np.ndarray, model: Model, rng: np.random.Generator) -> None:
        self.x, self.noise = x, Noise(rng, len(x))
        self.hidden, _ = model.propose(*model.gram(x), self.noise)
        self.design = np.array([*(source.value for source in self.hidden), np.ones(len(x))])
        self.statistics: list[np.ndarray] = []

    def sweep(self, model: Model, temperature: float = 1) -> None:
        """Redraw each source given the others, at a cost of O(np(d + p))."""
        precision, h = model.gram(self.x)
        values = self.design[:-1]
        for j, row in enumerate(precision):
            r = values[j] + (h[j] - row @ values) / row[j]
            v = temperature / row[j]
            self.hidden[j] = model.law.step(self.hidden[j], r, v, self.noise, temperature)
            values[j] = self.hidden[j].value

    def rescale(self, model: Model, step: float = 1) -> Model:
        """Shrink each source to fit the law, and stretch its vector to match.

        This parameter expansion leaves the maxima where they are. Without it, clean data would
        hold each vector at the length it starts with.
        """
        factors = np.array([model.law.stretch(source) for source in self.hidden]) ** step
        divisors, (square, cross, _) = np.append(factors, 1)[:, None], self.statistics
        self.design /= divisors
        square /= divisors * divisors.T
        cross /= divisors
        for j, source in enumerate(self.hidden):
            self.hidden[j] = source._replace(value=source.value / factors[j])
        return replace(model, vectors=model.vectors * factors[:, None])

    def maximise(self, model: Model, step: float = 1) -> tuple[Model, float]:
        """Move the statistics by `step`, and regress x on (β, 1).

        Returns the model with its new mean, vectors and law, and the mean of ‖x‖² that it explains.
        """
        n = len(self.x)
        law = sum(map(model.law.statistics, self.hidden)) / len(self.hidden)
        new = [self.design @ self.design.T / n, self.design @ self.x / n, np.asarray(law)]
        if step < 1:
            new = [old + step * (now - old) for old, now in zip(self.statistics, new, strict=True)]
        self.statistics = square, cross, law = new
        fit = np.linalg.inv(square + RIDGE * np.eye(len(square))) @ cross
        model = Model(fit[-1], fit[:-1], model.variance, model.law.maximise(law))
        return model, float(np.vdot(fit, cross))


def temperatures(first: float, count: int) -> np.ndarray:
    """T = 1 + (first − 1) sin(κ)/κ, which swings about 1 and ends there."""
    return (1 + (first - 1) * np.sinc(np.linspace(0, SWINGS, count))).clip(COLDEST)


def saem(
    x: np.ndarray,
    model: Model,
    dimension: int,
    iterations: int,
    temperature: float,
    rng: np.random.Generator,
) -> Model:
    """Climb the likelihood of centred `x` from `model`. Only the burn-in is tempered.

    `x` may be coordinates in the data's own span; the noise has `dimension` dimensions.
    """
    chain, total = Chain(x, model, rng), float(np.einsum("ij,ij->", x, x)) / len(x)
    burn_in = int(BURN_IN * iterations)
    schedule = [(t, 1.0) for t in temperatures(temperature, burn_in)]
    schedule += [(1.0, k**-DECAY) for k in range(1, iterations - burn_in + 1)]
    for iteration, (t, step) in enumerate(schedule):
        chain.sweep(model, t)
        model, explained = chain.maximise(model, step)
        model = replace(model, variance=max(total - explained, LEAST_NOISE * total) / dimension)
        if iteration >= burn_in:
            model = chain.rescale(model, step)
    return model

"""Exact draws from prior(β) · N(r; β, v), for the pieces that the source laws are made of.

Everything is vectorised over r, of shape (n,). The evidence of a piece is ∫ prior(β) N(r; β, v) dβ.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr, ndtri, ndtri_exp

Values = np.ndarray | float


@dataclass(frozen=True)
class Noise:
    """Independent random numbers, `size` at a time."""

    rng: np.random.Generator
    size: int

    def uniform(self) -> np.ndarray:
        """In (0, 1], so that the logarithm is finite."""
        return 1 - self.rng.random(self.size)

    def normal(self) -> np.ndarray:
        return self.rng.standard_normal(self.size)


@dataclass(frozen=True)
class SharedNoise(Noise):
    """The same `size` stratified numbers for each of `rows` observations.

    So an observation's result does not depend on which others come with it.
    """

    rows: int

    def _strata(self) -> np.ndarray:
        return (self.rng.permutation(self.size) + super().uniform()) / self.size

    def uniform(self) -> np.ndarray:
        return np.tile(self._strata(), self.rows)

    def normal(self) -> np.ndarray:
        return np.tile(ndtri(self._strata()), self.rows)


def log_normal(x: Values, mean: Values, variance: Values) -> np.ndarray:
    return np.square(x - mean) * (-0.5 / variance) - 0.5 * np.log(2 * np.pi * variance)


def choose(log_weights: Sequence[np.ndarray], noise: Noise) -> tuple[np.ndarray, np.ndarray]:
    """An index drawn in proportion to the weights, and the logarithm of their sum."""
    sums = np.array(log_weights)
    top = sums.max(0)
    sums -= top
    np.exp(sums, out=sums)
    for k in range(1, len(sums)):  # several times as fast as cumsum along a short first axis
        sums[k] += sums[k - 1]
    return (sums[:-1] < noise.uniform() * sums[-1]).sum(0), top + np.log(sums[-1])


def gaussian(r: np.ndarray, v: float, mean: Values, variance: Values, noise: Noise) -> np.ndarray:
    """A draw under the prior N(mean, variance), whose evidence is N(r; mean, variance + v)."""
    gain = variance / (variance + v)
    return mean + gain * (r - mean) + np.sqrt(gain * v) * noise.normal()


def laplace(
    r: np.ndarray, v: float, rate: float, noise: Noise, log_odds_of_zero: float | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """A draw and the log evidence under the prior (rate/2) exp(−rate |β|), plus an atom at 0.

    On each half-line, |β| is N(±r − rate·v, v) truncated to positive values.
    """
    deviation = np.sqrt(v)
    edges = np.array([r, -r]) / deviation - rate * deviation
    log_masses = log_ndtr(edges)
    base = np.log(rate / 2) + rate**2 * v / 2
    pieces = [base - rate * r + log_masses[0], base + rate * r + log_masses[1]]
    if log_odds_of_zero is not None:
        pieces.append(log_odds_of_zero + log_normal(r, 0, v))
    piece, log_evidence = choose(pieces, noise)
    edge, log_mass = (np.where(piece == 0, *sides) for sides in (edges, log_masses))
    size = deviation * (edge - ndtri_exp(np.log(noise.uniform()) + log_mass))
    return np.array([1.0, -1.0, 0.0])[piece] * size, log_evidence

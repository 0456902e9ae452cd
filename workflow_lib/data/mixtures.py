"""Simulated data with known independent sources."""

import numpy as np

from workflow_lib.linear.laws import Censored, Laplace, Law, Logistic, Mixture, Scaled, Ternary
from workflow_lib.linear.model import Model
from workflow_lib.linear.settings import LawName

SIDE = 16
ARMS = np.array([[np.cos(a), np.sin(a)] for a in np.radians([10, 60])]) * [[1.2], [1.0]]
ARM_WIDTH = 0.08
# Parameters to recover. None is where a fit starts.
TRUE_LAWS: dict[LawName, Law] = {
    "IFA": Mixture((-3.0, 0.0, 4.0), (0.3, 0.5, 0.2)),
    "logistic": Logistic(),
    "Laplace": Laplace(),
    "EG": Scaled(mu=0.6, alpha=1.0),
    "BG": Censored(mu=2.0, alpha=0.8),
    "EBG": Scaled(mu=1.5, alpha=0.4),
    "ET": Ternary(gamma=0.15),
}


def crossed_cloud(n: int, rng: np.random.Generator) -> np.ndarray:
    """Points (n, 2) from an even mixture of two Gaussians, each long along one of ARMS."""
    along = rng.standard_normal((n, 1)) * ARMS[rng.integers(2, size=n)]
    return along + rng.normal(0, ARM_WIDTH, (n, 2))


def gaussian_cloud(n: int, rng: np.random.Generator) -> np.ndarray:
    """Points (n, 2) from the Gaussian with the crossed cloud's mean and covariance."""
    return rng.standard_normal((n, 2)) @ ARMS / np.sqrt(2) + rng.normal(0, ARM_WIDTH, (n, 2))


def cross_and_square(noise: float, mu: float, alpha: float) -> Model:
    """Two binary images under BG sources. They overlap, so they are not orthogonal."""
    cross, square = images = np.zeros((2, SIDE, SIDE))
    cross[5:8, 1:12] = cross[1:12, 5:8] = square[5:13, 5:13] = 1
    return Model(np.zeros(SIDE**2), images.reshape(2, -1), noise**2, Censored(mu, alpha))


def random_model(
    law: LawName, sources: int, features: int, noise: float, rng: np.random.Generator
) -> Model:
    """A random mean, and random vectors about 60° apart."""
    vectors = rng.normal(1, 1, (sources, features))
    return Model(rng.standard_normal(features), vectors, noise**2, TRUE_LAWS[law])

"""The real data sets and simulated clouds on which clusters are judged."""

import gzip
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets

from workflow_lib.analysis.estimator import LatentGeometry
from workflow_lib.data.cortex import read_counts
from workflow_lib.data.readers import read_source
from workflow_lib.data.sources import DOWNLOADED

Rng = np.random.Generator
_EMBEDDED = {
    "wine": datasets.load_wine,
    "breast-cancer": datasets.load_breast_cancer,
    "iris": datasets.load_iris,
}


def read_set(name: str, files: Mapping[str, Path]) -> tuple[np.ndarray, np.ndarray]:
    """Samples as a user would give them, and their classes."""
    paths = {part: path / DOWNLOADED if path.is_dir() else path for part, path in files.items()}
    if name in _EMBEDDED:
        return _EMBEDDED[name](return_X_y=True)
    if name == "digits":
        return (digits := datasets.load_digits()).images, digits.target
    if name == "cortex":
        return read_counts(paths["table"])
    if name == "usps":
        with gzip.open(paths["train"], "rt") as file:
            table = np.loadtxt(file)
        return table[:, 1:].reshape(-1, 16, 16), table[:, 0].astype(int)
    if "table" in paths:
        frame = pd.read_csv(paths["table"], header=None, na_values="?")
        first = int(name != "ionosphere")  # the others start with a number for the row
        return frame.iloc[:, first:-1].to_numpy(float), frame.iloc[:, -1].to_numpy()
    samples = read_source(name, files).test
    return samples.x, samples.y


def clusterer(seed: int) -> LatentGeometry:
    """The default, but for a token VAE: clusters are found among its inputs, whatever it learns."""
    return LatentGeometry(embedding={"steps": 1, "hidden": (2,)}, random_state=seed)


def _factors(scores: np.ndarray, rng: Rng, features: int = 15) -> np.ndarray:
    noise = 0.3 * rng.normal(size=(len(scores), features))
    return scores @ rng.normal(size=(scores.shape[1], features)) + noise


def _counts(n: int, rng: Rng) -> np.ndarray:
    """One cell type, at depths that differ several times over."""
    means = np.exp(rng.normal(0, 1.5, 300) + rng.normal(0, 0.7, (n, 1)))
    return rng.poisson(means * rng.gamma(3, 1 / 3, means.shape))


def _curve(n: int, rng: Rng) -> np.ndarray:
    """Spread evenly along a bent line, as cells on their way from one state to another."""
    return _factors(np.sin(rng.random((n, 1)) * [2, 3, 4] + rng.uniform(0, 6, 3)), rng)


CLOUDS: dict[str, Callable[[int, Rng], np.ndarray]] = {
    "Gaussian": lambda n, rng: _factors(rng.normal(size=(n, 3)), rng),
    "uniform": lambda n, rng: rng.random((n, 3)),
    "log-normal": lambda n, rng: np.exp(rng.normal(size=(n, 1)) + 0.6 * rng.normal(size=(n, 8))),
    "exponential": lambda n, rng: _factors(rng.exponential(size=(n, 3)), rng),
    "Student's t, 2 degrees": lambda n, rng: rng.standard_t(2, (n, 6)),
    "ratings from 1 to 5": lambda n, rng: (
        (3 + _factors(rng.normal(size=(n, 2)), rng, 6) / 1.5).round().clip(1, 5)
    ),
    "counts": _counts,
    "curve": _curve,
}

"""Prepared data: a training and a test split of labelled samples."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np


@dataclass(frozen=True)
class Samples:
    """Labelled samples."""

    x: np.ndarray  # (n, ...), float32; images lie in [0, 1]
    y: np.ndarray  # (n,), integer labels

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: np.ndarray) -> "Samples":
        return Samples(self.x[rows], self.y[rows])

    def of_classes(self, classes: Sequence[int]) -> "Samples":
        if missing := set(classes) - set(self.y.tolist()):
            raise ValueError(f"the data hold no sample of class {sorted(missing)}")
        return self.take(np.isin(self.y, classes))


@dataclass(frozen=True)
class Splits:
    """Anything fitted sees `train` only; `test` is for final scores."""

    train: Samples
    test: Samples

    def save(self, folder: Path) -> None:
        for name, samples in vars(self).items():
            np.savez(folder / f"{name}.npz", x=samples.x, y=samples.y)

    @classmethod
    def load(cls, folder: Path) -> "Splits":
        return cls(*(Samples(**np.load(folder / f"{name}.npz")) for name in ("train", "test")))


def draw_per_class(labels: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Rows (classes, count): `count` distinct random samples of each class, in label order."""
    classes, sizes = np.unique(labels, return_counts=True)
    if sizes.min() < count:
        raise ValueError(
            f"{count} samples a class are needed, but class {classes[sizes.argmin()]} "
            f"has {sizes.min()}"
        )
    return np.stack([rng.choice(np.flatnonzero(labels == c), count, False) for c in classes])

"""One repeat's data: a small training set, with validation and test samples kept apart."""

from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from workflow_lib.augmentation.provenance import check_disjoint, digest, digests
from workflow_lib.augmentation.settings import DrawSettings
from workflow_lib.data.splits import Samples, Splits


@dataclass(frozen=True)
class Draw(Splits):
    """Fit on `train`, choose on `validation`, report on `test`. They never share a sample.

    The test samples are in random order, so that the first n are a fair sample of them.
    """

    validation: Samples

    def __post_init__(self) -> None:
        check_disjoint({name: samples.x for name, samples in vars(self).items()})

    @staticmethod
    def load_split(folder: Path, name: str) -> Samples:
        return Samples(**np.load(folder / f"{name}.npz"))

    @classmethod
    def load(cls, folder: Path) -> "Draw":
        return cls(*(cls.load_split(folder, name) for name in ("train", "test", "validation")))


def class_sizes(classes: int, settings: DrawSettings, rng: np.random.Generator) -> np.ndarray:
    """Evenly spaced shares from `least_share` to 1, dealt to the classes at random."""
    shares = rng.permutation(np.linspace(1, settings.least_share, classes))
    return np.maximum(3, np.rint(shares * settings.per_class)).astype(int)


def draw(splits: Splits, settings: DrawSettings, seed: int) -> Draw:
    """A random `Draw`. Repeats of a drawn or a test sample in the training file are skipped."""
    rng, pool = np.random.default_rng(seed), splits.train
    taken = digests(splits.test.x)

    def fresh(rows: np.ndarray, count: int) -> list[int]:
        def claim(row: int) -> bool:
            new = (key := digest(pool.x[row])) not in taken
            taken.add(key)
            return new

        return list(islice(filter(claim, rng.permutation(rows)), count))

    train, validation = [], []
    labels = np.unique(pool.y)
    for label, size in zip(labels, class_sizes(len(labels), settings, rng), strict=True):
        rows = fresh(np.flatnonzero(pool.y == label), size)
        if len(rows) < size:
            raise ValueError(
                f"class {label} has {len(rows)} distinct training samples, but {size} are needed; "
                "lower per_class"
            )
        held = min(max(1, round(settings.validation_share * size)), size - 2)
        validation += rows[:held]
        train += rows[held:]
    if settings.development:
        test = pool.take(np.array(fresh(np.arange(len(pool)), settings.development), int))
    else:
        test = splits.test.take(rng.permutation(len(splits.test)))
    if not len(test):
        raise ValueError("no sample is left to score on; lower per_class")
    return Draw(pool.take(np.array(train)), test, pool.take(np.array(validation)))

"""A draw: a small training set from a large data set, as one fold whose test set is given."""

from itertools import islice

import numpy as np

from workflow_lib.augmentation.dealing import TEST, TRAIN, VALIDATION, Deal
from workflow_lib.augmentation.provenance import digest, digests
from workflow_lib.augmentation.settings import DrawSettings
from workflow_lib.data.splits import Splits


def class_sizes(classes: int, settings: DrawSettings, rng: np.random.Generator) -> np.ndarray:
    """Evenly spaced shares from `least_share` to 1, dealt to the classes at random."""
    shares = rng.permutation(np.linspace(1, settings.least_share, classes))
    return np.maximum(3, np.rint(shares * settings.per_class)).astype(int)


def draw(splits: Splits, settings: DrawSettings, seed: int) -> tuple[np.ndarray, Deal]:
    """The samples and their places. Repeats of a drawn or a test sample are skipped.

    The test samples are in random order, so that the first n are a fair sample of them.
    """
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
    drawn = pool.take(np.array(train + validation))
    x = np.concatenate([drawn.x, test.x])
    y = np.searchsorted(labels, np.concatenate([drawn.y, test.y]))
    sizes = [len(train), len(validation), len(test)]
    return x, Deal(
        parts=np.repeat([TRAIN, VALIDATION, TEST], sizes)[None, None],
        y=y,
        groups=np.arange(len(y)),
        classes=labels.astype(str),
        seeds=np.array([seed]),
        standardise=np.array(False),
        covariates=np.empty((len(y), 0)),
    )

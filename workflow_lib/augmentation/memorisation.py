"""How close samples lie to the training set, on the scale of real samples that are not in it."""

import numpy as np

from workflow_lib.data.splits import Samples
from workflow_lib.evaluation.neighbours import nearest

COPY_RATIO = 1 / 3  # a sample nearer than this, in relative distance, counts as a copy


def relative_distances(samples: Samples, train: Samples, unseen: Samples) -> np.ndarray:
    """Distance to the nearest training sample of the class, over the median for `unseen` ones.

    Classes differ in spread, so each has its own scale. NaN if `unseen` lacks the class, or if
    most of its samples equal a training sample, as in a coarse table.
    """
    ratios = np.full(len(samples), np.nan)
    for label in np.intersect1d(samples.y, unseen.y):
        known, chosen = train.x[train.y == label], samples.y == label
        scale = np.median(nearest(unseen.x[unseen.y == label], known)[0])
        ratios[chosen] = nearest(samples.x[chosen], known)[0] / (scale or np.nan)
    return ratios


def memorisation(samples: Samples, train: Samples, unseen: Samples) -> dict[str, float]:
    """The median relative distance (1 for new real samples, 0 for copies) and the share of copies.

    Blur also shortens distances, so a low median alone does not show copying.
    """
    ratios = relative_distances(samples, train, unseen)
    ratios = ratios[~np.isnan(ratios)]
    if not len(ratios):
        return dict.fromkeys(("relative distance", "copies"), np.nan)
    return {
        "relative distance": float(np.median(ratios)),
        "copies": float(np.mean(ratios < COPY_RATIO)),
    }

"""How close samples lie to the training set, on the scale of real samples that are not in it."""

import numpy as np
import torch

from workflow_lib.data.splits import Samples

COPY_RATIO = 1 / 3  # a sample nearer than this, in relative distance, counts as a copy
CHUNK = 1024


def nearest(x: np.ndarray, train: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's Euclidean distance (n,) to its nearest in `train`, and that one's row (n,)."""
    known = torch.tensor(train).flatten(1).double()
    parts = [
        torch.cdist(torch.tensor(x[start : start + CHUNK]).flatten(1).double(), known).min(1)
        for start in range(0, len(x), CHUNK)
    ]
    distances, rows = (torch.cat(values).numpy() for values in zip(*parts, strict=True))
    return distances, rows


def relative_distances(samples: Samples, train: Samples, unseen: Samples) -> np.ndarray:
    """Distance to the nearest training sample of the class, over the median for `unseen` ones.

    Classes differ in spread, so each has its own scale. NaN if `unseen` lacks the class.
    """
    ratios = np.full(len(samples), np.nan)
    for label in np.intersect1d(samples.y, unseen.y):
        known, chosen = train.x[train.y == label], samples.y == label
        scale = np.median(nearest(unseen.x[unseen.y == label], known)[0])
        ratios[chosen] = nearest(samples.x[chosen], known)[0] / scale
    return ratios


def memorisation(samples: Samples, train: Samples, unseen: Samples) -> dict[str, float]:
    """The median relative distance (1 for new real samples, 0 for copies) and the share of copies.

    Blur also shortens distances, so a low median alone does not show copying.
    """
    ratios = relative_distances(samples, train, unseen)
    ratios = ratios[~np.isnan(ratios)]
    return {
        "relative distance": float(np.median(ratios)),
        "copies": float(np.mean(ratios < COPY_RATIO)),
    }

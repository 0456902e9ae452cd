"""Scores of a clustering against known classes, and a check on its distances."""

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from scipy.stats.contingency import crosstab
from torch import Tensor

from workflow_lib.geometry import Metric, geodesic

CHECKED_PAIRS = 9


def matched_f1(classes: np.ndarray, clusters: np.ndarray) -> float:
    """The mean F1 over classes, under the best one-to-one matching of clusters to classes."""
    counts = crosstab(classes, clusters).count
    scores = 2 * counts / (counts.sum(1, keepdims=True) + counts.sum(0))
    return float(scores[linear_sum_assignment(scores, maximize=True)].sum() / len(counts))


def matched(classes: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """The `clusters`, each named after the class that `matched_f1` gives it; as many of each."""
    (names, found), counts = crosstab(classes, clusters)
    scores = 2 * counts / (counts.sum(1, keepdims=True) + counts.sum(0))
    return names[linear_sum_assignment(scores.T, maximize=True)[1]][
        np.searchsorted(found, clusters)
    ]


def random_pairs(codes: Tensor, count: int, generator: torch.Generator) -> Tensor:
    """The rows (2, count) of random pairs of `codes` that differ."""
    pairs = (codes[:, None] != codes).any(2).nonzero()
    return pairs[torch.randint(len(pairs), (count,), generator=generator)].T


def grid_excess(
    metric: Metric, codes: Tensor, distances: Tensor, generator: torch.Generator
) -> float:
    """The median share by which `distances` (n, n) exceed the geodesic solver's, on a few pairs."""
    start, end = random_pairs(codes, CHECKED_PAIRS, generator)
    solved = geodesic(metric, codes[start], codes[end], tolerance=1e-2, codes=codes)
    return (distances[start, end] / solved.length - 1).nanmedian().item()

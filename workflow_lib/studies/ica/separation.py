"""Scores for source separation."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree


def matched(truth: np.ndarray, found: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`found` (p, d) in the order and with the signs nearest to `truth`, and each angle in degrees."""
    lengths = np.outer(np.linalg.norm(truth, axis=1), np.linalg.norm(found, axis=1))
    cosines = truth @ found.T / lengths.clip(np.finfo(float).tiny)
    angles = np.degrees(np.arccos(np.abs(cosines).clip(max=1)))
    pairs = linear_sum_assignment(angles)
    return np.copysign(1, cosines[pairs])[:, None] * found[pairs[1]], angles[pairs]


def neighbour_accuracy(first: np.ndarray, second: np.ndarray) -> float:
    """The share of points whose nearest neighbour is of their own sample.

    It is about 1/2 for equally large samples of one distribution, and 1 for distant ones.
    """
    points = np.concatenate([first, second])
    nearest = KDTree(points).query(points, 2)[1][:, 1]
    return float(((nearest < len(first)) == (np.arange(len(points)) < len(first))).mean())

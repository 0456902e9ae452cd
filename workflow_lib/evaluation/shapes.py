"""The shapes of curves, whatever their metric (metric paper, section 6.2)."""

import numpy as np
import torch
from torch import Tensor

from workflow_lib.evaluation.curves import TIMES
from workflow_lib.geometry import Geodesics

STEPS = 65  # points of a curve


def draw_groups(codes: Tensor, count: int, size: int, rng: np.random.Generator) -> Tensor:
    """`count` groups of `size` different rows of `codes`: (count, size, d)."""
    return codes[np.stack([rng.choice(len(codes), size, False) for _ in range(count)])]


def evenly(polylines: np.ndarray) -> np.ndarray:
    """Polylines (n, points, d) at constant Euclidean speed: (n, STEPS, d)."""
    arcs = np.linalg.norm(np.diff(polylines, axis=1, prepend=polylines[:, :1]), axis=2).cumsum(1)
    return np.array(
        [
            [np.interp(np.linspace(0, arc[-1], STEPS), arc, axis) for axis in line.T]
            for arc, line in zip(arcs, polylines, strict=True)
        ]
    ).transpose(0, 2, 1)


def shapes(paths: Geodesics) -> np.ndarray:
    """The geodesics at constant Euclidean speed: (pairs, STEPS, d)."""
    return evenly(paths.points(torch.from_numpy(TIMES)).numpy())


def chords(curves: np.ndarray) -> np.ndarray:
    """The straight lines between the ends of `curves` (n, STEPS, d)."""
    return np.linspace(curves[:, 0], curves[:, -1], STEPS, axis=1)


def curve_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """∫₀¹ ‖c₁(t) − c₂(t)‖² dt, shape (n,), of curves (n, STEPS, d) at constant Euclidean speed."""
    return np.trapezoid(np.square(first - second).sum(2), dx=1 / (STEPS - 1))

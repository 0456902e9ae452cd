"""Geodesic problems, solvers' answers to them, and the one scorer of those answers."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate

from workflow_lib.data.splits import draw_per_class
from workflow_lib.evaluation.neighbours import nearest
from workflow_lib.evaluation.settings import PairSettings
from workflow_lib.geometry import Metric

TIMES = np.linspace(0, 1, 2049)  # every curve is sampled at these


def choose_pairs(
    codes: Tensor, labels: np.ndarray, settings: PairSettings, seed: int
) -> tuple[Tensor, Tensor]:
    """Start and end points (pairs, d), in random order: any leading part is a fair sample."""
    rng = np.random.default_rng(seed)
    groups = draw_per_class(labels, settings.points_per_class, rng)
    groups = groups.reshape(1, -1) if settings.across_classes else groups
    pairs = np.concatenate(
        [group[np.transpose(np.triu_indices(len(group), 1))] for group in groups]
    )
    pairs = rng.permutation(pairs)[: settings.count]
    return codes[pairs[:, 0]], codes[pairs[:, 1]]


def farthest_by_class(
    start: np.ndarray, end: np.ndarray, codes: Tensor, labels: np.ndarray
) -> np.ndarray:
    """For each class that a pair starts in, the index of its pair with the longest chord."""
    order = np.linalg.norm(end - start, axis=1).argsort()[::-1]
    _, rows = nearest(start[order], codes)
    return order[np.unique(labels[rows], return_index=True)[1]]


@dataclass(frozen=True)
class Solution:
    """What a solver returned for the first n pairs of a problem. It holds no score."""

    points: np.ndarray  # (n, len(TIMES), d)
    log: np.ndarray  # (n, d)
    converged: np.ndarray  # (n,), as the solver reports it
    settled: np.ndarray  # (n,): converged, or else the length has stopped falling
    restarted: np.ndarray  # (n,), whether the first attempt failed
    seconds: np.ndarray  # (n,); a batched solver's total is shared equally

    @classmethod
    def of_batch(
        cls,
        points: Tensor,
        log: Tensor,
        converged: Tensor,
        seconds: float,
        settled: Tensor | None = None,
    ) -> "Solution":
        """The answer of a solver that was timed on all pairs together."""
        flags = converged, converged if settled is None else settled, torch.zeros_like(converged)
        shared = np.full(len(points), seconds / len(points))
        return cls(*(np.asarray(part) for part in (points, log, *flags, shared)))

    @classmethod
    def of_polylines(
        cls, nodes: Tensor, converged: Tensor, seconds: float, log: Tensor | None = None
    ) -> "Solution":
        """Likewise from `nodes` (n, k, d) at equal times. The first step stands in for a `log`."""
        points = interpolate(nodes.mT, len(TIMES), mode="linear", align_corners=True).mT
        log = (nodes.shape[1] - 1) * (nodes[:, 1] - nodes[:, 0]) if log is None else log
        return cls.of_batch(points, log, converged, seconds)

    def save(self, folder: Path) -> None:
        np.savez(folder / "solution.npz", **vars(self))

    @classmethod
    def load(cls, folder: Path) -> "Solution":
        return cls(**np.load(folder / "solution.npz"))


def measure_lengths(
    metric: Metric, points: np.ndarray, dtype: torch.dtype = torch.float64
) -> np.ndarray:
    """Riemannian lengths (n,) of polylines (n, times, d); infinite where not measurable."""
    lengths = [
        metric.segment_lengths(curve).sum().item() for curve in torch.from_numpy(points).to(dtype)
    ]
    return np.nan_to_num(lengths, nan=np.inf, posinf=np.inf)


def score(metric: Metric, solutions: Mapping[str, Solution]) -> dict[str, dict[str, float]]:
    """Measures for each solver. Lengths are relative to the shortest that any of them found."""
    lengths = {name: measure_lengths(metric, s.points) for name, s in solutions.items()}
    return score_lengths(solutions, lengths, shortest_of(lengths.values()))


def shortest_of(lengths: Collection[np.ndarray]) -> np.ndarray:
    """Each pair's least length, from solvers that may have had only the first pairs."""
    shortest = np.full(max(map(len, lengths), default=0), np.inf)
    for found in lengths:
        shortest[: len(found)] = np.minimum(shortest[: len(found)], found)
    return shortest


def score_lengths(
    solutions: Mapping[str, Solution], lengths: Mapping[str, np.ndarray], shortest: np.ndarray
) -> dict[str, dict[str, float]]:
    """Measures for each solver, from its curves' `lengths` and the `shortest` known."""
    scores = {}
    for name, solution in solutions.items():
        best = shortest[: len(lengths[name])]
        finite = np.isfinite(lengths[name])
        scores[name] = {
            "pairs": len(best),
            "ms a pair": 1000 * solution.seconds.mean(),
            "failed": 1 - solution.converged.mean(),
            "unsettled": 1 - solution.settled.mean(),
            "restarted": solution.restarted.mean(),
            "within 0.1%": (finite & (lengths[name] <= 1.001 * best)).mean(),
            "median excess": np.median(np.where(finite, lengths[name] / best - 1, np.inf)),
            "within 0.5%": (finite & (lengths[name] <= 1.005 * best)).mean(),
            "within 1%": (finite & (lengths[name] <= 1.01 * best)).mean(),
        }
    return scores

"""k-medoids, which clusters under any distance."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

CENTRINGS = 3
RANGE = 100  # distances this many times those within clusters are too much for float32
BLOCK = 2**17  # distances in hand at once, which keeps them in the cache


class Medoids(NamedTuple):
    """A clustering of n points."""

    medoids: Tensor  # (k,): rows of the points
    labels: Tensor  # (n,): places in `medoids`
    cost: float  # the sum of the distances to the nearest medoid


def k_medoids(
    distances: Tensor, k: int, starts: int = 10, generator: torch.Generator | None = None
) -> Medoids:
    """The best of `starts` runs of PAM's swaps from random medoids, on `distances` (n, n)."""
    matrix = distances.detach().cpu().numpy()
    if matrix.ndim != 2 or len(set(matrix.shape)) > 1 or not np.isfinite(matrix).all():
        raise ValueError("`distances` must be a finite square matrix")
    if not 1 <= k <= len(matrix) or starts < 1:
        raise ValueError(f"`k` must lie between 1 and {len(matrix)}, and `starts` be positive")
    matrix = np.ascontiguousarray(matrix, np.float64)
    orders = [torch.randperm(len(matrix), generator=generator)[:k] for _ in range(starts)]
    # Float32 proposes medoids, and float64 accepts them. Row j holds the distances to point j.
    rough = np.ascontiguousarray(matrix.T, np.float32)
    medoids = _swap(matrix, rough, _centre(rough, torch.stack(orders).numpy()))
    if RANGE * matrix[medoids].min(1).mean() < matrix.mean():
        medoids = _swap(matrix, np.ascontiguousarray(matrix.T), medoids)
    costs = matrix[medoids].min(1).sum(1)
    rows = torch.as_tensor(medoids[costs.argmin()], device=distances.device)
    return Medoids(rows, distances[rows].argmin(0), float(costs.min()))


def _centre(columns: np.ndarray, medoids: np.ndarray) -> np.ndarray:
    """Move all `medoids` (starts, k) to the middles of their clusters, a few times."""
    k = medoids.shape[1]
    for _ in range(CENTRINGS):
        members = columns.T[medoids].argmin(1)[:, None] == np.arange(k)[:, None]
        totals = (members.reshape(-1, len(columns)).astype(np.float32) @ columns).reshape(
            members.shape
        )
        members &= (medoids[..., None] != np.arange(len(columns))).all(1, keepdims=True)
        np.put_along_axis(members, medoids[..., None], True, 2)
        medoids = np.where(members, totals, np.inf).argmin(2)
    return medoids


def _swap(matrix: np.ndarray, columns: np.ndarray, medoids: np.ndarray) -> np.ndarray:
    """Swap `medoids` (starts, k) for other points, until no swap lowers a start's cost."""
    k, live = medoids.shape[1], np.arange(len(medoids))
    totals = columns.sum(0)
    seen: set[frozenset[int]] = set()
    while True:
        # A start that has reached another's medoids would end as that one does.
        sets = {frozenset(medoids[start].tolist()): start for start in live}
        if not len(
            live := np.array([start for key, start in sets.items() if key not in seen], int)
        ):
            return medoids
        seen |= sets.keys()
        near = matrix[medoids[live]]  # (live, k, n)
        changes = np.stack([_changes(columns, totals, part) for part in near])
        np.put_along_axis(changes, medoids[live, None].repeat(k, 1), np.inf, 2)
        offers, gains = changes.argmin(2), changes.min(2)
        costs, rows = near.min(1).sum(1), np.arange(len(live))
        for place in gains.argsort(1).T:  # each medoid's best swap, the most promising first
            if not (tried := gains[rows, place] < 0).any():
                break
            offer, old = offers[rows, place], near[rows, place]
            near[rows, place] = matrix[offer]
            better = tried & ((new := near.min(1).sum(1)) < costs)
            near[~better, place[~better]] = old[~better]
            medoids[live[better], place[better]], costs[better] = offer[better], new[better]


def _changes(columns: np.ndarray, totals: np.ndarray, near: np.ndarray) -> np.ndarray:
    """The change of cost (k, n) if each medoid gave way to each point, from their rows `near` (k, n).

    With a point j's least two distances a ≤ b from the medoids, a newcomer at distance x changes its
    cost by min(x − a, 0), and by clip(x, a, b) − a more if its own medoid leaves (FastPAM).
    `totals` are the sums of `columns`.
    """
    k, n = near.shape
    ranks, owner = near.astype(columns.dtype), near.argmin(0)
    first = ranks[owner, np.arange(n)]
    ranks[owner, np.arange(n)] = np.inf
    limits = torch.from_numpy(np.stack([first, ranks.min(0)]))[..., None]
    members, ones = (owner == np.arange(k)[:, None]).astype(ranks.dtype), np.ones_like(first)
    changes = np.broadcast_to(totals - members @ first[:, None], (k, n)).copy()
    for start in range(0, n, size := max(1, BLOCK // n)):
        part = slice(start, start + size)
        block = torch.from_numpy(columns[part]).clamp(min=limits[0, part])
        changes -= ones[part] @ block.numpy()  # min(x − a, 0) = x − max(x, a)
        changes += members[:, part] @ block.clamp_(max=limits[1, part]).numpy()
    return changes

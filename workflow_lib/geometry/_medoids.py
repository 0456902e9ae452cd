"""k-medoids, which clusters under any distance."""

import math
from typing import NamedTuple

import torch
from torch import Tensor


class Medoids(NamedTuple):
    """A clustering of n points."""

    medoids: Tensor  # (k,): rows of the points
    labels: Tensor  # (n,): places in `medoids`
    cost: float  # the sum of the distances to the nearest medoid


def k_medoids(
    distances: Tensor, k: int, starts: int = 10, generator: torch.Generator | None = None
) -> Medoids:
    """The best of `starts` runs of PAM's swaps from random medoids, on `distances` (n, n)."""
    if distances.ndim != 2 or len(set(distances.shape)) > 1 or not distances.isfinite().all():
        raise ValueError("`distances` must be a finite square matrix")
    if not 1 <= k <= len(distances) or starts < 1:
        raise ValueError(f"`k` must lie between 1 and {len(distances)}, and `starts` be positive")
    orders = (torch.randperm(len(distances), generator=generator) for _ in range(starts))
    return min((_swap(distances, order[:k].tolist()) for order in orders), key=lambda m: m.cost)


def _swap(distances: Tensor, medoids: list[int]) -> Medoids:
    """Replace each medoid in turn by the best of all points, until no swap lowers the cost."""
    cost, improved = math.inf, True
    while improved:
        improved = False
        for place in range(len(medoids)):
            others = medoids[:place] + medoids[place + 1 :]
            nearest = distances.minimum(distances[others].amin(0)) if others else distances
            costs = nearest.sum(1, dtype=torch.float64)
            costs[others] = math.inf
            if (best := costs.min().item()) < cost:
                medoids[place], cost, improved = int(costs.argmin()), best, True
    rows = torch.tensor(medoids, device=distances.device)
    return Medoids(rows, distances[rows].argmin(0), cost)

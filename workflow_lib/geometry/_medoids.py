"""k-medoids, which clusters under any distance."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

BLOCK = 2**16  # distances in hand at once, which keeps them in the cache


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
    matrix = matrix.astype(np.float64, copy=False)
    columns = np.ascontiguousarray(matrix.T)
    orders = (torch.randperm(len(matrix), generator=generator) for _ in range(starts))
    runs = (_swap(matrix, columns, order[:k].tolist()) for order in orders)
    cost, medoids = min(runs, key=lambda run: run[0])
    rows = torch.tensor(medoids, device=distances.device)
    return Medoids(rows, distances[rows].argmin(0), cost)


class _Offers(NamedTuple):
    """What each point would cost as one more medoid: Σⱼ min(dᵢⱼ, reachⱼ), up to a constant."""

    reach: np.ndarray  # (n,): each point's distance from the other medoids
    costs: np.ndarray  # (n,)

    def moved(self, columns: np.ndarray, reach: np.ndarray) -> "_Offers":
        """Only terms whose reach changes are visited: min(d, b) − min(d, a) = clip(d, a, b) − a."""
        changed, costs = np.flatnonzero(reach != self.reach), self.costs.copy()
        old, new, size = self.reach[changed], reach[changed], max(1, BLOCK // len(reach))
        low, high = torch.from_numpy(np.sort([old, new], 0))[..., None]
        signs = np.sign(new - old)
        for first in range(0, len(changed), size):
            part = slice(first, first + size)
            block = torch.from_numpy(columns[changed[part]])
            costs += signs[part] @ block.clamp_(low[part], high[part]).numpy()
        return _Offers(reach, costs)


def _swap(matrix: np.ndarray, columns: np.ndarray, medoids: list[int]) -> tuple[float, list[int]]:
    """Replace each medoid in turn by the best of all points, until no swap lowers the cost."""
    offers = _Offers(np.full(len(matrix), -np.inf), np.zeros(len(matrix)))
    earlier: dict[int, _Offers] = {}  # by place; late rounds change little
    cost, place, settled = math.inf, 0, 0
    while settled < len(medoids):
        others = medoids[:place] + medoids[place + 1 :]
        reach = matrix[others].min(0, initial=np.inf)
        offers = min(offers, earlier.get(place, offers), key=lambda o: (o.reach != reach).sum())
        offers = earlier[place] = offers.moved(columns, reach)
        costs = offers.costs.copy()
        costs[others] = math.inf
        best = int(costs.argmin())
        if (offered := float(np.minimum(matrix[best], reach).sum())) < cost:
            medoids[place], cost, settled = best, offered, 0
        place, settled = (place + 1) % len(medoids), settled + 1
    return cost, medoids

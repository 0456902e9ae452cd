"""Distances and coordinates, each with a flag for whether its geodesic converged."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from workflow_lib.geometry._batches import as_batches, as_box
from workflow_lib.geometry._geodesic import geodesic
from workflow_lib.geometry._graph import as_graph
from workflow_lib.geometry._metrics import Metric

BLOCK = 2**17  # pairs solved at a time; their curves are not kept


class Estimate(NamedTuple):
    """Values, and for each whether the geodesic behind it converged."""

    value: Tensor
    converged: Tensor


class DistanceMap(NamedTuple):
    """Distances on a grid, indexed [x, y, …]."""

    grid: Tensor  # (n, …, n, d)
    value: Tensor  # (n, …, n)
    converged: Tensor  # (n, …, n)


def pairwise_distances(
    metric: Metric, points: Tensor, others: Tensor | None = None, **options: Any
) -> Estimate:
    """Geodesic distances (n, m) from `points` (n, d) to `others` (m, d), or among `points`.

    `options` go to `geodesic`. Where that did not converge, the value is the length of the best
    curve found, so about an upper bound.
    """
    (points,) = as_batches(points=points)
    (ends,) = as_batches(others=points if others is None else others)
    options["codes"] = as_graph(metric, options.get("codes"), points)
    value = points.new_zeros(len(points), len(ends))
    converged = torch.ones_like(value, dtype=torch.bool)
    wanted = converged.triu() if others is None else converged
    for block in wanted.nonzero().split(BLOCK):
        rows, columns = block.T
        paths = geodesic(metric, points[rows], ends[columns], **options)
        value[rows, columns], converged[rows, columns] = paths.length, paths.converged
        if others is None:
            value[columns, rows], converged[columns, rows] = paths.length, paths.converged
    return Estimate(value, converged)


def distance_map(
    metric: Metric, origin: Tensor, box: Tensor, resolution: int = 50, **options: Any
) -> DistanceMap:
    """Distances from `origin` (d,) to a regular grid over `box` (2, d): its low and high corners."""
    low, high = as_box(box, origin)
    if not 2 <= resolution ** len(low) <= 10**7:
        raise ValueError(f"{resolution}^{len(low)} grid points: a map needs from 2 to ten million")
    shares = torch.linspace(0, 1, resolution, dtype=low.dtype, device=low.device)[:, None]
    grid = torch.stack(torch.meshgrid(*torch.lerp(low, high, shares).T, indexing="ij"), -1)
    value, converged = pairwise_distances(metric, origin, grid.flatten(0, -2), **options)
    return DistanceMap(grid, value.view(grid.shape[:-1]), converged.view(grid.shape[:-1]))


def normal_coordinates(metric: Metric, base: Tensor, points: Tensor, **options: Any) -> Estimate:
    """M(base)^½ Log_base(points), shape (n, d): its Euclidean norm is the geodesic distance."""
    paths = geodesic(metric, base, points, **options)
    matrix = metric.matrix(torch.atleast_2d(base).detach()).detach()
    values, vectors = torch.linalg.eigh(matrix.nan_to_num(0, 0, 0))
    root = (vectors * values.sqrt()[:, None]) @ vectors.mT
    return Estimate((root * paths.log[:, None]).sum(-1), paths.converged)

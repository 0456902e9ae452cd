"""Distances and coordinates, each with a flag for whether its geodesic converged."""

from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor

from workflow_lib.geometry._batches import as_batches, as_box, plain
from workflow_lib.geometry._geodesic import geodesic
from workflow_lib.geometry._graph import as_graph
from workflow_lib.geometry._grid import Grid
from workflow_lib.geometry._metrics import Metric

BLOCK = 2**17  # pairs solved at a time; their curves are not kept
GRID_TOLERANCE, GRID_PAIRS = 0.02, 3000  # from these on, a grid serves a plane
GRIDS = ((90, 0.1), (180, 0.1), (240, 0.5))  # nodes a side and margin, tried in turn
FOCUS = 0.6
CHECKED_PAIRS, OUTLIERS = 80, 2  # of these, so many may err by up to twice the tolerance


class Estimate(NamedTuple):
    """Values, and for each whether the geodesic behind it converged."""

    value: Tensor
    converged: Tensor


class Distances(Estimate):
    """It unpacks as `value, converged`. `settled` says whether a length has stopped falling."""

    settled: Tensor
    route: Literal["solver", "grid"]


class DistanceMap(NamedTuple):
    """Distances on a grid, indexed [x, y, …]."""

    grid: Tensor  # (n, …, n, d)
    value: Tensor  # (n, …, n)
    converged: Tensor  # (n, …, n)


@plain()
def pairwise_distances(
    metric: Metric, points: Tensor, others: Tensor | None = None, **options: Any
) -> Distances:
    """Geodesic distances (n, m) from `points` (n, d) to `others` (m, d), or among `points`.

    `options` go to `geodesic`. Where that did not converge, the value is the length of the best
    curve found, so about an upper bound.

    Thousands of pairs in a plane, at a `tolerance` of 0.02 or more, are read from a grid. They
    count as converged, since a grid serves only if a sample of its distances is within
    `tolerance` of the solver's.
    """
    (points,) = as_batches(points=points)
    (ends,) = as_batches(others=points if others is None else others)
    as_batches(points=points[:1], others=ends[:1])
    if options.get("covariates") is not None:
        raise ValueError(
            "a matrix of distances needs one metric: fix the covariate in the callable"
        )
    value = _from_grid(metric, points, others if others is None else ends, options)
    if value is not None:
        found = Distances(value, torch.ones_like(value, dtype=torch.bool))
        found.settled, found.route = found.converged, "grid"
        return found
    options["codes"] = as_graph(metric, options.get("codes"), points)
    value = points.new_zeros(len(points), len(ends))
    found = Distances(value, torch.ones_like(value, dtype=torch.bool))
    found.settled, found.route = found.converged.clone(), "solver"
    wanted = found.converged.triu() if others is None else found.converged
    for block in wanted.nonzero().split(BLOCK):
        rows, columns = block.T
        paths = geodesic(metric, points[rows], ends[columns], **options)
        solved = paths.length, paths.converged, paths.settled
        for matrix, entries in zip((*found, found.settled), solved, strict=True):
            matrix[rows, columns] = entries
            if others is None:
                matrix[columns, rows] = entries
    return found


def _from_grid(
    metric: Metric, points: Tensor, others: Tensor | None, options: dict[str, Any]
) -> Tensor | None:
    """The distances from the first grid that is accurate enough; None if the solver should serve."""
    n, tolerance = len(points), options.get("tolerance", 0)
    pairs = n * (n - 1) // 2 if others is None else n * len(others)
    if points.shape[1] != 2 or not GRID_TOLERANCE <= tolerance < 1 or pairs < GRID_PAIRS:
        return None
    every = points if others is None else torch.cat([points, others])
    if not every.isfinite().all() or (every == every[0]).all():
        return None
    rows, columns = slice(n), slice(0 if others is None else n, len(every))
    generator = torch.Generator().manual_seed(0)
    first = torch.randint(n, (CHECKED_PAIRS,), generator=generator)
    second = torch.randint(columns.start, columns.stop, (CHECKED_PAIRS,), generator=generator)
    for resolution, margin in GRIDS:
        grid = Grid(metric, every, resolution, margin, FOCUS)
        lengths, routes = grid.routes(first, second)
        solved = geodesic(metric, every[first], every[second], tolerance=1e-2, initial=routes)
        gap, allowed = (lengths - solved.length).abs(), tolerance * solved.length
        if not (gap <= 2 * allowed).all() or (gap > allowed).sum() > OUTLIERS:
            continue
        fewer = others is not None and len(others) < n
        value = grid.distances(columns, rows).T if fewer else grid.distances(rows, columns)
        if value.isfinite().all():
            return value.minimum(value.T) if others is None else value
    return None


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


@plain()
def normal_coordinates(metric: Metric, base: Tensor, points: Tensor, **options: Any) -> Estimate:
    """M(base)^½ Log_base(points), shape (n, d): its Euclidean norm is the geodesic distance."""
    options.setdefault("order", 2)
    paths = geodesic(metric, base, points, **options)
    matrix = metric.matrix(torch.atleast_2d(base).detach()).detach()
    values, vectors = torch.linalg.eigh(matrix.nan_to_num(0, 0, 0))
    root = (vectors * values.sqrt()[:, None]) @ vectors.mT
    return Estimate((root * paths.log[:, None]).sum(-1), paths.converged)

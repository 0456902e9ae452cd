"""All geodesic distances among points of a plane, by Dijkstra's algorithm on a grid."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from workflow_lib.geometry._batches import as_batches, chunked, plain
from workflow_lib.geometry._derivatives import outer
from workflow_lib.geometry._metrics import Metric
from workflow_lib.geometry._neighbours import undirected

MARGIN = 0.1  # of the points' longer side, all round
DETOUR = 0.012  # how much longer a path may be for having to follow the edges' directions
LONGEST = 16  # an edge's most cells along an axis
LINKS = 40  # nodes that a point is joined to, and likewise other points
CANDIDATES = 10  # times as many are compared, by the metric at the point
DETAIL = 3  # the metric is tabulated on a grid this many times as fine
SMOOTHING = 0.04  # of the points' density along an axis, as a share of the side
SOURCES = 256  # searched at a time


class GridDistances(NamedTuple):
    """Distances from each of n points to the others, and to every node of the grid."""

    between: Tensor  # (n, n)
    grid: Tensor  # (rows, columns, 2); x grows along a row
    maps: Tensor  # (n, rows, columns)


class Grid:
    """A graph on `points` (n, 2), followed by the nodes of a square grid around them.

    Each node has edges in as many directions as its metric needs: more where it is anisotropic.
    Positions are counted in cells. A share `focus` of the grid's lines is drawn towards the points.
    """

    def __init__(
        self, metric: Metric, points: Tensor, resolution: int, margin: float, focus: float
    ) -> None:
        self.resolution, self.count, self._like = resolution, len(points), points[:0]
        given = points.cpu().double().numpy()
        side = (1 + 2 * margin) * np.ptp(given, axis=0).max()
        self._ticks = np.arange(DETAIL * (resolution - 1) + 1) / DETAIL
        self._axes = [_axis(values, side, len(self._ticks), focus) for values in given.T]
        fine = self.located(_lattice(len(self._ticks)).flatten(0, 1) / DETAIL)
        (matrices,) = chunked(lambda part: [metric.matrix(part)], 4 * metric.width(fine[:1]), fine)
        cells = np.stack(np.meshgrid(*(np.gradient(axis, self._ticks) for axis in self._axes)), -1)
        stretch = outer(*[torch.from_numpy(cells)] * 2)
        self._table = (stretch * matrices.cpu().view_as(stretch)).flatten(2)
        nodes = _lattice(resolution).flatten(0, 1)
        places = [np.interp(x, a, self._ticks) for x, a in zip(given.T, self._axes, strict=True)]
        self.places = torch.cat([torch.from_numpy(np.stack(places, 1)), nodes])
        ends = torch.cat([self._stencils(nodes) + self.count, self._links()])
        size = len(self.places)
        keys = np.unique(ends.amin(1) * size + ends.amax(1))
        first, second = np.divmod(keys, size)
        lengths = self._lengths(self.places[first], self.places[second]).numpy()
        self._edges = undirected(np.stack([first, second]), lengths, size)

    def located(self, places: Tensor) -> Tensor:
        """Positions (..., 2) in cells, as points of the latent space."""
        sides = zip(places.unbind(-1), self._axes, strict=True)
        points = np.stack([np.interp(x, self._ticks, axis) for x, axis in sides], -1)
        return torch.from_numpy(points).to(self._like)

    def _stencils(self, nodes: Tensor) -> Tensor:
        """Edges (m, 2) among the nodes: the sum of two directions is added while their angle is wide."""
        matrices = self._table[::DETAIL, ::DETAIL].reshape(-1, 2, 2)
        axes = torch.tensor([[1, 0], [0, 1], [-1, 0]])
        node = torch.arange(len(nodes)).repeat(2)
        u, v = (part.repeat_interleave(len(nodes), 0) for part in (axes[:2], axes[1:]))
        found, narrow = [(node, u)], math.cos(2 * math.acos(1 / (1 + DETOUR)))
        while len(node):
            uu, uv, vv = (_product(matrices[node], *two) for two in ((u, u), (u, v), (v, v)))
            wide = (uv < narrow * (uu * vv).sqrt()) & ((u + v).abs().amax(1) <= LONGEST)
            node, u, v = node[wide], u[wide], v[wide]
            found.append((node, u + v))
            node, u, v = node.repeat(2), torch.cat([u, u + v]), torch.cat([u + v, v])
        node, step = (torch.cat(column) for column in zip(*found, strict=True))
        x, y = (nodes[node] + step).T
        inside = (x >= 0) & (x < self.resolution) & (y < self.resolution)
        return torch.stack([node, y * self.resolution + x], 1)[inside]

    def _links(self) -> Tensor:
        """Edges (m, 2) from the points to nearby nodes, and to nearby points."""
        from scipy.spatial import KDTree

        points = self.places[: self.count]
        x, y = (DETAIL * points).round().long().T
        matrices, links = self._table[y, x].view(-1, 1, 2, 2), []
        for first, others in ((self.count, self.places[self.count :]), (0, points)):
            ranks = np.arange(min(CANDIDATES * LINKS, len(others))) + 1
            near = torch.from_numpy(KDTree(others.numpy()).query(points.numpy(), ranks)[1])
            steps = others[near] - points[:, None]
            near = near.gather(1, _product(matrices, steps, steps).argsort(1)[:, :LINKS])
            own = torch.arange(self.count)[:, None].expand_as(near)
            links.append(torch.stack([own, first + near], -1).flatten(0, 1))
        return torch.cat(links)

    def _lengths(self, start: Tensor, end: Tensor) -> Tensor:
        """By the midpoint rule on the table, at DETAIL points a cell."""
        table, step = self._table.movedim(2, 0)[None], end - start
        counts = (DETAIL * step.abs().amax(1)).ceil().clamp(min=1).long()
        lengths = torch.empty_like(step[:, 0])
        for count in counts.unique().tolist():
            rows = (counts == count).nonzero()[:, 0]
            shares = (torch.arange(count)[:, None] + 0.5) / count
            at = (start[rows, None] + shares * step[rows, None]) * (2 / (self.resolution - 1)) - 1
            found = functional.grid_sample(table, at[None], "bilinear", "border", True)[0]
            matrices = found.movedim(0, -1).unflatten(-1, (2, 2))
            lengths[rows] = _product(matrices, step[rows, None], step[rows, None]).sqrt().mean(1)
        return lengths

    def distances(self, rows: slice, columns: slice) -> Tensor:
        """From some of the points to some of the points and nodes; infinite if there is no way."""
        from scipy.sparse.csgraph import dijkstra

        blocks = torch.arange(self.count)[rows].split(SOURCES)
        found = [
            dijkstra(self._edges, indices=block.numpy())[:, columns].copy() for block in blocks
        ]
        return torch.from_numpy(np.concatenate(found)).to(self._like)

    def routes(self, start: Tensor, end: Tensor) -> tuple[Tensor, Tensor]:
        """For rows (B,) of the points: distances (B,), and polylines (B, m, 2) that may repeat `end`."""
        from scipy.sparse.csgraph import dijkstra

        distances, towards = dijkstra(self._edges, indices=end.numpy(), return_predecessors=True)
        pairs, route = np.arange(len(start)), [start.numpy()]
        while len(route) < 2 or (route[-1] != end.numpy()).any():
            following = towards[pairs, route[-1]]
            route.append(np.where(following < 0, end, following))
        polylines = self.located(self.places[np.stack(route, 1)])
        return torch.from_numpy(distances[pairs, start]).to(polylines), polylines


def _axis(values: np.ndarray, side: float, count: int, focus: float) -> np.ndarray:
    """`count` rising coordinates over `side`, around `values`; a share `focus` follows their density."""
    from scipy.ndimage import gaussian_filter1d

    even = (values.min() + values.max()) / 2 + np.linspace(-side / 2, side / 2, count)
    density = gaussian_filter1d(np.histogram(values, even)[0] / len(values), SMOOTHING * count)
    totals = np.r_[0, np.cumsum(focus * density + (1 - focus) / (count - 1))]
    return np.interp(np.linspace(0, totals[-1], count), totals, even)


def _lattice(size: int) -> Tensor:
    return torch.stack(torch.meshgrid(*[torch.arange(size)] * 2, indexing="xy"), -1)


def _product(matrices: Tensor, u: Tensor, v: Tensor) -> Tensor:
    """uᵀ M v in the plane, written out: sums over two entries are slow."""
    (ux, uy), (vx, vy) = u.unbind(-1), v.unbind(-1)
    mixed = matrices[..., 0, 1] * (ux * vy + uy * vx)
    return matrices[..., 0, 0] * (ux * vx) + mixed + matrices[..., 1, 1] * (uy * vy)


@plain()
def grid_distances(metric: Metric, points: Tensor, resolution: int = 100) -> GridDistances:
    """Shortest paths through `points` (n, 2) and a square grid with `resolution` nodes a side.

    The search is global and much cheaper than n² geodesics. Where the grid resolves the metric,
    a path is up to about 1% too long.
    """
    (points,) = as_batches(points=points)
    if points.shape[1] != 2 or not points.isfinite().all() or len(points.unique(dim=0)) < 2:
        raise ValueError("`points` must hold two or more distinct finite points of shape (n, 2)")
    if resolution < 2:
        raise ValueError(f"`resolution` must be at least 2, not {resolution}")
    grid, n = Grid(metric, points, resolution, MARGIN, 0), len(points)
    found = grid.distances(slice(None), slice(None))
    if not found.isfinite().all():
        raise ValueError("the metric must be finite and positive definite all over the grid")
    nodes = grid.located(_lattice(resolution))
    return GridDistances(found[:, :n], nodes, found[:, n:].unflatten(1, nodes.shape[:2]))

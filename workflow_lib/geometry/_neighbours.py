"""Distances along a neighbour graph, for more codes than geodesics can serve."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from workflow_lib.geometry._batches import as_cloud, plain
from workflow_lib.geometry._metrics import Metric, line_lengths

TREE_DIMENSIONS = 6  # beyond these, comparing all codes is quicker than a k-d tree
EDGE_SEGMENTS, BRIDGE_SEGMENTS = 2, 32
LANDMARKS = 2000  # codes among which bridges are sought


class NeighbourGraph:
    """Joins each of `codes` (n, d) to its `neighbours` nearest, by lines of Riemannian length.

    Its distances are graph distances: they run from code to code, so they exceed geodesic ones,
    and by more as d grows. Separate clusters are joined by bridges. `edges` is the symmetric
    sparse matrix (n, n) of lengths.
    """

    @plain()
    def __init__(self, metric: Metric, codes: Tensor, neighbours: int = 12) -> None:
        self.codes = as_cloud("codes", codes)
        if neighbours < 1:
            raise ValueError(f"`neighbours` must be positive, not {neighbours}")
        points, n = self.codes.cpu().numpy(), len(self.codes)
        _, distinct, inverse = np.unique(points, True, True, axis=0)
        centred = points[distinct] - points.mean(0)
        near = _nearest(centred, neighbours)
        copies = np.stack([np.arange(n), distinct[inverse.ravel()]])
        joined = distinct[near], distinct[_bridges(centred, near)]
        lengths = [
            line_lengths(metric, self.codes[ends[0]], self.codes[ends[1]], segments)
            .cpu()
            .double()
            .numpy()
            for ends, segments in zip(joined, (EDGE_SEGMENTS, BRIDGE_SEGMENTS), strict=True)
        ]
        weights = np.concatenate([*lengths, np.zeros(n)])
        self.edges = undirected(np.concatenate([*joined, copies], 1), weights, n)

    def distances(self, rows: Tensor | Sequence[int] | int) -> Tensor:
        """Graph distances (len(rows), n) from the codes in `rows` to all codes."""
        from scipy.sparse.csgraph import dijkstra

        sources = torch.as_tensor(rows).flatten().cpu().numpy()
        return torch.as_tensor(dijkstra(self.edges, indices=sources)).to(self.codes)

    def route(self, start: int, end: int) -> Tensor:
        """The rows of the codes on the shortest way from row `start` to row `end`."""
        from scipy.sparse.csgraph import dijkstra

        _, towards = dijkstra(self.edges, indices=end, return_predecessors=True)
        rows = [range(len(towards))[start]]
        while towards[rows[-1]] >= 0:
            rows.append(int(towards[rows[-1]]))
        if rows[-1] != end % len(towards):
            raise ValueError(f"the metric is not finite on any way from code {start} to {end}")
        return torch.tensor(rows, device=self.codes.device)


def undirected(ends: np.ndarray, lengths: np.ndarray, size: int) -> Any:
    """The symmetric sparse matrix of the finite edges `ends` (2, m). Zero lengths stay edges."""
    from scipy.sparse import csr_array

    kept = np.isfinite(lengths) & (ends[0] != ends[1])
    ends, lengths = ends[:, kept].astype(np.int32), lengths[kept]
    return csr_array((np.tile(lengths, 2), np.hstack([ends, ends[::-1]])), (size, size))


def _nearest(points: np.ndarray, count: int) -> np.ndarray:
    """The ends (2, edges) of each edge from a point to one of its `count` nearest, once."""
    from sklearn.neighbors import NearestNeighbors

    n, d = points.shape
    if n == 1:
        return np.empty((2, 0), int)
    algorithm = "kd_tree" if d <= TREE_DIMENSIONS else "brute"
    search = NearestNeighbors(n_neighbors=min(count, n - 1), algorithm=algorithm).fit(points)
    near, own = search.kneighbors(return_distance=False), np.arange(n)[:, None]
    return np.stack(np.divmod(np.unique(np.minimum(own, near) * n + np.maximum(own, near)), n))


def _bridges(points: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The ends (2, parts − 1) of short edges that join the graph's separate parts."""
    from scipy.sparse import csgraph, csr_array
    from scipy.spatial.distance import cdist

    n = len(points)
    parts, part = csgraph.connected_components(csr_array((np.ones(edges.shape[1]), edges), (n, n)))
    if parts == 1:
        return np.empty((2, 0), int)
    marks = np.union1d(np.unique(part, return_index=True)[1], np.arange(0, n, n // LANDMARKS + 1))
    gaps = cdist(points[marks], points[marks])
    gaps += (gaps.max() + 1) * (part[marks, None] != part[marks])  # the tree leaves a part last
    ends = marks[np.stack(csgraph.minimum_spanning_tree(csr_array(gaps)).nonzero())]
    ends = ends[:, part[ends[0]] != part[ends[1]]]
    for bridge in ends.T:
        for side in (0, 1, 0, 1):  # move each end to its part's nearest point to the other
            own = np.flatnonzero(part == part[bridge[side]])
            bridge[side] = own[cdist(points[own], points[bridge[1 - side], None]).argmin()]
    return ends

"""Routes along the data, as starts for a geodesic solver (metric paper, App. E.1)."""

import warnings

import numpy as np
import torch
from torch import Tensor

from workflow_lib.geometry._batches import as_cloud, chunked, plain
from workflow_lib.geometry._metrics import Metric, line_lengths

EDGE_SEGMENTS = 8


class LatentGraph:
    """A neighbour graph on latent `codes` (n, d), with edges weighted by Riemannian length.

    More than `nodes` codes are quantised by k-means. Each node is joined to its `neighbours`
    nearest, and a spanning tree connects the clusters.
    """

    @plain()
    def __init__(
        self, metric: Metric, codes: Tensor, nodes: int = 200, neighbours: int = 8
    ) -> None:
        from scipy.cluster.vq import kmeans2
        from scipy.sparse import csgraph
        from scipy.spatial.distance import cdist

        codes = as_cloud("codes", codes)
        points = np.unique(codes.cpu().double().numpy(), axis=0)
        if len(points) > nodes:
            with warnings.catch_warnings(action="ignore"):  # an empty cluster keeps its centre
                seeds = np.random.default_rng(0).choice(points, nodes, replace=False)
                points = kmeans2(points, seeds, minit="matrix")[0]
        self.metric, self.nodes = metric, torch.as_tensor(points).to(codes)
        self.neighbours = min(neighbours, len(points))
        gaps = cdist(points, points)
        joined = csgraph.minimum_spanning_tree(gaps).toarray() > 0
        np.put_along_axis(joined, gaps.argsort(1)[:, : neighbours + 1], True, 1)
        first, second = np.nonzero(np.triu(joined | joined.T, 1))
        weights = np.full_like(gaps, np.inf)
        weights[first, second] = self._lengths(self.nodes[first], self.nodes[second]).cpu().numpy()
        _, towards = csgraph.dijkstra(weights, directed=False, return_predecessors=True)
        np.fill_diagonal(towards, np.arange(len(points)))
        self._towards = torch.as_tensor(towards, device=codes.device).long()  # [goal, here]

    def _lengths(self, start: Tensor, end: Tensor) -> Tensor:
        """Riemannian lengths of straight lines, capped where the metric is not finite."""
        lengths = line_lengths(self.metric, start, end, EDGE_SEGMENTS)
        return lengths.nan_to_num(1e30, 1e30).clamp(1e-30, 1e30)

    def _entry(self, points: Tensor) -> list[Tensor]:
        """Of each point's Euclidean neighbours among the nodes, the Riemannian nearest."""
        near = torch.cdist(points, self.nodes).topk(self.neighbours, largest=False).indices
        lengths = self._lengths(
            points.repeat_interleave(self.neighbours, 0), self.nodes[near.flatten()]
        )
        return [near.gather(1, lengths.view_as(near).argmin(1, keepdim=True))[:, 0]]

    @plain()
    def routes(self, start: Tensor, end: Tensor) -> Tensor:
        """Smoothed polylines (B, points, d) from `start` to `end`; short ones repeat `end`."""
        if start.shape[1] != self.nodes.shape[1]:
            raise ValueError(
                f"`codes` have d = {self.nodes.shape[1]}, but the points {start.shape[1]}"
            )
        distinct, rows = torch.cat([start, end]).unique(dim=0, return_inverse=True)  # ends repeat
        here, goal = chunked(self._entry, len(self.nodes), distinct)[0][rows].view(2, -1)
        route, arrived = [start], [torch.zeros_like(goal, dtype=torch.bool)]
        while not arrived[-1].all():
            here = self._towards[goal, here]
            arrived.append(here == goal)
            route.append(torch.where(arrived[-1][:, None], end, self.nodes[here]))
        points, fixed = torch.stack(route, 1), torch.stack(arrived, 1)[:, 1:-1, None]
        smooth = (points[:, :-2] + points[:, 1:-1] + points[:, 2:]) / 3
        points[:, 1:-1] = torch.where(fixed, points[:, 1:-1], smooth)
        return points


def as_graph(
    metric: Metric, codes: Tensor | LatentGraph | None, like: Tensor
) -> LatentGraph | None:
    """The `codes` option as a graph, so that repeated solves build it only once."""
    return LatentGraph(metric, codes.to(like)) if isinstance(codes, Tensor) else codes

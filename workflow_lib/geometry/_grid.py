"""All geodesic distances among points of a plane, by Dijkstra's algorithm on a grid."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from workflow_lib.geometry._batches import as_batches, chunked
from workflow_lib.geometry._metrics import Metric

MARGIN = 0.1  # of the points' longer side, all round
REACH = 2.3  # of an edge, in cells: a node has 20 neighbours in 16 directions


class GridDistances(NamedTuple):
    """Distances from each of n points to the others, and to every node of the grid."""

    between: Tensor  # (n, n)
    grid: Tensor  # (rows, columns, 2); x grows along a row
    maps: Tensor  # (n, rows, columns)


@torch.no_grad()
def grid_distances(metric: Metric, points: Tensor, resolution: int = 100) -> GridDistances:
    """Shortest paths through `points` (n, 2) and a square grid with `resolution` nodes a side.

    The search is global and much cheaper than n² geodesics, but a path has only 16 directions:
    it is up to 3% too long under a conformal metric, and more under an anisotropic one.
    """
    from scipy.sparse import csgraph, csr_array
    from scipy.spatial import KDTree

    (points,) = as_batches(points=points)
    if points.shape[1] != 2 or not points.isfinite().all() or len(points.unique(dim=0)) < 2:
        raise ValueError("`points` must hold two or more distinct finite points of shape (n, 2)")
    if resolution < 2:
        raise ValueError(f"`resolution` must be at least 2, not {resolution}")
    low, high = points.aminmax(dim=0)
    side = (1 + 2 * MARGIN) * (high - low).max().item()
    axis = torch.linspace(-side / 2, side / 2, resolution, dtype=points.dtype, device=points.device)
    grid = (low + high) / 2 + torch.stack(torch.meshgrid(axis, axis, indexing="xy"), -1)
    nodes, n = torch.cat([points, grid.flatten(0, 1)]), len(points)
    reach = REACH * side / (resolution - 1)
    edges = KDTree(nodes.cpu().numpy()).query_pairs(reach, output_type="ndarray")
    (lengths,) = chunked(
        lambda ends: [metric.segment_lengths(ends)[:, 0]], metric.width(points[:1]), nodes[edges]
    )
    if not lengths.isfinite().all():
        raise ValueError("the metric must be finite and positive definite all over the grid")
    graph = csr_array((lengths.cpu().numpy(), edges.T), (len(nodes), len(nodes)))
    found = torch.as_tensor(csgraph.dijkstra(graph, False, np.arange(n))).to(points)
    return GridDistances(found[:, :n], grid, found[:, n:].unflatten(1, grid.shape[:2]))

"""Shortest paths between pairs of points."""

from dataclasses import dataclass, field

import torch
from torch import Tensor

from workflow_lib.geometry._batches import as_batches, plain
from workflow_lib.geometry._curves import Curves
from workflow_lib.geometry._graph import LatentGraph, as_graph
from workflow_lib.geometry._metrics import Metric
from workflow_lib.geometry._search import COARSEST, Search
from workflow_lib.geometry._starts import straight


@dataclass(frozen=True)
class Geodesics:
    """One curve for each of B pairs. Nothing here carries gradients."""

    start: Tensor  # (B, d)
    end: Tensor  # (B, d)
    length: Tensor  # (B,); NaN if no curve of finite length was found
    log: Tensor  # (B, d), the initial velocity: Log_start(end)
    error: Tensor  # (B,), estimated relative error of `log`, or ten times that of `length`
    converged: Tensor  # (B,), bool: a strict local minimum of length, with `error` in tolerance
    curves: list[Curves] = field(repr=False)

    @property
    def settled(self) -> Tensor:
        return self.converged

    def points(self, times: Tensor) -> Tensor:
        """Points (B, len(times), d) at `times` in [0, 1], walking at constant Riemannian speed."""
        times = torch.as_tensor(times, dtype=self.start.dtype, device=self.start.device).flatten()
        if not ((times >= 0) & (times <= 1)).all():
            raise ValueError("times must lie in [0, 1]; use `exp` to continue a geodesic")
        offsets = times[:, None] * (self.end - self.start)[:, None]
        for curves in self.curves:
            offsets[curves.pair] = curves.points(times)
        points = offsets.add_(self.start[:, None])
        points[:, times == 0], points[:, times == 1] = self.start[:, None], self.end[:, None]
        return points


@plain()
def geodesic(
    metric: Metric,
    start: Tensor,
    end: Tensor,
    *,
    tolerance: float = 1e-3,
    codes: Tensor | LatentGraph | None = None,
    initial: Geodesics | Tensor | None = None,
    max_elements: int = 64,
) -> Geodesics:
    """Locally shortest curves from `start` to `end`, both (B, d); a single point is repeated.

    Each curve is solved on meshes of 2, 4, 8, … quartic elements, until its Log changes by less
    than `tolerance` and its length by less than a tenth of that (both relative), or until
    `max_elements`. The finer of the last two results is returned; its error is usually a
    hundred times smaller than that change.

    Where several geodesics join a pair, the shortest that was found is returned. `codes`, as
    latent codes (n, d) or a `LatentGraph` of them, adds a start that follows the data.
    `initial` replaces the straight start by an earlier result for nearby pairs, or by
    polylines (B, points, d).
    """
    start, end = (points.clone() for points in as_batches(start=start, end=end))
    if not 0 < tolerance < 1:
        raise ValueError(f"`tolerance` must lie between 0 and 1, not {tolerance}")
    if max_elements < 4 * COARSEST:
        raise ValueError(f"`max_elements` must be at least {4 * COARSEST}, not {max_elements}")
    finest = 2 ** (max_elements.bit_length() - 1)
    search, chord = Search(metric, start, end, tolerance), end - start
    pairs = torch.arange(len(start), device=start.device)
    cold = search.open.clone()
    if initial is not None:
        for curves, elements in _warm_starts(initial, start):
            curves = curves.ending_at(chord[curves.pair])
            curves = curves[curves.nodes.isfinite().all(2).all(1)]
            search.enter(curves, min(elements, finest // 2))
            cold[curves.pair] = False
    if cold.any():
        search.explore(straight(pairs[cold], chord[cold]))
    if search.open.any() and (graph := as_graph(metric, codes, start)):
        rows = pairs[search.open]
        routes = graph.routes(start[rows], end[rows]) - start[rows, None]
        search.enter(Curves.through(rows, routes), 2 * COARSEST)
    curves_found = search.finish(finest)
    length = search.length.nan_to_num(nan=torch.nan, posinf=torch.nan)
    return Geodesics(start, end, length, search.log, search.error, search.converged, curves_found)


def _warm_starts(initial: Geodesics | Tensor, start: Tensor) -> list[tuple[Curves, int]]:
    """Starting curves, each with the mesh to begin on."""
    if isinstance(initial, Geodesics):
        if initial.start.shape == start.shape:
            return [(curves, curves.elements // 2) for curves in initial.curves]
    elif initial.ndim == 3 and initial.shape[::2] == start.shape and initial.shape[1] >= 2:
        pairs = torch.arange(len(start), device=start.device)
        return [(Curves.through(pairs, (initial - initial[:, :1]).to(start)), 2 * COARSEST)]
    raise ValueError(
        f"`initial` must be Geodesics or polylines (B, points, d), with (B, d) = {tuple(start.shape)}"
    )

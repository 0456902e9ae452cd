"""Shortest paths between pairs of points."""

from dataclasses import dataclass, field

import torch
from torch import Tensor

from workflow_lib.geometry._batches import as_batches, plain
from workflow_lib.geometry._curves import Curves
from workflow_lib.geometry._graph import LatentGraph, as_graph
from workflow_lib.geometry._metrics import Metric, PullbackMetric
from workflow_lib.geometry._search import Search
from workflow_lib.geometry._stages import FirstOrderStage, NewtonStage, Stage
from workflow_lib.geometry._starts import straight

TOLERANCE, LOOSE = 1e-3, 0.1  # the default, and the loosest at which a Log is worth having
MANY_DIMENSIONS, LARGE_JACOBIAN = 16, 2**13  # from here on a decoder's Hessians do not pay
EXAMINED = 6  # chords along which a callable is checked
WARM = 4  # the first mesh of a start that has a shape


@dataclass(frozen=True)
class Geodesics:
    """One curve for each of B pairs. Nothing here carries gradients."""

    start: Tensor  # (B, d)
    end: Tensor  # (B, d)
    length: Tensor  # (B,); NaN if no curve of finite length was found
    log: Tensor  # (B, d), the initial velocity: Log_start(end)
    error: (
        Tensor  # (B,), estimated relative error: of `log`, or after first-order steps of `length`
    )
    converged: Tensor  # (B,), bool: a strict local minimum of length, with `error` in tolerance
    settled: Tensor  # (B,), bool: `length` has stopped falling
    curves: list[Curves] = field(repr=False)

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
    tolerance: float = TOLERANCE,
    codes: Tensor | LatentGraph | None = None,
    initial: Geodesics | Tensor | None = None,
    max_elements: int = 64,
    covariates: Tensor | None = None,
    order: int | None = None,
) -> Geodesics:
    """Locally shortest curves from `start` to `end`, both (B, d); a single point is repeated.

    Under a smooth metric, Newton steps solve each curve on meshes of 2, 4, 8, … quartic elements,
    until its Log changes by less than `tolerance` and its length by less than a tenth of that (both
    relative), or until `max_elements`. It has then `converged`. The finer of the last two results
    is returned; its error is usually a hundred times smaller than that change.

    First-order steps serve a decoder with kinks (ReLU), one whose Hessians are dear (d ≥ 16, or
    d × outputs > 8,192) unless `tolerance` is tighter than the default, and any `tolerance` above
    0.1. They give a `settled` length within a few times `tolerance`, and only a rough Log.
    `order=1` insists on them, and `order=2` on Newton steps wherever there are no kinks.

    With `covariates` (B, ...), the metric's callable is called as `function(z, covariates)`, with
    a row of its pair's covariates for each point.

    Where several geodesics join a pair, the shortest that was found is returned. `codes`, as
    latent codes (n, d) or a `LatentGraph` of them, adds a start that follows the data.
    `initial` replaces the straight start by an earlier result for nearby pairs, or by
    polylines (B, points, d).
    """
    start, end = (points.clone() for points in as_batches(start=start, end=end))
    if not 0 < tolerance < 1:
        raise ValueError(f"`tolerance` must lie between 0 and 1, not {tolerance}")
    if max_elements < 8:
        raise ValueError(f"`max_elements` must be at least 8, not {max_elements}")
    if order not in (None, 1, 2):
        raise ValueError(f"`order` must be 1, 2 or None, not {order}")
    if covariates is not None and codes is not None:
        raise ValueError("a graph of `codes` needs one metric, so it cannot go with `covariates`")
    metric, finest = metric.given(covariates, len(start)), 2 ** (max_elements.bit_length() - 1)
    search, chord = Search(start, end, tolerance), end - start
    warm = [] if initial is None else _warm_starts(initial, start)
    if len(rows := search.open.nonzero()[:, 0]):
        stage = _stage(metric, start, end, rows, tolerance, order, finest)
        cold = search.open.clone()
        for curves, size in warm:
            curves = curves.ending_at(chord[curves.pair])
            curves = curves[curves.nodes.isfinite().all(2).all(1)]
            search.enter(stage, curves, min(size, finest // 2))
            cold[curves.pair] = False
        if cold.any():
            search.explore(stage, straight(cold.nonzero()[:, 0], chord[cold]))
        if graph := as_graph(metric, codes, start):
            routes = graph.routes(start[rows], end[rows]) - start[rows, None]
            search.enter(stage, Curves.through(rows, routes), WARM)
        search.refine(stage, finest)
    length = search.length.nan_to_num(nan=torch.nan, posinf=torch.nan)
    flags = search.converged, search.settled
    return Geodesics(start, end, length, search.log, search.error, *flags, search.curves())


def _stage(
    metric: Metric,
    start: Tensor,
    end: Tensor,
    rows: Tensor,
    tolerance: float,
    order: int | None,
    finest: int,
) -> Stage:
    """Check a user's callable along some chords of `rows`, and choose the steps that suit it."""
    rows = rows[:: -(-len(rows) // EXAMINED)]
    times = torch.linspace(0, 1, 2 * EXAMINED // len(rows) + 1).to(start)[:, None]
    metric.at(rows).examine(start[rows, None].lerp(end[rows, None], times))
    d, width = start.shape[1], metric.at(rows[:1]).width(start[rows[:1]])
    pulled = isinstance(metric, PullbackMetric)
    if order is None:
        dear = pulled and (d >= MANY_DIMENSIONS or d * width > LARGE_JACOBIAN)
        order = 1 if tolerance > LOOSE or (dear and tolerance >= TOLERANCE) else 2
    if order == 1 or (pulled and metric.kinked):
        return FirstOrderStage(metric, start, end, tolerance, width, finest)
    return NewtonStage(metric, start, tolerance, width)


def _warm_starts(initial: Geodesics | Tensor, start: Tensor) -> list[tuple[Curves, int]]:
    """Starting curves, each with the mesh to begin on."""
    if isinstance(initial, Geodesics):
        if initial.start.shape == start.shape:
            return [(curves, max(2, curves.size // 2)) for curves in initial.curves]
    elif initial.ndim == 3 and initial.shape[::2] == start.shape and initial.shape[1] >= 2:
        pairs = torch.arange(len(start), device=start.device)
        return [(Curves.through(pairs, (initial - initial[:, :1]).to(start)), WARM)]
    raise ValueError(
        f"`initial` must be Geodesics or polylines (B, points, d), with (B, d) = {tuple(start.shape)}"
    )

"""How a LAND mixture gets its Logs. Without a warm start, each depends only on its two ends."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from workflow_lib.geometry._geodesic import Geodesics
from workflow_lib.geometry._graph import LatentGraph, as_graph
from workflow_lib.geometry._metrics import Metric

Solver = Callable[..., Geodesics]
ROUTED = 3  # up to this d a route through the points is a cheaper start than a line


def bind(solver: Solver, metric: Metric, points: Tensor, options: dict[str, Any]) -> Solver:
    """`solver` as a function of (start, end, initial=None).

    A curve starts from a route through `points` (App. E.1), and from the line if that fails.
    With `codes` among the `options`, both starts always compete.
    """
    codes = as_graph(metric, options.pop("codes", None), points)
    graph = LatentGraph(metric, points) if codes is None and points.shape[1] <= ROUTED else None

    def solve(start: Tensor, end: Tensor, initial: Geodesics | None = None) -> Geodesics:
        if initial is not None:
            # A warm start never coarsens its mesh, which would grow finer round after round.
            curves = [part.remeshed(max(4, part.elements // 2)) for part in initial.curves]
            return solver(metric, start, end, initial=replace(initial, curves=curves), **options)
        if graph is None:
            return solver(metric, start, end, initial=None, codes=codes, **options)
        paths = solver(metric, start, end, initial=graph.routes(start, end), **options)
        if not len(rows := (~paths.settled).nonzero()[:, 0]):
            return paths
        again = solver(metric, start[rows], end[rows], initial=None, **options)
        shorter = again.length < paths.length[rows].nan_to_num(torch.inf)
        return _patched(paths, rows[shorter], select(again, shorter))

    return solve


def solve_from(solver: Solver, means: Tensor, ends: Tensor) -> Geodesics:
    """From each of `means` (K, d) to its `ends` (K, m, d), as one batch in that order."""
    return solver(means.repeat_interleave(ends.shape[1], 0), ends.flatten(0, 1))


def require_reached(logs: Tensor) -> None:
    if lost := int((~logs.isfinite().all(2)).all(0).sum()):
        raise ValueError(
            f"no curve of finite length joins {lost} of the points to any component's mean; the "
            "metric must be finite and positive definite around them"
        )


def select(paths: Geodesics, kept: Tensor) -> Geodesics:
    """The pairs where the mask `kept` is true."""
    *columns, curves = vars(paths).values()
    rows, parts = kept.cumsum(0) - 1, (part[kept[part.pair]] for part in curves)
    curves = [replace(part, pair=rows[part.pair]) for part in parts if len(part)]
    start, end, length, log, error, converged, settled = (column[kept] for column in columns)
    return Geodesics(start, end, length, log, error, converged, settled, curves)


def _patched(paths: Geodesics, rows: Tensor, others: Geodesics) -> Geodesics:
    """`paths`, with `others` in place of its `rows`."""
    curves = [part[~torch.isin(part.pair, rows)] for part in paths.curves]
    curves += [replace(part, pair=rows[part.pair]) for part in others.curves]
    columns = {
        name: getattr(paths, name).index_put((rows,), getattr(others, name))
        for name in ("length", "log", "error", "converged", "settled")
    }
    return replace(paths, curves=list(filter(len, curves)), **columns)

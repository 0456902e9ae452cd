"""This project's geodesic solver and the metric paper's, under the same clock.

The clock is the process's CPU time. Each solver runs once on a single pair first, so that one-time
set-up is not timed; nor is sampling the curves afterwards.
"""

from functools import partial
from typing import Any

import numpy as np
import torch
from scipy.integrate import solve_bvp
from scipy.interpolate import CubicSpline
from torch import Tensor

from workflow_lib import geometry
from workflow_lib.evaluation.curves import TIMES, Solution
from workflow_lib.evaluation.timing import timed
from workflow_lib.runtime import progress

# The authors' settings: the first mesh, the largest, and the graph for a second start.
MESH, MAX_NODES, GRAPH_NODES, GRAPH_NEIGHBOURS = 30, 1000, 100, 5


def solve_batched(metric: geometry.Metric, start: Tensor, end: Tensor, **options: Any) -> Solution:
    """`geometry.geodesic`, on all pairs at once."""
    geometry.geodesic(metric, start[:1], end[:1], max_elements=8, **options)
    paths, seconds = timed(lambda: geometry.geodesic(metric, start, end, **options))
    points = paths.points(torch.from_numpy(TIMES))
    return Solution.of_batch(points, paths.log, paths.converged, seconds, paths.settled)


def collocate(metric: geometry.Metric, curve: CubicSpline, tolerance: float) -> Any:
    """SciPy's solution of the geodesic equation, started from `curve`."""
    start, end = curve([0.0, 1.0])
    d = len(start)

    def system(_: np.ndarray, state: np.ndarray) -> np.ndarray:
        columns = torch.from_numpy(np.ascontiguousarray(state.T))
        acceleration = metric.acceleration(columns[:, :d], columns[:, d:])
        return np.concatenate([state[d:], acceleration.numpy().T])

    def boundary(first: np.ndarray, last: np.ndarray) -> np.ndarray:
        return np.concatenate([first[:d] - start, last[:d] - end])

    mesh = np.linspace(0, 1, MESH)
    guess = np.concatenate([curve(mesh), curve(mesh, 1)], 1).T
    with np.errstate(all="ignore"):  # a diverging solve overflows, and reports its failure
        return solve_bvp(system, boundary, mesh, guess, tol=tolerance, max_nodes=MAX_NODES)


def spline_through(points: Tensor) -> CubicSpline:
    return CubicSpline(np.linspace(0, 1, len(points)), points.numpy())


def solve_scipy(
    metric: geometry.Metric, start: Tensor, end: Tensor, tolerance: float, codes: Tensor | None
) -> Solution:
    """SciPy's BVP solver from the straight line, then from a graph curve (App. E.1 and E.4).

    The ODE is evaluated on the whole mesh at once, in closed form where the metric has one. If
    both starts fail, the graph curve is the answer. Without `codes` there is no second start.
    """
    graph = (
        None
        if codes is None
        else geometry.LatentGraph(metric, codes, GRAPH_NODES, GRAPH_NEIGHBOURS)
    )
    metric.acceleration(start[:1], end[:1])

    def solve(a: Tensor, b: Tensor) -> tuple[CubicSpline, Any, bool]:
        result = collocate(metric, curve := spline_through(torch.stack([a, b])), tolerance)
        if (restarted := not result.success) and graph is not None:
            curve = spline_through(graph.routes(a[None], b[None])[0])
            result = collocate(metric, curve, tolerance)
        return curve, result, restarted

    answers = []
    for a, b in progress(list(zip(start, end, strict=True)), "SciPy geodesics"):
        (curve, result, restarted), seconds = timed(partial(solve, a, b))
        if result.success:
            points, log = result.sol(TIMES)[: len(a)].T, result.y[len(a) :, 0]
        else:
            points, log = curve(TIMES), np.full(len(a), np.nan)
        answers.append((points, log, result.success, result.success, restarted, seconds))
    return Solution(*(np.array(column) for column in zip(*answers, strict=True)))

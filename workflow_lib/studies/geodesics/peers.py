"""Other libraries' geodesic solvers, on the same metrics and clock. They are an optional extra.

Both minimise a discrete energy. Each is given the metric's own segment lengths, the cheapest
and most accurate form of it that their interfaces allow.
"""

import os

import numpy as np
import torch
from torch import Tensor

from workflow_lib.evaluation.curves import TIMES, Solution
from workflow_lib.evaluation.timing import timed
from workflow_lib.geometry import Metric


def _energy(metric: Metric, polylines: Tensor) -> Tensor:
    return metric.segment_lengths(polylines).square().sum()


def solve_stochman(
    metric: Metric, start: Tensor, end: Tensor, nodes: int, grid: int, steps: int
) -> Solution:
    """Adam on a cubic spline, all pairs at once, in float32. It has one flag for the batch."""
    from stochman.curves import CubicSpline
    from stochman.geodesic import geodesic_minimizing_energy

    class Manifold:
        @staticmethod
        def curve_energy(polylines: Tensor) -> Tensor:
            return _energy(metric, polylines)

    geodesic_minimizing_energy(
        CubicSpline(start[:1], end[:1], nodes), Manifold, max_iter=1, eval_grid=grid
    )
    curve = CubicSpline(start, end, nodes)
    success, seconds = timed(
        lambda: geodesic_minimizing_energy(curve, Manifold, max_iter=steps, eval_grid=grid)
    )
    with torch.no_grad():
        points, log = curve(torch.tensor(TIMES).to(start)), curve.deriv(start.new_zeros(1))
    shape = (len(start), -1, start.shape[1])
    return Solution.of_batch(
        points.view(shape),
        log.reshape(shape)[:, 0],
        torch.full((len(start),), bool(success)),
        seconds,
    )


def solve_geomstats(metric: Metric, start: Tensor, end: Tensor, nodes: int) -> Solution:
    """L-BFGS on a polyline, pair by pair, in float64. It reports no failure."""
    os.environ["GEOMSTATS_BACKEND"] = "pytorch"
    vars(np).setdefault("trapz", np.trapezoid)  # geomstats 2.8 imports this former name
    default = torch.get_default_dtype()
    from geomstats.geometry.euclidean import Euclidean
    from geomstats.numerics.geodesic import PathStraightening

    torch.set_default_dtype(torch.float64)  # as its import does, but only for this call
    try:
        space = Euclidean(start.shape[1], equip=False)
        solver = PathStraightening(space, lambda path: (nodes - 1) * _energy(metric, path), nodes)
        solver.discrete_geodesic_bvp(start[0], start[0])
        paths, seconds = timed(lambda: solver.discrete_geodesic_bvp(end, start).detach())
    finally:
        torch.set_default_dtype(default)
    return Solution.of_polylines(paths, torch.ones(len(start), dtype=torch.bool), seconds)

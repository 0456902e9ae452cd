"""What a LAND fit would cost on the metric paper's solver.

SciPy solves one pair at a time, so a random sample of each round's pairs estimates that round.
It starts from the curves that this project's solver started from: a route through the graph, or
the previous solution.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from workflow_lib import geometry
from workflow_lib.evaluation.solvers import MESH, collocate, spline_through
from workflow_lib.evaluation.timing import clock

Round = tuple[geometry.Geodesics, Any, float]  # the solver's result, its start and its seconds


def recording(rounds: list[Round]) -> Callable[..., geometry.Geodesics]:
    """`geodesic`, which also adds each of its calls to `rounds`."""

    def solve(*arguments: Any, **options: Any) -> geometry.Geodesics:
        began = clock()
        paths = geometry.geodesic(*arguments, **options)
        rounds.append((paths, options["initial"], clock() - began))
        return paths

    return solve


def time_on_scipy(
    ours: float,
    rounds: list[Round],
    exact: geometry.Metric,
    share: float,
    tolerance: float,
    seed: int,
) -> dict[str, float]:
    """SciPy gets `exact`, the fit's metric in float64, and `share` of each round's pairs."""
    theirs, rng, answers = ours, np.random.default_rng(seed), []
    for paths, initial, seconds in rounds:
        pairs, curves = len(paths.start), _starts(paths, initial).double()
        rows = rng.choice(pairs, int(np.ceil(share * pairs)), replace=False)
        rows = rows[(paths.length[rows] > 0).numpy()]
        began = clock()
        results = [
            collocate(exact, spline_through(curves[row].unique_consecutive(dim=0)), tolerance)
            for row in rows
        ]
        theirs += (clock() - began) * pairs / max(len(rows), 1) - seconds
        for log, result in zip(paths.log[rows].numpy(), results, strict=True):
            gap = np.linalg.norm(result.y[len(log) :, 0] - log) / np.linalg.norm(log)
            answers.append(float(gap) if result.success else np.nan)
    return {
        "rounds": len(rounds),
        "pairs": sum(len(paths.start) for paths, _, _ in rounds),
        "pairs timed on SciPy": len(answers),
        "seconds": ours,
        "SciPy seconds": theirs,
        "speed-up": theirs / ours,
        "failed": torch.cat([~paths.converged for paths, _, _ in rounds]).double().mean().item(),
        "SciPy failed": np.isnan(answers).mean(),
        "median gap of Logs": np.nanmedian(answers),
    }


def _starts(paths: geometry.Geodesics, initial: geometry.Geodesics | Tensor | None) -> Tensor:
    """Polylines (B, points, d) with the ends of `paths`."""
    if not isinstance(initial, geometry.Geodesics):
        return torch.stack([paths.start, paths.end], 1) if initial is None else initial
    times = torch.linspace(0, 1, MESH).to(paths.start)
    return initial.points(times) + (1 - times[:, None]) * (paths.start - initial.start)[:, None]

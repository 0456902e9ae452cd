"""Geodesic solvers on one problem, in one process, measured by one scorer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from workflow_lib import geometry
from workflow_lib.evaluation.curves import Solution, choose_pairs, score
from workflow_lib.evaluation.peers import solve_geomstats, solve_stochman
from workflow_lib.evaluation.rows import Rows
from workflow_lib.evaluation.settings import OURS, Entry, PairSettings
from workflow_lib.evaluation.solvers import solve_batched, solve_scipy
from workflow_lib.models.latent_space import LatentSpace
from workflow_lib.runtime import progress

SOLVERS: dict[str, Callable[..., Solution]] = {
    OURS: solve_batched,
    "SciPy": partial(solve_scipy, codes=None),
    "stochman": solve_stochman,
    "geomstats": solve_geomstats,
}
PEERS = ("stochman", "geomstats")
DTYPES = {"float32": torch.float32, "float64": torch.float64}


@dataclass(frozen=True)
class Problem:
    """A metric in each precision, and pairs (n, d) in float64."""

    metric: dict[torch.dtype, geometry.Metric]
    start: Tensor
    end: Tensor


class HalfPlane(geometry.ConformalMetric):
    """The hyperbolic plane as a user would state it; only SciPy's ODE has a closed form."""

    def __init__(self) -> None:
        super().__init__(lambda z: z[..., 1] ** -2)

    def acceleration(self, points: Tensor, velocities: Tensor) -> Tensor:
        (u, v), y = velocities.numpy().T, points.numpy()[:, 1]
        return torch.from_numpy(np.stack([2 * u * v / y, (v * v - u * u) / y], 1))


def pose(metrics: Path | None, name: str, pairs: PairSettings, seed: int) -> Problem:
    """A learned metric by name or, without `metrics`, the hyperbolic plane."""
    if metrics is None:
        ends = np.random.default_rng(seed).uniform([-2, 0.5], [2, 2], (2, pairs.count or 1, 2))
        return Problem(dict.fromkeys(DTYPES.values(), HalfPlane()), *torch.from_numpy(ends))
    spaces = {dtype: LatentSpace.load(metrics, dtype) for dtype in DTYPES.values()}
    space = spaces[torch.float64]
    chosen = {dtype: s.metrics[name] for dtype, s in spaces.items()}
    return Problem(chosen, *choose_pairs(space.codes, space.labels, pairs, seed))


def race(problem: Problem, entries: Sequence[Entry], rows: Rows) -> None:
    """Run each entry, then add the rows of all. A peer that is not installed is a `not run` row."""
    solutions = {}
    for index, entry in enumerate(progress(entries, "solvers")):
        dtype = DTYPES[entry.dtype]
        metric = problem.metric[dtype]
        if entry.as_callable and isinstance(metric, geometry.ConformalMetric):
            metric = geometry.ConformalMetric(metric.factor)
        start, end = (points[: entry.limit].to(dtype) for points in (problem.start, problem.end))
        try:
            solutions[str(index)] = SOLVERS[entry.solver](metric, start, end, **entry.options)
        except ModuleNotFoundError as error:
            if error.name not in PEERS:
                raise
            rows.fail(
                entry.solver,
                "not installed (`make peers`)",
                setting=entry.setting,
                default=entry.default,
            )
    metric = problem.metric[torch.float64]
    for index_text, measures in score(metric, solutions).items():
        entry, solution = entries[int(index_text)], solutions[index_text]
        measures["median miss"] = _median_miss(metric, problem, solution)
        rows.add(entry.solver, measures, setting=entry.setting, default=entry.default)


def _median_miss(
    metric: geometry.Metric, problem: Problem, solution: Solution, most: int = 20
) -> float:
    """The median of ‖Exp(Log) − end‖ / ‖end − start‖ on the first pairs; a missing Log is infinite."""
    log = torch.from_numpy(solution.log[:most]).double()
    start, end = problem.start[: len(log)], problem.end[: len(log)]
    miss = (geometry.exp(metric, start, log) - end).norm(dim=1) / (end - start).norm(dim=1)
    return miss.nan_to_num(torch.inf, torch.inf).median().item()

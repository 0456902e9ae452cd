"""Geodesic solvers on one problem, in one process, measured by one scorer."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from workflow_lib import geometry
from workflow_lib.evaluation.curves import (
    Solution,
    choose_pairs,
    measure_lengths,
    score_lengths,
    shortest_of,
)
from workflow_lib.evaluation.rows import Rows
from workflow_lib.evaluation.settings import OURS, Entry, PairSettings
from workflow_lib.evaluation.solvers import solve_batched, solve_scipy
from workflow_lib.methods import MethodError, load_method, own_code
from workflow_lib.models.latent_space import LatentSpace
from workflow_lib.runtime import progress
from workflow_lib.studies.geodesics.own_solvers import solve_own
from workflow_lib.studies.geodesics.peers import solve_geomstats, solve_stochman
from workflow_lib.studies.shared.own_metric import load_metric, seed_everything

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
    own: Path | None = None  # the metric's file, if it is the user's

    def guard(self) -> AbstractContextManager[None]:
        """A crash under a user's metric is that method's failure."""
        return own_code(self.own) if self.own else nullcontext()


class HalfPlane(geometry.ConformalMetric):
    """The hyperbolic plane as a user would state it; only SciPy's ODE has a closed form."""

    def __init__(self) -> None:
        super().__init__(lambda z: z[..., 1] ** -2)

    def acceleration(self, points: Tensor, velocities: Tensor) -> Tensor:
        (u, v), y = velocities.numpy().T, points.numpy()[:, 1]
        return torch.from_numpy(np.stack([2 * u * v / y, (v * v - u * u) / y], 1))


def pose(
    metrics: Path | None, name: str, pairs: PairSettings, seed: int, own: Path | None = None
) -> Problem:
    """A learned metric by name, the user's `own` or, without `metrics`, the hyperbolic plane."""
    if metrics is None:
        ends = np.random.default_rng(seed).uniform([-2, 0.5], [2, 2], (2, pairs.count or 1, 2))
        return Problem(dict.fromkeys(DTYPES.values(), HalfPlane()), *torch.from_numpy(ends))
    spaces = {dtype: LatentSpace.load(metrics, dtype) for dtype in DTYPES.values()}
    space = spaces[torch.float64]
    start, end = choose_pairs(space.codes, space.labels, pairs, seed)
    chosen = {
        dtype: load_metric(own, s, seed) if own else s.metrics[name] for dtype, s in spaces.items()
    }
    return Problem(chosen, start, end, own)


def _solve(problem: Problem, entry: Entry, own: Path | None, seed: int) -> Solution:
    dtype = DTYPES[entry.dtype]
    metric = problem.metric[dtype]
    if entry.as_callable and isinstance(metric, geometry.ConformalMetric):
        metric = geometry.ConformalMetric(metric.factor)
    start, end = (points[: entry.limit].to(dtype) for points in (problem.start, problem.end))
    if own:
        with own_code(own):
            seed_everything(seed)
            return solve_own(load_method(own, "solver"), metric, start, end)
    if entry.solver in PEERS and not find_spec(entry.solver):
        raise MethodError("not installed (`make peers`)")
    with problem.guard():
        return SOLVERS[entry.solver](metric, start, end, **entry.options)


def race(
    problem: Problem,
    entries: Sequence[Entry],
    rows: Rows,
    own: Path | None = None,
    known: Sequence[np.ndarray] = (),
    seed: int = 0,
) -> np.ndarray:
    """Run each entry and add the rows of all; return each pair's shortest length.

    With `own`, the entry is that file's solver. `known` holds lengths from an earlier race.
    """
    solutions = {}
    for index, entry in enumerate(progress(entries, "solvers")):
        try:
            solutions[str(index)] = _solve(problem, entry, own, seed)
        except MethodError as error:
            rows.fail(entry.solver, str(error), setting=entry.setting, default=entry.default)
    metric = problem.metric[torch.float64]
    with problem.guard():
        lengths = {key: measure_lengths(metric, s.points) for key, s in solutions.items()}
        misses = {key: _median_miss(metric, problem, s) for key, s in solutions.items()}
    shortest = shortest_of([*known, *lengths.values()])
    for key, measures in score_lengths(solutions, lengths, shortest).items():
        entry = entries[int(key)]
        measures["median miss"] = misses[key]
        rows.add(entry.solver, measures, setting=entry.setting, default=entry.default)
    return shortest


def _median_miss(
    metric: geometry.Metric, problem: Problem, solution: Solution, most: int = 20
) -> float:
    """The median of ‖Exp(Log) − end‖ / ‖end − start‖ on the first pairs; a missing Log is infinite."""
    log = torch.from_numpy(solution.log[:most]).double()
    start, end = problem.start[: len(log)], problem.end[: len(log)]
    miss = (geometry.exp(metric, start, log) - end).norm(dim=1) / (end - start).norm(dim=1)
    return miss.nan_to_num(torch.inf, torch.inf).median().item()

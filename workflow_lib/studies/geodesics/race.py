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
from workflow_lib.models.storage import load_codes, load_model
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
STRIDE = 4  # curves are measured at every fourth of their 2,049 points


@dataclass(frozen=True)
class Problem:
    """A metric in each precision that it has, and pairs (n, d) in the finest, which scores."""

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
    metrics: Path | None,
    name: str,
    pairs: PairSettings,
    seed: int,
    own: Path | None = None,
    decoder: bool = False,
) -> Problem:
    """A learned metric by name, the user's `own` or, without `metrics`, the hyperbolic plane.

    With `decoder`, it is the plain pull-back of the model in the folder `metrics`.
    """
    if metrics is None:
        ends = np.random.default_rng(seed).uniform([-2, 0.5], [2, 2], (2, pairs.count or 1, 2))
        return Problem(dict.fromkeys(DTYPES.values(), HalfPlane()), *torch.from_numpy(ends))
    if decoder:
        plain = geometry.PullbackMetric(load_model(metrics).decode)
        return Problem({torch.float32: plain}, *choose_pairs(*load_codes(metrics), pairs, seed))
    spaces = {dtype: LatentSpace.load(metrics, dtype) for dtype in DTYPES.values()}
    space = spaces[torch.float64]
    start, end = choose_pairs(space.codes, space.labels, pairs, seed)
    chosen = {
        dtype: load_metric(own, s, seed) if own else s.metrics[name] for dtype, s in spaces.items()
    }
    return Problem(chosen, start, end, own)


def _solve(problem: Problem, entry: Entry, own: Path | None, seed: int) -> Solution:
    dtype = min(DTYPES[entry.dtype], problem.start.dtype, key=lambda kind: kind.itemsize)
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
        with rows.attempt(entry.solver, setting=entry.setting, default=entry.default):
            solutions[str(index)] = _solve(problem, entry, own, seed)
    dtype = problem.start.dtype
    metric = problem.metric[dtype]
    with problem.guard():
        lengths = {
            k: measure_lengths(metric, s.points[:, ::STRIDE], dtype) for k, s in solutions.items()
        }
        misses = {} if metric.kinked else _median_misses(metric, problem, solutions)
    shortest = shortest_of([*known, *lengths.values()])
    for key, measures in score_lengths(solutions, lengths, shortest).items():
        entry = entries[int(key)]
        measures |= {"median miss": misses[key]} if key in misses else {}
        rows.add(entry.solver, measures, setting=entry.setting, default=entry.default)
    return shortest


def _median_misses(
    metric: geometry.Metric, problem: Problem, solutions: dict[str, Solution], most: int = 15
) -> dict[str, float]:
    """The median of ‖Exp(Log) − end‖ / ‖end − start‖ on the first pairs; a missing Log is infinite."""
    if not (logs := [torch.from_numpy(found.log[:most]).double() for found in solutions.values()]):
        return {}
    rows = torch.cat([torch.arange(len(log)) for log in logs])
    start, end = problem.start[rows], problem.end[rows]
    miss = (geometry.exp(metric, start, torch.cat(logs)) - end).norm(dim=1) / (end - start).norm(
        dim=1
    )
    parts = miss.nan_to_num(torch.inf, torch.inf).split([len(log) for log in logs])
    return {key: part.median().item() for key, part in zip(solutions, parts, strict=True)}

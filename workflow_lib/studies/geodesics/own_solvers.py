"""A user's geodesic solver under the same clock as the others."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from workflow_lib.evaluation.curves import Solution
from workflow_lib.evaluation.timing import timed
from workflow_lib.geometry import Metric


def solve_own(solver: Callable[..., Any], metric: Metric, start: Tensor, end: Tensor) -> Solution:
    """`solver(metric, start, end)` returns polylines (pairs, nodes, d) at equal steps in time.

    Or it returns them as "points" in a dict, with its own "log" and "converged".
    """
    solver(metric, start[:1].clone(), end[:1].clone())
    ends = start.clone(), end.clone()
    answer, seconds = timed(lambda: solver(metric, *ends))
    answer = answer if isinstance(answer, dict) else {"points": answer}
    if unknown := set(answer) - {"points", "log", "converged"}:
        raise ValueError(f"the solver returned unknown keys: {sorted(unknown)}")
    parts = {key: torch.as_tensor(value).detach().cpu() for key, value in answer.items()}
    points, (pairs, d) = parts["points"].to(start), start.shape
    if points.ndim != 3 or points.shape[::2] != (pairs, d) or points.shape[1] < 2:
        raise ValueError(f"curves must have shape ({pairs}, nodes, {d}), not {tuple(points.shape)}")
    finite = points.isfinite().all((1, 2))
    if not finite.any():
        raise FloatingPointError("every curve diverged")
    # A curve that stops short of its ends would be the shortest of all.
    gap = (points[:, 0] - start).norm(dim=1) + (points[:, -1] - end).norm(dim=1)
    joined = finite & (gap <= 1e-4 * (end - start).norm(dim=1))
    if not joined.any():
        raise ValueError("no curve runs from its `start` to its `end`")
    points = points.where(joined[:, None, None], torch.nan)
    log = parts["log"].to(start).reshape(pairs, d) if "log" in parts else None
    converged = joined & parts.get("converged", joined).bool().expand(pairs)
    return Solution.of_polylines(points, converged, seconds, log)

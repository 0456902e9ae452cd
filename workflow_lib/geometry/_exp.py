"""The exponential map."""

import torch
from torch import Tensor

from workflow_lib.geometry._batches import as_batches, chunked, norm, plain
from workflow_lib.geometry._metrics import Metric

FIRST_STEP, SMALLEST_STEP, MAX_STEPS = 0.25, 1e-10, 2000


@plain()
def exp(
    metric: Metric, point: Tensor, velocity: Tensor, *, tolerance: float | None = None
) -> Tensor:
    """Where geodesics from `point` with initial `velocity`, both (B, d), are at time 1.

    Dormand and Prince's method of order 8, with a step size for each row. `tolerance` bounds a
    step's error relative to the current velocity: by default 1e-8 in float64 and 1e-5 in
    float32. A row is NaN if its geodesic cannot be followed that far, as when it leaves the
    metric's domain.
    """
    point, velocity = as_batches(point=point, velocity=velocity)
    if tolerance is None:
        tolerance = 1e-8 if point.dtype == torch.float64 else 1e-5
    if not 0 < tolerance < 1:
        raise ValueError(f"`tolerance` must lie between 0 and 1, not {tolerance}")
    end = torch.full_like(point, torch.nan)
    rows = (point + velocity).isfinite().all(1)
    if rows.any():
        cost = metric.width(point[rows][:1]) * point.shape[1] // 4
        (end[rows],) = chunked(
            lambda z, v: [_follow(metric, z, v, tolerance)], cost, point[rows], velocity[rows]
        )
    return end


def _follow(metric: Metric, origin: Tensor, velocity: Tensor, tolerance: float) -> Tensor:
    from scipy.integrate import DOP853

    a, b, fifth, third = (origin.new_tensor(t) for t in (DOP853.A, DOP853.B, DOP853.E5, DOP853.E3))
    d, stages = origin.shape[1], len(b)
    state = torch.cat([torch.zeros_like(origin), velocity], 1)  # offset from the origin, velocity
    left = (norm(velocity) > 0).to(origin)  # time still to go
    size = torch.full_like(left, FIRST_STEP)
    for _ in range(MAX_STEPS):
        rows = ((left > 0) & (size > SMALLEST_STEP)).nonzero()[:, 0]
        if not len(rows):
            break
        y, base, h = state[rows], origin[rows], torch.minimum(size, left)[rows]
        slopes = y.new_zeros(stages, y.numel())
        for stage in range(stages):
            trial = (y + h[:, None] * (a[stage] @ slopes).view_as(y)).nan_to_num_(0, 0, 0)
            acceleration = metric.acceleration(base + trial[:, :d], trial[:, d:])
            slopes[stage] = torch.cat([trial[:, d:], acceleration], 1).flatten()
        scale = tolerance * norm(y[:, d:])[:, None]
        high, low = (norm((e[:stages] @ slopes).view_as(y) / scale) for e in (fifth, third))
        error = (h * high * high / (high.hypot(0.1 * low) + 1e-30)).nan_to_num(torch.inf, torch.inf)
        good = error <= 1
        state[rows] = torch.where(good[:, None], y + h[:, None] * (b @ slopes).view_as(y), y)
        left[rows] -= h * good
        size[rows] = h * (0.9 * error ** (-1 / 8)).clamp(0.2, 5)
    return torch.where(left[:, None] > 0, torch.nan, origin + state[:, :d])

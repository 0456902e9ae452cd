"""The exponential map."""

import torch
from torch import Tensor

from workflow_lib.geometry._batches import as_batches, chunked, dot, norm, plain
from workflow_lib.geometry._metrics import Metric, PullbackMetric, solve

FIRST_STEP, SMALLEST_STEP, MAX_STEPS = 0.25, 1e-10, 2000
KINKED_STEPS = 128


@plain()
def exp(
    metric: Metric,
    point: Tensor,
    velocity: Tensor,
    *,
    tolerance: float | None = None,
    covariates: Tensor | None = None,
) -> Tensor:
    """Where geodesics from `point` with initial `velocity`, both (B, d), are at time 1.

    Dormand and Prince's method of order 8, with a step size for each row. `tolerance` bounds a
    step's error relative to the current velocity: by default 1e-8 in float64 and 1e-5 in
    float32. A row is NaN if its geodesic cannot be followed that far, as when it leaves the
    metric's domain. A decoder with kinks, such as a ReLU's, takes 128 equal steps instead.
    """
    point, velocity = as_batches(point=point, velocity=velocity)
    if tolerance is None:
        tolerance = 1e-8 if point.dtype == torch.float64 else 1e-5
    if not 0 < tolerance < 1:
        raise ValueError(f"`tolerance` must lie between 0 and 1, not {tolerance}")
    end = torch.full_like(point, torch.nan)
    metric = metric.given(covariates, len(point))
    if len(rows := (point + velocity).isfinite().all(1).nonzero()[:, 0]):
        cost = metric.at(rows[:1]).width(point[rows[:1]]) * point.shape[1] // 4

        def follow(at: Tensor) -> list[Tensor]:
            own = metric.at(at)
            if isinstance(own, PullbackMetric) and own.kinked:
                return [_shoot(own, point[at], velocity[at])]
            return [_follow(own, point[at], velocity[at], tolerance)]

        (end[rows],) = chunked(follow, cost, rows)
    return end


def _shoot(metric: PullbackMetric, point: Tensor, velocity: Tensor) -> Tensor:
    """A geodesic turns at each kink, which the equation cannot see. So take equal steps, and keep
    the bend of the decoded polyline at right angles to the tangent space."""
    step = velocity / KINKED_STEPS
    for index in range(KINKED_STEPS):
        image, jacobian, *_ = metric.jet(point)
        if index == 0:
            chord = (step[:, None] @ jacobian)[:, 0]
            size = norm(chord)[:, None]
        ahead = metric.embed(point + step) - image
        turn = solve(jacobian @ jacobian.mT, dot(jacobian, (chord - ahead)[:, None]))
        turn = turn if index else turn / 2
        step, chord = step + turn, ahead + (turn[:, None] @ jacobian)[:, 0]
        stretch = torch.where(size > 0, size / norm(chord)[:, None], 0)
        step, chord = stretch * step, stretch * chord
        point = point + step
    return point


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
            acceleration = metric.at(rows).acceleration(base + trial[:, :d], trial[:, d:])
            slopes[stage] = torch.cat([trial[:, d:], acceleration], 1).flatten()
        scale = tolerance * norm(y[:, d:])[:, None]
        high, low = (norm((e[:stages] @ slopes).view_as(y) / scale) for e in (fifth, third))
        error = (h * high * high / (high.hypot(0.1 * low) + 1e-30)).nan_to_num(torch.inf, torch.inf)
        good = error <= 1
        state[rows] = torch.where(good[:, None], y + h[:, None] * (b @ slopes).view_as(y), y)
        left[rows] -= h * good
        size[rows] = h * (0.9 * error ** (-1 / 8)).clamp(0.2, 5)
    return torch.where(left[:, None] > 0, torch.nan, origin + state[:, :d])

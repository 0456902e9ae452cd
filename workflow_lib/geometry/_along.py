"""What a geodesic carries: the gradient of its length, and parallel vectors."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from workflow_lib.geometry._batches import as_batches, chunked, plain
from workflow_lib.geometry._curves import DEGREE
from workflow_lib.geometry._geodesic import Geodesics, geodesic
from workflow_lib.geometry._metrics import Metric

WIDTH = 32  # numbers in memory for a coordinate of a point, at the least
SEGMENTS = 16  # for each of the solver's elements


def _by_mesh(paths: Geodesics) -> Iterator[tuple[Tensor, Tensor]]:
    """For each size of mesh, its pairs (n,) and their polylines (n, points, d) from zero.

    A first-order curve is no more accurate than its own polyline, and its decoder is often large.
    """
    for curves in paths.curves:
        segments = curves.elements * (SEGMENTS if curves.element.degree == DEGREE else 1)
        yield curves.pair, curves.points(torch.linspace(0, 1, segments + 1).to(paths.log))


def distance(metric: Metric, start: Tensor, end: Tensor, **options: Any) -> Tensor:
    """Geodesic distances (B,), with gradients in the end points and in the metric's parameters.

    A shortest curve's length does not change, to first order, when its inner points move. So the
    gradient is that of the solved curve's length, and the solver is not differentiated (the
    envelope theorem). Second derivatives are not valid. `options` go to `geodesic`.
    """
    paths = geodesic(metric, start, end, **options)
    if not torch.is_grad_enabled():
        return paths.length
    metric = metric.given(options.get("covariates"), len(paths.length))
    start, end = start.expand_as(paths.start), end.expand_as(paths.end)
    # Zeros whose gradient is one, so that the values stay the solver's.
    first, last = ((z - z.detach()).nan_to_num(0)[:, None] for z in (start, end))
    change = 0 * (first + last).sum((1, 2))
    with torch.autocast(start.device.type, enabled=False):
        for pair, offsets in _by_mesh(paths):
            pair, ramp = pair.clone(), torch.linspace(0, 1, offsets.shape[1]).to(offsets)[:, None]
            polyline = paths.start[pair, None] + offsets + first[pair].lerp(last[pair], ramp)
            lengths = metric.at(pair).segment_lengths(polyline).sum(1)
            change = change.index_add(0, pair, lengths - lengths.detach())
    return paths.length + change


@plain()
def transport(metric: Metric, start: Tensor, end: Tensor, vector: Tensor, **options: Any) -> Tensor:
    """`vector` (B, d) at `start`, carried to `end` by parallel transport along the geodesic.

    From point to point of the curve it takes the isometry nearest to the projection of one tangent
    space on the next. That keeps lengths and angles exactly, and also crosses a ReLU's kinks.
    A row is NaN if no geodesic settled, or M is singular on it. `options` go to `geodesic`.
    """
    start, end, vector = as_batches(start=start, end=end, vector=vector)
    paths = geodesic(metric, start, end, **options)
    metric = metric.given(options.get("covariates"), len(start))

    def carry(pair: Tensor, offsets: Tensor) -> list[Tensor]:
        matrices, overlaps = metric.at(pair).overlaps(start[pair, None] + offsets)
        roots, failures = torch.linalg.cholesky_ex(matrices.double())
        inverses = torch.linalg.inv_ex(roots).inverse  # Lᵀv is v in an orthonormal frame
        steps = (inverses[:, 1:] @ overlaps.double() @ inverses[:, :-1].mT).nan_to_num_(0, 0, 0)
        left, _, right = torch.linalg.svd(steps)
        carried = roots[:, 0].mT @ vector[pair, :, None].double()
        for rotation in (left @ right).unbind(1):
            carried = rotation @ carried
        carried = (inverses[:, -1].mT @ carried)[..., 0].to(vector)
        return [carried.where((failures == 0).all(1, keepdim=True), torch.nan)]

    carried = vector.clone()
    for pair, offsets in _by_mesh(paths):
        cost = offsets[0].numel() * max(WIDTH, 4 * start.shape[1])
        (carried[pair],) = chunked(carry, cost, pair, offsets)
    return carried.where(paths.settled[:, None], torch.nan)

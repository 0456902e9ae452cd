"""Damped Newton steps on the length of curves, on a fixed mesh.

Length, unlike energy, does not change when a curve is re-timed. So nodes move only across the
curve: they stay evenly spread, cannot slide off a ridge of the metric to hide it from the
quadrature, and no step is spent on finding the speed.
"""

from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from workflow_lib.geometry._banded import Step, newton_step
from workflow_lib.geometry._batches import chunked, norm
from workflow_lib.geometry._curves import Curves
from workflow_lib.geometry._derivatives import outer
from workflow_lib.geometry._elements import Element
from workflow_lib.geometry._metrics import Metric

REACH = 0.25  # the longest move of a node, as a share of the curve's Euclidean length
BACKTRACK = 0.35  # what is left of a step that made the curve longer
STRAIN = 0.5  # a step that changes a velocity by more than this share is followed by a remesh
ANCHOR = 10.0  # stiffness against sliding along the curve, relative to that across it
DAMPING_START, DAMPING_FACTOR, DAMPING_TRIES = 0.3, 4.0, 10


class Descent(NamedTuple):
    """Shortened curves; every field has one row a curve."""

    curves: Curves
    length: Tensor  # infinite where the metric is not finite along the first curve
    momentum: Tensor  # (n, d), minus the derivative of length in the start point
    settled: Tensor  # a strict local minimum on this mesh, to the accuracy asked for
    convex: Tensor  # every Hessian on the way was positive definite


def _propose(
    metric: Metric,
    element: Element,
    origin: Tensor,
    nodes: Tensor,
    ceiling: Tensor,
    damping: Tensor,
) -> list[Tensor]:
    """Measure curves and, for those no longer than `ceiling`, find the next step.

    The Hessian gets `damping` times the stiffness of a taut string, raised until it is definite.
    """
    speed, slopes, hessian = metric.expand(origin, nodes, element)
    count, elements, q, d = hessian.shape[:4]
    length = (speed @ element.weights).sum(1)
    gradient = element.weights @ slopes
    accepted = (length <= ceiling) & (length + gradient.sum((1, 2))).isfinite()

    velocity = element.derivative @ element.split(nodes)
    string = ((speed / velocity.square().sum(-1)) @ element.stiffness).view(count, elements, q, q)
    tangent = element.join(velocity)
    tangent = element.split(tangent / norm(tangent)[..., None])
    anchor = tangent * (ANCHOR * string.diagonal(dim1=2, dim2=3))[..., None]
    hessian = hessian.contiguous()
    hessian.diagonal(dim1=2, dim2=4).add_(outer(anchor, tangent).movedim(2, -1))

    def solve(rows: Tensor | slice) -> Step:
        matrix = hessian[rows]
        if damping.any():
            extra = string[rows] * damping[rows, None, None, None]
            matrix = matrix.clone()
            matrix.diagonal(dim1=3, dim2=5).add_(extra[..., None])
        return newton_step(gradient[rows], matrix.view(-1, elements, q * d, q * d), d)

    step, damping = solve(slice(None)), damping.clone()
    convex = step.definite | ~accepted
    for _ in range(DAMPING_TRIES):
        rows = (accepted & ~step.definite).nonzero()[:, 0]
        if not len(rows):
            break
        damping[rows] = damping[rows] * DAMPING_FACTOR + DAMPING_START
        for field, retried in zip(step, solve(rows), strict=True):
            field[rows] = retried
    move = torch.where(step.definite[:, None, None], step.displacement, 0).nan_to_num_(0, 0, 0)
    change = (slopes * element.split(move).flatten(2)[:, :, None]).sum(-1)
    gain = torch.where(step.definite, step.gain, torch.inf)
    strain = norm(element.derivative @ element.split(move)) / norm(velocity)
    return [accepted, strain.amax((1, 2)), length, speed, change, move, gain, -step.start_gradient, damping, convex]


def descend(
    metric: Metric, origin: Tensor, curves: Curves, accuracy: float, steps: int, width: int
) -> Descent:
    """Shorten curves from `origin` (n, 1, d) until a step gains under `accuracy` × their length.

    That last step is applied, unmeasured, to the curve, its length and its momentum, so their
    errors are of higher order. `width` is the metric's memory need a point and a dimension.
    """
    count, size, d = curves.nodes.shape
    nodes, speed = curves.nodes.clone(), curves.speed.clone()
    move, momentum = torch.zeros_like(nodes), nodes.new_full((count, d), torch.nan)
    length, damping = nodes.new_full((count,), torch.inf), nodes.new_zeros(count)
    settled = torch.zeros(count, dtype=torch.bool, device=nodes.device)
    convex, strain = ~settled, torch.zeros_like(length)
    reach = REACH * norm(nodes.diff(dim=1)).sum(1)
    rounding = 1 + 16 * torch.finfo(nodes.dtype).eps
    propose = partial(_propose, metric, curves.element)
    cost = size * d * max(width, 6 * d)
    active = torch.arange(count, device=nodes.device)
    for _ in range(steps):
        if not len(active):
            break
        trial = nodes[active] + move[active]
        strained = strain[active] > STRAIN
        if strained.any():
            rows = active[strained]
            trial[strained] = Curves(rows, trial[strained], speed[rows], curves.element).remeshed(curves.elements).nodes
        accepted, *proposal = chunked(
            propose, cost, origin[active], trial, length[active] * rounding, damping[active]
        )
        rows = active
        if not accepted.all():
            rows, worse, trial = active[accepted], active[~accepted], trial[accepted]
            proposal = [field[accepted] for field in proposal]
            move[worse] *= BACKTRACK
            strain[worse] *= BACKTRACK
            damping[worse] = damping[worse] * DAMPING_FACTOR + DAMPING_START
        strained, new_length, new_speed, change, step, gain, momentum[rows], used, plain = proposal
        shrink = (reach[rows] / norm(step).amax(1)).clamp_(max=1)
        strain[rows] = strained * shrink
        done = (gain < accuracy * new_length) & (used == 0) & (shrink == 1)
        nodes[rows] = trial + step * done[:, None, None]
        speed[rows] = torch.where(done[:, None, None], new_speed + change, new_speed)
        length[rows] = torch.where(done, new_length - gain, new_length)
        move[rows] = step * shrink[:, None, None]
        # Damping fades; it goes at once when it is all that keeps a curve from settling.
        fading = (used > DAMPING_START / DAMPING_FACTOR) & (gain > accuracy * new_length)
        damping[rows] = used / DAMPING_FACTOR * fading
        settled[rows] = done
        convex[rows] &= plain
        active = active[~settled[active] & length[active].isfinite()]
    return Descent(
        Curves(curves.pair, nodes, speed, curves.element), length, momentum, settled, convex
    )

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
from workflow_lib.geometry._batches import chunked, dot, norm
from workflow_lib.geometry._curves import Curves
from workflow_lib.geometry._derivatives import outer
from workflow_lib.geometry._elements import Element
from workflow_lib.geometry._metrics import Metric

REACH = 0.25  # the longest move of a node, as a share of the curve's Euclidean length
BACKTRACK = 0.35  # what is left of a step that made the curve longer
STRAIN = 0.5  # a step that changes a velocity by more than this share is followed by a remesh
# A curve stops once a step gains less than a few times its quadrature error, up to a limit.
ROUGHNESS_FACTOR, ROUGH_ACCURACY = 4, 3e-3
LAST_STRAIN = 100  # bound on the last step's squared strain, in units of its allowed gain
RESOLVED = 10  # unless that error is within this many times the accuracy asked for
ANCHOR = 10.0  # stiffness against sliding along the curve, relative to that across it
DAMPING_START, DAMPING_FACTOR, DAMPING_TRIES = 0.3, 4.0, 10


class Descent(NamedTuple):
    """Shortened curves; every field has one row a curve."""

    curves: Curves
    length: Tensor  # infinite where the metric is not finite along the first curve
    momentum: Tensor  # (n, d), minus the derivative of length in the start point
    roughness: Tensor  # the estimated relative error of `length` on this mesh
    settled: Tensor  # a strict local minimum on this mesh, to the accuracy asked for
    convex: Tensor  # every Hessian on the way was positive definite


class _Proposal(NamedTuple):
    """A measured curve, and the next step from it; one row a curve."""

    accepted: Tensor  # no longer than its ceiling; the other fields mean nothing if not
    length: Tensor
    speed: Tensor
    roughness: Tensor
    move: Tensor
    curl: Tensor  # a share s of the step is s × `move` + s² × `curl`
    change: Tensor  # of the speed under `move`, to first order
    strain: Tensor  # the largest relative change of a velocity under `move`
    gain: Tensor
    momentum: Tensor
    damping: Tensor
    convex: Tensor


def _propose(
    metric: Metric,
    element: Element,
    rows: Tensor,
    origin: Tensor,
    nodes: Tensor,
    ceiling: Tensor,
    damping: Tensor,
) -> _Proposal:
    """Measure curves and, for those no longer than `ceiling`, find the next step.

    The Hessian gets `damping` times the stiffness of a taut string, raised until it is definite.
    """
    speed, slopes, hessian, excess, own_string, acceleration = metric.at(rows).expand(
        origin, nodes, element
    )
    count, elements, q, d = hessian.shape[:4]
    length = (speed @ element.weights).sum(1)
    gradient = element.weights @ slopes
    accepted = (length <= ceiling) & (length + gradient.sum((1, 2)) < torch.inf)

    velocity = element.derivative @ element.split(nodes)
    slackness = dot(velocity, velocity).reciprocal_()
    string = ((speed * slackness) @ element.stiffness).view(count, elements, q, q)
    # "Across" means orthogonal under M, so to M ċ: the slope of a speed in its own velocity.
    # A node gets one such direction, or a corner between two elements could not move at all.
    lever = (element.nodes - element.nodes[:, None])[..., None]
    along = (slopes.unflatten(-1, (q, d)) * lever).sum(-2)
    along = element.join(along / norm(along)[..., None])
    along = element.split(along / norm(along)[..., None])
    anchor = along * (ANCHOR * string.diagonal(dim1=2, dim2=3))[..., None]
    hessian = hessian.contiguous()
    hessian.diagonal(dim1=2, dim2=4).add_(outer(anchor, along).movedim(2, -1))

    def solve(rows: Tensor | slice, amount: Tensor) -> Step:
        """The step of `rows` with more damping; for a slice, `hessian` keeps that damping."""
        damped, amount = hessian[rows], amount.view(-1, 1, 1, 1)
        damped.diagonal(dim1=3, dim2=5).add_((string[rows] * amount)[..., None])
        if own_string is not None:
            damped.addcmul_(own_string[rows], amount[..., None, None])
        return newton_step(gradient[rows], damped.view(-1, elements, q * d, q * d), d)

    step = solve(slice(None), damping)
    convex, used = step.definite | ~accepted, damping.clone()
    rows = (~convex).nonzero()[:, 0]
    for _ in range(DAMPING_TRIES):
        if not len(rows):
            break
        used[rows] = used[rows] * DAMPING_FACTOR + DAMPING_START
        retried = solve(rows, (used - damping)[rows])
        for field, values in zip(step, retried, strict=True):
            field[rows] = values
        rows = rows[~retried.definite]
    move = step.displacement.nan_to_num_(0, 0, 0)
    if len(rows):
        move[rows], step.gain[rows] = 0, torch.inf
    curl = torch.zeros_like(move)
    if acceleration is not None:
        curl = acceleration(move).nan_to_num_(0, 0, 0) / 2
        curl *= (norm(move) / norm(curl)).nan_to_num_(0, 0, 0).clamp_(max=1)[..., None]
    pieces = element.split(move)
    change = (slopes @ pieces.flatten(2)[..., None])[..., 0]
    turn = element.derivative @ pieces
    strain = (dot(turn, turn) * slackness).amax((1, 2)).sqrt()
    roughness = element.roughness(speed) + excess / length
    return _Proposal(
        accepted,
        length,
        speed,
        roughness,
        move,
        curl,
        change,
        strain,
        step.gain,
        -step.start_gradient,
        used,
        convex,
    )


@torch.inference_mode()  # less overhead an operation than `no_grad`
def descend(
    metric: Metric, origin: Tensor, curves: Curves, accuracy: float, steps: int, width: int
) -> Descent:
    """Shorten curves from `origin` (n, 1, d) until a step gains under `accuracy` × their length.

    That last step is applied, unmeasured, to the curve, its length and its momentum, so their
    errors are of higher order. A curve that its mesh resolves less well than `accuracy` stops
    sooner. `width` is the metric's memory need a point and a dimension.
    """
    count, size, d = curves.nodes.shape
    nodes, speed, element = curves.nodes.clone(), curves.speed.clone(), curves.element
    (move, curl), momentum = (
        nodes.new_zeros(2, count, size, d),
        nodes.new_full((count, d), torch.nan),
    )
    length = nodes.new_full((count,), torch.inf)
    damping, strain, roughness = nodes.new_zeros(3, count)
    settled = torch.zeros(count, dtype=torch.bool, device=nodes.device)
    convex = ~settled
    reach = REACH * norm(nodes.diff(dim=1)).sum(1)
    rounding = 1 + 16 * torch.finfo(nodes.dtype).eps
    propose, cost = partial(_propose, metric, element), size * d * max(width, 6 * d)
    active = torch.arange(count, device=nodes.device)
    for _ in range(steps):
        if not len(active):
            break
        trial = (nodes + move + curl)[active]
        if len(rows := (strain[active] > STRAIN).nonzero()[:, 0]):
            strained = Curves(rows, trial[rows], speed[active[rows]], element)
            trial[rows] = strained.remeshed(curves.elements).nodes
        found = _Proposal(
            *chunked(
                propose,
                cost,
                active,
                origin[active],
                trial,
                length[active] * rounding,
                damping[active],
            )
        )
        rows = active
        if not found.accepted.all():
            good, worse = found.accepted.nonzero()[:, 0], active[~found.accepted]
            rows, trial, found = (
                active[good],
                trial[good],
                _Proposal(*(field[good] for field in found)),
            )
            move[worse] *= BACKTRACK
            curl[worse] *= BACKTRACK**2
            strain[worse] *= BACKTRACK
            damping[worse] = damping[worse] * DAMPING_FACTOR + DAMPING_START
        shrink = (reach[rows] / norm(found.move).amax(1)).clamp_(max=1)
        sooner = (ROUGHNESS_FACTOR * found.roughness).clamp_(max=max(accuracy, ROUGH_ACCURACY))
        enough = torch.where(found.roughness > RESOLVED * accuracy, sooner, accuracy)
        small = found.gain < enough * found.length
        done = small & (found.damping == 0) & (shrink == 1)
        done &= found.strain.square() < LAST_STRAIN * enough
        last = done[:, None, None]
        nodes[rows], speed[rows] = (
            trial + (found.move + found.curl) * last,
            found.speed + found.change * last,
        )
        length[rows] = torch.where(done, found.length - found.gain, found.length)
        move[rows], strain[rows] = found.move * shrink[:, None, None], found.strain * shrink
        curl[rows] = found.curl * shrink[:, None, None] ** 2
        # Damping fades; it goes at once when it is all that keeps a curve from settling.
        fading = (found.damping > DAMPING_START / DAMPING_FACTOR) & ~small
        damping[rows] = found.damping / DAMPING_FACTOR * fading
        momentum[rows], roughness[rows], settled[rows] = found.momentum, found.roughness, done
        convex[rows] &= found.convex
        active = active[(~settled & (length < torch.inf))[active]]
    return Descent(
        Curves(curves.pair, nodes, speed, element), length, momentum, roughness, settled, convex
    )

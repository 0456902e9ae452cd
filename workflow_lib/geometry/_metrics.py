"""The metric interface, and the three ways to state a metric."""

import copy
import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial, wraps
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor

from workflow_lib.geometry._batches import chunked, dot, norm
from workflow_lib.geometry._derivatives import (
    Jet,
    Linear,
    autograd_jet,
    forward_jacobian,
    gradients,
    hessians,
    jacobians,
    outer,
    tracking,
)
from workflow_lib.geometry._elements import Element
from workflow_lib.geometry._guard import Guard, Role

INTRINSIC = 8  # elements from which a pull-back's steps follow geodesics
# The methods by which a subclass can state its metric.
STATEMENTS: dict[str, Role] = {"matrix": "matrix", "log_scale": "factor", "embed": "immersion"}


class Expansion(NamedTuple):
    """Each element's length to second order in its q nodes; leading axes (pairs, elements)."""

    speed: Tensor  # (..., q); the length is speed · quadrature weights
    slopes: Tensor  # (..., q, q d): derivatives of each speed in each node
    hessian: Tensor  # (..., q, d, q, d)
    excess: Tensor | float = 0.0  # (pairs,): how much longer the curve may be than is measured
    # For steps that follow geodesics instead of straight lines; see `PullbackMetric.expand`.
    string: Tensor | None = None  # like `hessian`: the stiffness of a taut string under M
    acceleration: Callable[[Tensor], Tensor] | None = None  # of moves (pairs, nodes, d)


class Metric(ABC):
    """A Riemannian metric M(z) on ℝᵈ. A subclass needs only a differentiable `matrix`."""

    _covariates: Tensor | None = None  # a row for each first index of the points; see `given`

    def __init_subclass__(cls) -> None:
        """A user's subclass is guarded like a user's callable."""
        if not cls.__module__.startswith("workflow_lib."):
            for name in STATEMENTS.keys() & vars(cls).keys():
                if inspect.isfunction(method := vars(cls)[name]):
                    setattr(cls, name, _guarded(method, STATEMENTS[name]))

    @property
    def _guards(self) -> dict[str | int, Guard]:
        return vars(self).setdefault("_guards_by_name", {})

    def _call(
        self, function: Callable[..., Any], role: Role, points: Tensor, name: str = ""
    ) -> Tensor:
        """A user's `function` at points (..., d), which it gets as a flat batch."""
        flat, given = points.reshape(-1, points.shape[-1]), []
        if self._covariates is not None and not name:
            given = [self._covariates.repeat_interleave(len(flat) // len(self._covariates), 0)]
        value = self._guards.setdefault(name or id(function), Guard(role))(function, flat, *given)
        return value.reshape(points.shape[:-1] + value.shape[1:])

    def examine(self, polylines: Tensor) -> None:
        """Check a user's callable on the first curves (pairs, points, d) along which it varies."""
        if not vars(self).setdefault("_examined", []):
            for guard in self._guards.values():
                guard.checked.clear()
            self.segment_lengths(polylines)
            if all(guard.varies for guard in self._guards.values()):
                vars(self)["_examined"].append(True)  # a list, which the copies of `given` share

    @property
    def kinked(self) -> bool:
        """Whether the check of a user's callable found that its derivative jumps."""
        return any(guard.kinked for guard in self._guards.values())

    def given(self, covariates: Tensor | None, pairs: int) -> Self:
        """The metric whose callable also gets `covariates` (pairs, ...): `function(z, covariates)`."""
        if covariates is None:
            return self
        if type(self) not in (ConformalMetric, MatrixMetric, PullbackMetric):
            raise TypeError(f"only a callable takes `covariates`, not a {type(self).__name__}")
        if not isinstance(covariates, Tensor) or covariates.shape[:1] not in ((pairs,), (1,)):
            raise ValueError(f"`covariates` must be a tensor with a row for each of {pairs} pairs")
        vars(self).setdefault("_guards_by_name", {})
        vars(self).setdefault("_examined", [])
        bound = copy.copy(self)
        bound._covariates = covariates.expand(pairs, *covariates.shape[1:])
        return bound

    def at(self, rows: Tensor) -> Self:
        """The metric of some of the pairs: itself, unless it has covariates."""
        return self if self._covariates is None else self.given(self._covariates[rows], len(rows))

    @abstractmethod
    def matrix(self, points: Tensor) -> Tensor:
        """M at points: (..., d) -> (..., d, d)."""

    def width(self, points: Tensor) -> int:
        """About how many numbers one of `points` (n, d) needs in memory; it sizes the chunks."""
        return 128

    def log_magnification(self, points: Tensor) -> Tensor:
        """log √det M: (..., d) -> (...)."""
        return 0.5 * torch.linalg.slogdet(self.matrix(points)).logabsdet

    def segment_lengths(self, polyline: Tensor) -> Tensor:
        """Lengths of a polyline's segments, by the midpoint rule: (..., n, d) -> (..., n − 1)."""
        steps = polyline.diff(dim=-2)
        matrices = self.matrix(polyline[..., :-1, :] + steps / 2)
        return (matrices * outer(steps, steps)).sum((-1, -2)).sqrt()

    def smoothed_matrix(self, start: Tensor, end: Tensor) -> Tensor:
        """M (n, d, d) around the middle of each chord."""
        return self.matrix((start + end) / 2)

    def blurred(self, start: Tensor, end: Tensor) -> Tensor:
        """Whether each pair is so close that rounding spoils the lengths of its segments."""
        return torch.zeros_like(start[:, 0], dtype=torch.bool)

    def anchors(self, ends: Tensor) -> Tensor:
        """What `tension` needs to know of the fixed `ends` (n, 2, d) of polylines."""
        return ends

    def tension(self, anchors: Tensor, inner: Tensor) -> list[Tensor]:
        """Segment lengths ℓ (n, m) of polylines, and ∇ ½ Σ ℓ² in their `inner` nodes (n, m − 1, d)."""
        with tracking(inner, anchors) as (z, ends):
            lengths = self.segment_lengths(torch.cat([ends[:, :1], z, ends[:, 1:]], 1))
            return [lengths.detach(), *gradients(lengths, [z], lengths.detach())]

    def overlaps(self, polyline: Tensor) -> tuple[Tensor, Tensor]:
        """M (n, m + 1, d, d) along polylines, and C (n, m, d, d) between neighbours.

        uᵀ C v is the inner product of v at a node, carried along the segment, with u at the next.
        """
        matrices, steps = self.matrix(polyline), polyline.diff(dim=1)
        middles = polyline[:, :-1] + steps / 2
        slope = self._momentum_slope(middles.flatten(0, 1), steps.flatten(0, 1))[1]
        slope = slope.unflatten(0, steps.shape[:2])
        return matrices, (matrices[:, 1:] + matrices[:, :-1] + slope.mT - slope) / 2

    def acceleration(self, points: Tensor, velocities: Tensor) -> Tensor:
        """c̈ of the geodesic through `points` (n, d) with `velocities` (n, d) (Eq. 11)."""
        matrix, slope = self._momentum_slope(points, velocities)
        return solve(matrix, dot(0.5 * slope.mT - slope, velocities[:, None]))

    def _momentum_slope(self, points: Tensor, velocities: Tensor) -> tuple[Tensor, Tensor]:
        """M, and the Jacobian of M v in the point; both (n, d, d)."""
        with tracking(points, velocities) as (z, v):
            matrix = self.matrix(z)
            return matrix.detach(), jacobians(dot(matrix, v[:, None]), [z])[0]

    def expand(self, origin: Tensor, curve: Tensor, element: Element) -> Expansion:
        """The expansion of length along curves `origin` (pairs, 1, d) + `curve` (pairs, nodes, d)."""
        pieces = element.split(curve)
        z = (origin[:, None] + pieces).flatten(0, 2)
        v = (element.derivative @ pieces).flatten(0, 2)
        matrices = []

        def energy_of(z: Tensor, v: Tensor) -> Tensor:
            matrices.append(self.matrix(z))
            return 0.5 * (matrices[-1] * outer(v, v)).sum((1, 2))

        energy, force, zz, zv = hessians(energy_of, z, v)
        matrix, speed = matrices[0].detach(), (2 * energy).sqrt()[:, None]
        by_z, by_v = force / speed, (matrix * v[:, None]).sum(-1) / speed
        second = (zz - outer(by_z, by_z), zv - outer(by_z, by_v), matrix - outer(by_v, by_v))
        terms = (speed[:, 0], by_z, by_v, *(term / speed[..., None] for term in second))
        return _integrate(element, *(term.unflatten(0, pieces.shape[:3]) for term in terms))


def _guarded(method: Callable[..., Tensor], role: Role) -> Callable[..., Tensor]:
    @wraps(method)
    def call(self: Metric, *arguments: Any, **options: Any) -> Tensor:
        if options or len(arguments) != 1:  # only the user's own code calls it so
            return method(self, *arguments, **options)
        return self._call(partial(method, self), role, arguments[0], method.__qualname__)

    return call


def line_lengths(metric: Metric, start: Tensor, end: Tensor, segments: int) -> Tensor:
    """Riemannian lengths (n,) of the straight lines from `start` to `end`, both (n, d)."""
    if not len(start):
        return start.new_empty(0)
    t = torch.linspace(0, 1, segments + 1, dtype=start.dtype, device=start.device)[:, None]

    def measure(a: Tensor, b: Tensor) -> list[Tensor]:
        return [metric.segment_lengths(torch.lerp(a[:, None], b[:, None], t)).sum(1)]

    return chunked(measure, len(t) * metric.width(start[:1]), start, end)[0]


def solve(matrices: Tensor, vectors: Tensor) -> Tensor:
    """M⁻¹v for (..., d, d) and (..., d); not finite where M is singular."""
    return torch.linalg.solve_ex(matrices, vectors[..., None]).result[..., 0]


def _integrate(
    element: Element, speed: Tensor, z: Tensor, v: Tensor, zz: Tensor, zv: Tensor, vv: Tensor
) -> Expansion:
    """Chain rule from the speed's derivatives in position z and velocity v to those in the nodes."""
    *batch, q, d = z.shape
    slopes = element.derivative[..., None] * v[..., None, :]
    slopes.diagonal(dim1=-3, dim2=-2).add_(z.mT)
    terms = torch.cat([zz, zv, zv.mT, vv], -3).flatten(-2)
    hessian = (element.chain @ terms).view(*batch, q, q, d, d).transpose(-3, -2)
    return Expansion(speed, slopes.flatten(-2), hessian)


class MatrixMetric(Metric):
    """M(z) = matrix(z), for a differentiable callable (..., d) -> (..., d, d)."""

    def __init__(self, matrix: Callable[..., Tensor]) -> None:
        self._matrix = matrix

    def matrix(self, points: Tensor) -> Tensor:
        return self._call(self._matrix, "matrix", points)


class ConformalMetric(Metric):
    """M(z) = factor(z) I, for a positive, differentiable callable (..., d) -> (...)."""

    def __init__(self, factor: Callable[..., Tensor]) -> None:
        self.factor = factor

    def log_scale(self, points: Tensor) -> Tensor:
        """φ = ½ log factor, the log of the local stretch of lengths: (..., d) -> (...)."""
        return 0.5 * self._call(self.factor, "factor", points).log()

    def log_scale_derivatives(self, points: Tensor, order: int) -> list[Tensor]:
        """φ (n,), ∇φ (n, d) and, for order 2, ∇²φ (n, d, d)."""
        if order == 2:
            return hessians(self.log_scale, points)
        with tracking(points) as (z,):
            value = self.log_scale(z)
            return [value.detach(), *gradients(value, [z])]

    def matrix(self, points: Tensor) -> Tensor:
        return torch.diag_embed(torch.exp(2 * self.log_scale(points))[..., None].expand_as(points))

    def log_magnification(self, points: Tensor) -> Tensor:
        return points.shape[-1] * self.log_scale(points)

    def segment_lengths(self, polyline: Tensor) -> Tensor:
        steps = polyline.diff(dim=-2)
        return self.log_scale(polyline[..., :-1, :] + steps / 2).exp() * norm(steps)

    def tension(self, anchors: Tensor, inner: Tensor) -> list[Tensor]:
        polyline = torch.cat([anchors[:, :1], inner, anchors[:, 1:]], 1)
        steps = polyline.diff(dim=1)
        middles = polyline[:, :-1].add(steps, alpha=0.5)
        log_scale, slope = self.log_scale_derivatives(middles.flatten(0, 1), order=1)
        factor = log_scale.view(steps.shape[:2]).mul(2).exp_()
        squares = factor * dot(steps, steps)
        pull, push = factor[..., None] * steps, 0.5 * squares[..., None] * slope.view_as(steps)
        return [squares.sqrt(), (push + pull)[:, :-1] + (push - pull)[:, 1:]]

    def acceleration(self, points: Tensor, velocities: Tensor) -> Tensor:
        """c̈ = ‖ċ‖² ∇φ − 2 (∇φ·ċ) ċ (Eq. 2)."""
        _, slope = self.log_scale_derivatives(points, order=1)
        along = (slope * velocities).sum(-1, keepdim=True)
        return velocities.square().sum(-1, keepdim=True) * slope - 2 * along * velocities

    def expand(self, origin: Tensor, curve: Tensor, element: Element) -> Expansion:
        derivatives = self.log_scale_derivatives((origin + curve).flatten(0, 1), order=2)
        log_scale, slope, bend = (
            element.split(t.unflatten(0, curve.shape[:2])) for t in derivatives
        )
        velocity = element.derivative @ element.split(curve)
        size = norm(velocity)[..., None]
        scale, unit = log_scale.exp()[..., None], velocity / size
        speed, by_v = scale * size, scale * unit
        identity = torch.eye(curve.shape[-1], dtype=curve.dtype, device=curve.device)
        zz = speed[..., None] * (bend + outer(slope, slope))
        vv = (scale / size)[..., None] * (identity - outer(unit, unit))
        return _integrate(element, speed[..., 0], speed * slope, by_v, zz, outer(slope, by_v), vv)


class PullbackMetric(Metric):
    """M = JᵀJ, for the Jacobian J of a callable (..., d) -> (..., D) such as a decoder.

    The callable is given flat batches (n, d), and its output may have any shape (n, ...).
    """

    def __init__(self, immersion: Callable[..., Tensor]) -> None:
        self.immersion = immersion

    def embed(self, points: Tensor) -> Tensor:
        """h(z): (..., d) -> (..., D)."""
        return self._call(self.immersion, "immersion", points)

    def linearised(self, points: Tensor) -> Linear:
        """h at `points` (..., d), and its transposed Jacobian."""
        with tracking(points) as (z,):
            image = self.embed(z)
        return image.detach(), lambda weights: gradients(image, [z], weights)[0]

    def jet(self, points: Tensor) -> Jet:
        """h to second order at `points` (n, d)."""
        return autograd_jet(self.embed, points)

    def matrix(self, points: Tensor) -> Tensor:
        flat = points.reshape(-1, points.shape[-1])
        if points.requires_grad and torch.is_grad_enabled():
            jacobian = forward_jacobian(self.embed(flat), flat, again=True)
        else:
            jacobian = self.jet(flat).jacobian
        return (jacobian @ jacobian.mT).view(*points.shape, points.shape[-1])

    def width(self, points: Tensor) -> int:
        return max(super().width(points), self.embed(points).shape[-1])

    def smoothed_matrix(self, start: Tensor, end: Tensor) -> Tensor:
        """From wide differences, which average over kinks and need no backward pass."""
        d, chord = start.shape[1], end - start
        step = 0.25 * chord.square().mean(1).sqrt()[:, None, None]
        shifts = torch.eye(d + 1, d, dtype=start.dtype, device=start.device)
        images = self.embed((start + end)[:, None] / 2 + step * shifts)
        jacobian = (images[:, :-1] - images[:, -1:]) / step
        return jacobian @ jacobian.mT

    def blurred(self, start: Tensor, end: Tensor) -> Tensor:
        images = self.embed(torch.stack([start, start.lerp(end, 0.4), end], 1))
        return norm(images.diff(dim=1)).sum(1) < self._noise(images[:, 0])

    def _noise(self, images: Tensor) -> Tensor:
        """Below this, a curve's differences of images are mostly rounding."""
        coarse = any(guard.single for guard in self._guards.values())
        return 10 * torch.finfo(torch.float32 if coarse else images.dtype).eps ** 0.5 * norm(images)

    def anchors(self, ends: Tensor) -> Tensor:
        return self.embed(ends)

    def tension(self, anchors: Tensor, inner: Tensor) -> list[Tensor]:
        image, pull = self.linearised(inner)
        chords = torch.cat([anchors[:, :1], image, anchors[:, 1:]], 1).diff(dim=1)
        return [chords.norm(dim=-1), pull(chords[:, :-1] - chords[:, 1:])]

    def overlaps(self, polyline: Tensor) -> tuple[Tensor, Tensor]:
        """C = JᵀJ of two neighbours. Only two nodes' Jacobians are held at a time."""
        jacobian = self.jet(polyline[:, 0]).jacobian
        matrices, overlaps = [jacobian @ jacobian.mT], []
        for points in polyline[:, 1:].unbind(1):
            earlier, jacobian = jacobian, self.jet(points).jacobian
            matrices.append(jacobian @ jacobian.mT)
            overlaps.append(jacobian @ earlier.mT)
        return torch.stack(matrices, 1), torch.stack(overlaps, 1)

    def acceleration(self, points: Tensor, velocities: Tensor) -> Tensor:
        """c̈ = −M⁻¹ Jᵀ ḧ, where ḧ is the second derivative of h along the straight line."""
        _, jacobian, _, along = self.jet(points)
        return -solve(jacobian @ jacobian.mT, (jacobian * along(velocities)[:, None]).sum(-1))

    def segment_lengths(self, polyline: Tensor) -> Tensor:
        """‖Δh‖ for each segment: (..., n, d) -> (..., n − 1)."""
        return self.embed(polyline).diff(dim=-2).norm(dim=-1)  # its gradient is finite at zero

    def expand(self, origin: Tensor, curve: Tensor, element: Element) -> Expansion:
        """Measures the polynomial through the nodes' images, so it needs no third derivatives.

        A curve that needs a fine mesh often runs along a steep wall of h, which a straight step
        would climb. So there the Hessian is the covariant one, for steps along geodesics.
        """
        pairs, nodes, d = curve.shape
        q = element.degree + 1
        jet = self.jet((origin + curve).flatten(0, 1))
        image = element.split(jet.value.view(pairs, nodes, -1))
        jacobian = element.split(jet.jacobian.view(pairs, nodes, d, -1)).flatten(2, 3)
        velocity = element.derivative @ (image - image[:, :, :1])
        latent = element.derivative @ element.split(curve)
        pushed = (latent[..., None, :] @ jacobian.unflatten(2, (q, d)))[..., 0, :]  # J ċ
        # Differences of nearly equal images are rounding noise: use J ċ for such short curves.
        tiny = norm(pushed).mean((1, 2)) < self._noise(image[:, 0, 0])
        velocity[tiny] = pushed[tiny]
        speed = norm(velocity)
        excess = (((pushed - velocity).square().sum(-1) / speed) @ element.weights).sum(1) / 2
        unit = velocity / speed[..., None]
        # slopes[i, (j, a)] is the derivative of speed i in coordinate a of node j.
        slopes = (unit @ jacobian.mT).unflatten(-1, (q, d)) * element.derivative[..., None]
        slopes = slopes.flatten(-2)
        coupling = (speed.reciprocal() @ element.stiffness).unflatten(-1, (q, 1, q, 1))
        hessian = (jacobian @ jacobian.mT).view(pairs, -1, q, d, q, d).mul_(coupling)
        string = hessian.clone() if hessian.shape[1] >= INTRINSIC else None
        hessian -= (slopes.mT @ (slopes * (element.weights / speed)[..., None])).view_as(hessian)
        pull = element.join((element.weights[:, None] * element.derivative).T @ unit)
        pull, acceleration = pull.flatten(0, 1), None
        if string is not None:
            inverse = torch.linalg.inv_ex(jet.jacobian @ jet.jacobian.mT).inverse.nan_to_num_(
                0, 0, 0
            )
            pull = pull - (pull[:, None] @ jet.jacobian.mT @ inverse @ jet.jacobian)[:, 0]
            acceleration = partial(_acceleration, jet, inverse)
        bend = jet.curvature(pull).view(pairs, nodes, d, d)
        bend[:, element.degree : -1 : element.degree] /= 2  # shared by two elements
        hessian.diagonal(dim1=2, dim2=4).add_(element.split(bend).movedim(2, -1))
        return Expansion(speed, slopes, hessian, excess, string, acceleration)


def _acceleration(jet: Jet, inverse: Tensor, moves: Tensor) -> Tensor:
    along = jet.along(moves.flatten(0, 1))
    return -(along[:, None] @ jet.jacobian.mT @ inverse).view_as(moves)

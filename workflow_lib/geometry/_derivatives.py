"""Derivatives of users' functions, by back-propagation over a batch of independent points.

Where torch lacks an operation's second derivative, as for `cdist`, finite differences stand in.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import torch
from torch import Tensor

# A map's values (..., D), and weights r (..., D) -> gradients of r·h (..., d).
Linear = tuple[Tensor, Callable[[Tensor], Tensor]]


class Jet(NamedTuple):
    """A map h from d to D dimensions, to second order, at n points."""

    value: Tensor  # (n, D)
    jacobian: Tensor  # (n, d, D)
    curvature: Callable[[Tensor], Tensor]  # weights r (n, D) -> Hessians of r·h, (n, d, d)
    along: Callable[[Tensor], Tensor]  # directions v (n, d) -> vᵀ ∇²h v, (n, D)


@contextmanager
def tracking(*tensors: Tensor) -> Iterator[list[Tensor]]:
    """Copies of `tensors` that record gradients, also under `no_grad` or `inference_mode`."""
    with torch.inference_mode(False), torch.enable_grad():
        yield [tensor.detach().clone().requires_grad_() for tensor in tensors]


def gradients(
    output: Tensor, inputs: Sequence[Tensor], weights: Tensor | None = None, *, again: bool = False
) -> Sequence[Tensor]:
    """Gradients of Σ weights × output; zero where it is constant. `again` keeps them differentiable."""
    if not output.requires_grad:
        return [torch.zeros_like(tensor) for tensor in inputs]
    weights = torch.ones_like(output) if weights is None else weights
    return torch.autograd.grad(
        output, inputs, weights, retain_graph=True, create_graph=again, materialize_grads=True
    )


def jacobians(output: Tensor, inputs: Sequence[Tensor], *, again: bool = False) -> list[Tensor]:
    """For `output` (n, k) and each input (n, m): [n, i, j] = ∂ output_i / ∂ input_j."""
    units = torch.eye(output.shape[1], dtype=output.dtype, device=output.device)
    rows = [gradients(output, inputs, unit.expand_as(output), again=again) for unit in units]
    return [torch.stack(parts, 1) for parts in zip(*rows, strict=True)]


def _differences(function: Callable[[Tensor], Tensor], points: Tensor) -> Tensor:
    """Central differences (n, d, k) of `function`: (n, d) -> (n, k)."""
    step = torch.finfo(points.dtype).eps ** (1 / 3)
    shifts = step * torch.eye(points.shape[1], dtype=points.dtype, device=points.device)
    columns = [(function(points + shift) - function(points - shift)).detach() for shift in shifts]
    return torch.stack(columns, 1) / (2 * step)


def _unless_missing_derivative(error: RuntimeError) -> None:
    """Raise `error`, unless it comes from an operation that torch differentiates only once."""
    if not re.search("derivative .*not implemented|support double backward", str(error)):
        raise error


def hessians(function: Callable[..., Tensor], *inputs: Tensor) -> list[Tensor]:
    """For a scalar function of (n, d) inputs: its value (n,), its gradient in the first input,
    and that gradient's Jacobian (n, d, d) in each input."""

    def first_order(*arguments: Tensor) -> tuple[Tensor, Tensor, list[Tensor]]:
        with tracking(*arguments) as tracked:
            value = function(*tracked)
            return value.detach(), gradients(value, tracked[:1], again=True)[0], tracked

    def by_differences(index: int) -> Tensor:
        before, after = inputs[:index], inputs[index + 1 :]
        return _differences(lambda x: first_order(*before, x, *after)[1], inputs[index]).mT

    value, gradient, tracked = first_order(*inputs)
    try:
        with tracking():
            second = jacobians(gradient, tracked)
    except RuntimeError as error:
        _unless_missing_derivative(error)
        second = [by_differences(index) for index in range(len(inputs))]
    return [value, gradient.detach(), *second]


def _transposed(value: Tensor, z: Tensor) -> tuple[Tensor, Tensor]:
    """Jᵀr and r. It is linear in r, so back-propagating it to r applies J itself."""
    probe = torch.linspace(1, 2, value.shape[1]).to(value).repeat(len(value), 1).requires_grad_()
    return gradients(value, [z], probe, again=True)[0], probe


def forward_jacobian(value: Tensor, z: Tensor, *, again: bool = False) -> Tensor:
    """The Jacobian (n, d, D) of `value` (n, D) in `z` (n, d), in d passes instead of D."""
    pulled, probe = _transposed(value, z)
    (jacobian,) = jacobians(pulled, [probe], again=again)
    # A `once_differentiable` operation drops out of the second pass without an error.
    terms = jacobian.detach() * probe.detach()[:, None]
    if (terms.sum(-1) - pulled).abs().nansum() > 1e-3 * terms.abs().nansum():
        raise NotImplementedError("the immersion's second derivative is not implemented")
    return jacobian


def autograd_jet(function: Callable[[Tensor], Tensor], points: Tensor) -> Jet:
    """The jet of any differentiable `function` at `points` (n, d)."""
    try:
        with tracking(points) as (z,):
            value = function(z)
            jacobian = forward_jacobian(value, z)
    except RuntimeError as error:
        _unless_missing_derivative(error)
        return _difference_jet(function, points)

    def curvature(weights: Tensor) -> Tensor:
        with tracking(weights) as (r,):
            return jacobians(gradients(value, [z], r.detach(), again=True)[0], [z])[0]

    def along(directions: Tensor) -> Tensor:
        with tracking(directions) as (v,):
            derivative = value
            for again in (True, False):
                pulled, probe = _transposed(derivative, z)
                (derivative,) = gradients(pulled, [probe], v.detach(), again=again)
            return derivative

    return Jet(value.detach(), jacobian, curvature, along)


def _difference_jet(function: Callable[[Tensor], Tensor], points: Tensor) -> Jet:
    value = function(points).detach()

    def curvature(weights: Tensor) -> Tensor:
        def pull(at: Tensor) -> Tensor:
            with tracking(at, weights) as (z, r):
                return gradients(function(z), [z], r.detach())[0]

        return _differences(pull, points)

    def along(directions: Tensor) -> Tensor:
        step = torch.finfo(points.dtype).eps ** 0.25 / directions.norm(dim=1, keepdim=True).clamp(
            min=1e-12
        )
        up, down = (function(points + sign * step * directions).detach() for sign in (1, -1))
        return (up + down - 2 * value) / step**2

    return Jet(value, _differences(function, points), curvature, along)


def outer(a: Tensor, b: Tensor) -> Tensor:
    """Outer products: (..., d) twice -> (..., d, d)."""
    return a[..., :, None] * b[..., None, :]

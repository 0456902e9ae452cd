"""Derivatives of users' functions, by back-propagation over a batch of independent points."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import torch
from torch import Tensor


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


def _transposed(value: Tensor, z: Tensor) -> tuple[Tensor, Tensor]:
    """Jᵀr and r. It is linear in r, so back-propagating it to r applies J itself."""
    probe = torch.ones_like(value).requires_grad_()
    return gradients(value, [z], probe, again=True)[0], probe


def forward_jacobian(value: Tensor, z: Tensor, *, again: bool = False) -> Tensor:
    """The Jacobian (n, d, D) of `value` (n, D) in `z` (n, d), in d passes instead of D."""
    pulled, probe = _transposed(value, z)
    return jacobians(pulled, [probe], again=again)[0]


def autograd_jet(function: Callable[[Tensor], Tensor], points: Tensor) -> Jet:
    """The jet of any twice differentiable `function` at `points` (n, d)."""
    with tracking(points) as (z,):
        value = function(z)
        jacobian = forward_jacobian(value, z)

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


def outer(a: Tensor, b: Tensor) -> Tensor:
    """Outer products: (..., d) twice -> (..., d, d)."""
    return a[..., :, None] * b[..., None, :]

"""Curves as chains of polynomial elements.

A curve is stored as its points (..., elements × degree + 1, d) at each element's Gauss–Lobatto
nodes; neighbours share an end node. Lobatto quadrature on those same nodes gives a curve's
length with an error of order 2 × degree.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from numpy.polynomial import legendre
from torch import Tensor


@dataclass(frozen=True)
class Element:
    """The reference element [0, 1], with q = degree + 1 nodes."""

    degree: int
    nodes: Tensor  # (q,)
    weights: Tensor  # (q,), of the quadrature
    derivative: Tensor  # (q, q): values at the nodes -> slopes at the nodes
    stiffness: Tensor  # (q, q²): [i, jk] = weight_i × derivative_ij × derivative_ik
    chain: Tensor  # (q², 4q): second derivatives in (z, v) at the nodes -> those in the nodes
    barycentric: Tensor  # (q,), the weights of Lagrange interpolation
    extremes: Tensor  # (q, 2): values at the nodes -> the first and last Legendre coefficient

    def split(self, curve: Tensor) -> Tensor:
        """A view (pairs, elements, q, ...) of values (pairs, nodes, ...) along curves."""
        return curve.unfold(1, self.degree + 1, self.degree).movedim(-1, 2)

    def join(self, values: Tensor) -> Tensor:
        """Add values (pairs, elements, q, ...) into (pairs, nodes, ...): shared nodes sum."""
        joined = torch.cat([values[:, :, :-1].flatten(1, 2), values[:, -1:, -1]], 1)
        joined[:, self.degree : -1 : self.degree] += values[:, :-1, -1]
        return joined

    def basis(self, u: Tensor) -> Tensor:
        """Lagrange polynomials at positions `u` (...) in [0, 1], as (..., q)."""
        terms = self.barycentric / (u[..., None] - self.nodes).add_(1e-30)  # finite at a node
        return terms / terms.sum(-1, keepdim=True)

    def evaluate(self, curve: Tensor, position: Tensor) -> Tensor:
        """Points (pairs, n, d) at `position` (pairs, n), counted in elements from the start."""
        pieces = self.split(curve)
        index = position.long().clamp(0, pieces.shape[1] - 1)
        rows = torch.arange(len(curve), device=curve.device)[:, None]
        return (self.basis(position - index)[..., None] * pieces[rows, index]).sum(-2)

    def roughness(self, speed: Tensor) -> Tensor:
        """The relative quadrature error (pairs,) of lengths from `speed` (pairs, elements, q).

        An estimate: if the speed's Legendre coefficients cₖ fall geometrically, it is c₄² / c₀.
        """
        lengths, top = (speed @ self.extremes).unbind(-1)
        return (top * top / lengths).sum(1) / lengths.sum(1)

    def spread(self, vertices: Tensor) -> Tensor:
        """Node coordinates (..., nodes) for element ends at `vertices` (..., elements + 1)."""
        inner = vertices[..., :-1, None] + vertices.diff()[..., None] * self.nodes[:-1]
        return torch.cat([inner.flatten(-2), vertices[..., -1:]], -1)


@cache
def element(degree: int, dtype: torch.dtype, device: torch.device) -> Element:
    top = legendre.Legendre.basis(degree)
    x = np.concatenate([[-1.0], top.deriv().roots().real, [1.0]])
    weights = 1 / (degree * (degree + 1) * top(x) ** 2)
    to_legendre = np.linalg.inv(legendre.legvander(x, degree))
    derivative = 2 * legendre.legval(x, legendre.legder(to_legendre)).T
    same = np.eye(degree + 1)
    zz, zv, vz, vv = (
        np.einsum("i,ij,ik->ijk", weights, left, right).reshape(len(x), -1)
        for left in (same, derivative)
        for right in (same, derivative)
    )
    chain = np.concatenate([zz, zv, vz, vv]).T
    arrays = ((x + 1) / 2, weights, derivative, vv, chain, 1 / top(x), to_legendre[[0, -1]].T)
    with torch.inference_mode(False):  # cached, so it must also serve callers outside that mode
        return Element(degree, *(torch.tensor(a, dtype=dtype, device=device) for a in arrays))


def locate(x: Tensor, knots: Tensor) -> tuple[Tensor, Tensor]:
    """For `x` (pairs, n) and rising `knots` (pairs, m): its interval, and its share of that."""
    cell = torch.searchsorted(knots, x.contiguous()).clamp_(1, knots.shape[1] - 1) - 1
    left = knots.gather(1, cell)
    return cell, ((x - left) / (knots.gather(1, cell + 1) - left)).nan_to_num_(0, 0, 0)


def interpolate(x: Tensor, knots: Tensor, values: Tensor) -> Tensor:
    """Row-wise linear interpolation at `x` of `values` (pairs, m) over `knots`."""
    cell, share = locate(x, knots)
    return torch.lerp(values.gather(1, cell), values.gather(1, cell + 1), share)


def shares(amounts: Tensor) -> Tensor:
    """Running totals of `amounts` (pairs, n) as shares (pairs, n + 1), from 0 to 1."""
    totals = torch.nn.functional.pad(amounts.cumsum(1), (1, 0))
    return totals / totals[:, -1:]

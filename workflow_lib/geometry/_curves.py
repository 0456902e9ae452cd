"""Batches of curves: moving them between meshes, and walking them at constant speed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

from workflow_lib.geometry._batches import chunked, norm
from workflow_lib.geometry._elements import Element, element, interpolate, locate, shares

DEGREE = 4  # of the solver's elements
TABLE = 16  # sub-intervals of an element in arc-length tables


class _Table(NamedTuple):
    """From values at an element's q nodes to the TABLE equal cells of that element."""

    edges: Tensor  # (q, TABLE + 1)
    middles: Tensor  # (q, TABLE)
    steps: Tensor  # (TABLE, q), differences across each cell


@cache
def _table(degree: int, dtype: torch.dtype, device: torch.device) -> _Table:
    grid = torch.linspace(0, 1, 2 * TABLE + 1, dtype=dtype, device=device)
    basis = element(degree, dtype, device).basis(grid)
    return _Table(basis[::2].T.contiguous(), basis[1::2].T.contiguous(), basis[::2].diff(dim=0))


def _log(speed: Tensor) -> Tensor:
    """Speeds are interpolated in logarithms, which keeps them positive."""
    return speed.nan_to_num(1, 1).clamp_(min=torch.finfo(speed.dtype).tiny).log_()


@dataclass(frozen=True)
class Curves:
    """Curves on equally many elements, each starting at zero: add its pair's start point."""

    pair: Tensor  # (n,), the pair that each curve connects
    nodes: Tensor  # (n, elements × degree + 1, d)
    speed: Tensor  # (n, elements, degree + 1), Riemannian, in the element's own parameter
    element: Element

    @classmethod
    def through(cls, pair: Tensor, polyline: Tensor) -> "Curves":
        """Polylines (n, points, d) from zero, whose Riemannian speed is not yet known."""
        speed = norm(polyline.diff(dim=1))[..., None].expand(-1, -1, 2)
        return cls(pair, polyline, speed, element(1, polyline.dtype, polyline.device))

    @classmethod
    def spline(cls, pair: Tensor, polyline: Tensor, lengths: Tensor) -> "Curves":
        """Catmull and Rom's cubics through polylines, whose segments have these `lengths`."""
        cubic, bends = element(3, polyline.dtype, polyline.device), polyline.diff(n=2, dim=1)
        bends = torch.cat([bends[:, :1], bends, bends[:, -1:]], 1)[:, :, None]
        u, knots = cubic.nodes[:-1, None], polyline[:, :, None]
        nodes = knots[:, :-1].lerp(knots[:, 1:], u)
        nodes -= u * (1 - u) / 2 * bends[:, :-1].lerp(bends[:, 1:], u)
        nodes = torch.cat([nodes.flatten(1, 2), polyline[:, -1:]], 1)
        return cls(pair, nodes, lengths[..., None].expand(-1, -1, 4), cubic)

    @classmethod
    def together(cls, parts: Sequence["Curves"]) -> "Curves":
        columns = zip(*((part.pair, part.nodes, part.speed) for part in parts), strict=True)
        pair, nodes, speed = (torch.cat(column) for column in columns)
        return cls(pair, nodes, speed, parts[0].element)

    @property
    def elements(self) -> int:
        return self.speed.shape[1]

    @property
    def size(self) -> int:
        """Of the mesh, in the solver's elements: four of a spline's segments count as one."""
        return self.elements // (1 if self.element.degree == DEGREE else DEGREE)

    def __len__(self) -> int:
        return len(self.pair)

    def __getitem__(self, rows: Tensor) -> "Curves":
        return Curves(self.pair[rows], self.nodes[rows], self.speed[rows], self.element)

    def ending_at(self, ends: Tensor) -> "Curves":
        """The curves, sheared so that they end at `ends` (n, d)."""
        ramp = shares(norm(self.nodes.diff(dim=1))).nan_to_num_(0)
        nodes = self.nodes + ramp[..., None] * (ends - self.nodes[:, -1])[:, None]
        nodes[:, -1] = ends
        return Curves(self.pair, nodes, self.speed, self.element)

    def remeshed(self, elements: int) -> "Curves":
        """The same shapes on new elements, with nodes spaced by Euclidean arc length.

        Each element gets an equal share of the mean of Euclidean and Riemannian arc length, so
        the mesh is finer where the metric is large.
        """
        new = element(DEGREE, self.nodes.dtype, self.nodes.device)

        old = _table(self.element.degree, self.nodes.dtype, self.nodes.device)
        even = torch.linspace(0, 1, elements + 1, dtype=self.nodes.dtype, device=self.nodes.device)

        def move(nodes: Tensor, speed: Tensor) -> list[Tensor]:
            arc = shares(norm(old.steps @ self.element.split(nodes)).flatten(1))
            blend = arc.lerp(shares((_log(speed) @ old.middles).exp_().flatten(1)), 0.5)
            cell, share = locate(
                new.spread(interpolate(even.expand(len(arc), -1), blend, arc)), arc
            )
            moved = self.element.evaluate(nodes, share.add_(cell).div_(TABLE))
            moved[:, 0], moved[:, -1] = 0, nodes[:, -1]
            return [moved]

        cost = max(elements, self.elements) * TABLE * self.nodes.shape[2]
        (nodes,) = chunked(move, cost, self.nodes, self.speed)
        return Curves(self.pair, nodes, norm(new.derivative @ new.split(nodes)), new)

    def polyline(self, segments: int, even: bool = True) -> Tensor:
        """Nodes (n, segments + 1, d) at equal steps of Riemannian length, or else of the elements."""
        times = torch.linspace(0, 1, segments + 1, dtype=self.nodes.dtype, device=self.nodes.device)
        if even:
            arc = shares(_log(self.speed).exp_() @ self.element.weights)
            cell, share = locate(times.expand(len(self), -1), arc)
            position = share.add_(cell)
        else:
            position = (self.elements * times).expand(len(self), -1)
        cost = segments * (DEGREE + 1) * self.nodes.shape[2]
        (nodes,) = chunked(lambda *at: [self.element.evaluate(*at)], cost, self.nodes, position)
        nodes[:, 0], nodes[:, -1] = 0, self.nodes[:, -1]
        return nodes

    def velocity(self) -> Tensor:
        """The initial velocity (n, d) of a walk at constant speed, from the first element's slope."""
        slope = self.element.derivative[0] @ self.element.split(self.nodes)[:, 0]
        return slope * ((self.speed @ self.element.weights).sum(1) / self.speed[:, 0, 0])[:, None]

    def points(self, times: Tensor) -> Tensor:
        """Points (n, len(times), d) at the given shares of each curve's Riemannian length."""

        def walk(nodes: Tensor, speed: Tensor) -> list[Tensor]:
            # Within a cell of the table the speed is exponential, which integrates and inverts.
            log_speed = _log(speed) @ _table(self.element.degree, speed.dtype, speed.device).edges
            rate = log_speed.diff(dim=2).flatten(1).clamp_(-30, 30)
            rate = torch.where(rate.abs() < 1e-9, 1e-9, rate)
            growth = rate.expm1()
            arc = shares(log_speed[..., :-1].flatten(1).exp() * growth / rate)
            cell, share = locate(times.expand(len(arc), -1), arc)
            within = (share * growth.gather(1, cell)).log1p() / rate.gather(1, cell)
            return [self.element.evaluate(nodes, (cell + within.clamp_(0, 1)) / TABLE)]

        cost = (len(times) * (DEGREE + 1)) * self.nodes.shape[2] + self.elements * TABLE
        return chunked(walk, cost, self.nodes, self.speed)[0]

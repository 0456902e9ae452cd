"""Newton systems of chained elements, solved in time linear in their number."""

from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

GROUP = 8  # elements merged in one round of elimination


class Step(NamedTuple):
    """The minimiser of g·δ + ½ δᵀHδ over curves whose two ends stay fixed."""

    displacement: Tensor  # (pairs, nodes, d)
    gain: Tensor  # (pairs,), minus the minimum
    start_gradient: Tensor  # (pairs, d): g + Hδ at the first node
    definite: Tensor  # (pairs,), bool; the other fields mean nothing where it is false


@cache
def _assembly(count: int, d: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Where the gradients and Hessians of `count` two-node elements go in their chain's."""
    rows = d * torch.arange(count, device=device)[:, None] + torch.arange(2 * d, device=device)
    return rows.flatten(), (rows[:, :, None] * (count + 1) * d + rows[:, None, :]).flatten()


def newton_step(gradient: Tensor, hessian: Tensor, d: int) -> Step:
    """Solve for gradients (pairs, elements, n) and Hessians (pairs, elements, n, n), n = q d.

    Each element's inner nodes are eliminated; groups of what remains form the elements of a
    shorter chain, which is solved likewise. The number of elements is a power of two.
    """
    pairs, elements, _ = gradient.shape
    rows = torch.cat([hessian[..., :d, :], hessian[..., -d:, :], gradient[..., None, :]], -2)
    factor, failures = torch.linalg.cholesky_ex(hessian[..., d:-d, d:-d])
    coupling = torch.linalg.solve_triangular(factor, rows[..., d:-d].mT, upper=False)
    removed = coupling.mT @ coupling
    ends = torch.cat([rows[..., :d], rows[..., -d:]], -1) - removed[..., :-1]
    gain, definite = 0.5 * removed[..., -1, -1].sum(1), (failures == 0).all(1)
    if elements == 1:
        vertices, start_gradient = gradient.new_zeros(pairs, 2, d), ends[:, 0, -1, :d]
    else:
        count = min(elements, GROUP)
        size, groups = (count + 1) * d, (pairs, elements // count)
        vector_index, matrix_index = _assembly(count, d, gradient.device)
        vector = ends.new_zeros(*groups, size)
        vector.index_add_(2, vector_index, ends[..., -1, :].reshape(*groups, -1))
        matrix = ends.new_zeros(*groups, size * size)
        matrix.index_add_(2, matrix_index, ends[..., :-1, :].reshape(*groups, -1))
        vertices, rest, start_gradient, sound = newton_step(
            vector, matrix.view(*groups, size, size), d
        )
        gain, definite = gain + rest, definite & sound
    known = torch.cat(
        [vertices[:, :-1], vertices[:, 1:], vertices.new_ones(pairs, elements, 1)], -1
    )
    load = (coupling * known[..., None, :]).sum(-1, keepdim=True)
    inner = -torch.linalg.solve_triangular(factor.mT, load, upper=True)[..., 0]
    displacement = torch.cat([vertices[:, :-1], inner], -1).view(pairs, -1, d)
    return Step(torch.cat([displacement, vertices[:, -1:]], 1), gain, start_gradient, definite)

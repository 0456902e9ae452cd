"""L-BFGS on the energy of polylines. A step is one forward and one backward pass, whatever d is.

The variables are the segments' steps, which sum to the chord. In them the energy's Hessian is
about block diagonal, so the first guess at it needs only one typical metric matrix.
"""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor
from torch.linalg import vecdot
from torch.nn import functional

from workflow_lib.geometry._batches import chunked
from workflow_lib.geometry._metrics import Metric

MEMORY = 8  # earlier steps that shape the next
BACKTRACK = 0.4  # what is left of a step that raised the energy
REACH = 0.3  # the longest move of a node, as a share of the curve's Euclidean length
CACHE_SHARE = 8  # chunks this much smaller than usual leave room for a decoder's activations


@torch.inference_mode()  # less overhead an operation than `no_grad`
def tighten(
    metric: Metric,
    origin: Tensor,
    nodes: Tensor,
    typical: Tensor,
    accuracy: float,
    steps: int,
    width: int,
) -> Sequence[Tensor]:
    """Shorten polylines `origin` (n, 1, d) + `nodes` (n, m + 1, d), which start at zero.

    A polyline stops once two steps together gain under `accuracy` of its length. `typical` (d, d)
    is the metric's shape, in any scale. Returns the nodes, their segments' lengths (n, m), the
    share of length gained (n,), and whether the polyline stopped within `steps`.
    """
    count, segments = len(nodes), nodes.shape[1] - 1
    anchors, inverse = metric.anchors(origin + nodes[:, ::segments]), torch.linalg.inv(typical)

    def measure(rows: Tensor, trial: Tensor) -> Sequence[Tensor]:
        """Lengths, energy, and its gradient in the steps up to a constant."""
        lengths, force = chunked(
            lambda at, inner: metric.at(at).tension(anchors[at], origin[at] + inner),
            CACHE_SHARE * segments * width,
            rows,
            trial[:, 1:-1],
        )
        gradient = functional.pad(force.cumsum(1), (0, 0, 1, 0)).neg_().flatten(1)
        return lengths, 0.5 * vecdot(lengths, lengths), gradient

    rows = torch.arange(count, device=nodes.device)
    lengths, energy, gradient = measure(rows, nodes)
    first, moves = energy, nodes.diff(dim=1)
    reach = REACH * moves.norm(dim=2).sum(1)
    slack = vecdot(moves @ typical, moves) / lengths.square()
    slack = slack.nan_to_num(0, 0, 0).clamp_(max=10 * slack.nanmedian(1, True).values)[..., None]
    scale, share, before = torch.ones_like(energy), torch.ones_like(energy), 2 * energy
    memory: list[Sequence[Tensor]] = []
    found = [nodes.clone(), lengths.clone(), energy.clone(), ~energy.isfinite()]
    for _ in range(steps):
        guess = partial(_first_guess, slack, inverse)
        step = _two_loops(gradient, memory, guess, scale)
        shift = step.view(len(rows), segments, -1).cumsum(1)[:, :-1].nan_to_num_(0, 0, 0)
        size = -torch.minimum(share, reach / shift.norm(dim=2).amax(1))
        trial = nodes + functional.pad(shift * size[:, None, None], (0, 0, 1, 1))
        new_lengths, new_energy, new_gradient = measure(rows, trial)
        step, change = step * size[:, None], (new_gradient - gradient).nan_to_num_(0, 0, 0)
        bend = vecdot(step, change)
        convex, lower = bend > 0, new_energy <= energy
        memory = [*memory[1 - MEMORY :], (step, change, torch.where(convex, 1 / bend, 0)[:, None])]
        scale = torch.where(convex, bend / vecdot(change, guess(change)), scale)
        share = torch.where(lower, 1, -BACKTRACK * size)
        # A step that fails, although it promised next to nothing, also ends the search.
        promise = -vecdot(step, gradient)
        done = torch.where(lower, before - new_energy, 10 * promise) < 2 * accuracy * energy
        done |= ~promise.isfinite()
        nodes = torch.where(lower[:, None, None], trial, nodes)
        lengths = torch.where(lower[:, None], new_lengths, lengths)
        gradient = torch.where(lower[:, None], new_gradient, gradient)
        before, energy = torch.where(lower, energy, before), torch.where(lower, new_energy, energy)
        for column, values in zip(found, (nodes, lengths, energy, done), strict=True):
            column[rows] = values
        if not len(kept := (~done).nonzero()[:, 0]):
            break
        if len(kept) < len(rows):
            memory = [[part[kept] for part in entry] for entry in memory]
            state = rows, nodes, lengths, energy, gradient, before, scale, share, slack, reach
            rows, nodes, lengths, energy, gradient, before, scale, share, slack, reach = (
                part[kept] for part in state
            )
    return found[0], found[1], (first / found[2]).sqrt() - 1, found[3]


def _first_guess(slack: Tensor, inverse: Tensor, gradient: Tensor) -> Tensor:
    """The inverse Hessian of Σ stepᵀ G step / 2 `slack`, among changes that keep the steps' sum."""
    free = slack * (gradient.view(*slack.shape[:2], -1) @ inverse)
    return torch.addcmul(free, slack, free.sum(1, True) / slack.sum(1, True), value=-1).flatten(1)


def _two_loops(
    gradient: Tensor,
    memory: list[Sequence[Tensor]],
    first_guess: Callable[[Tensor], Tensor],
    scale: Tensor,
) -> Tensor:
    """The inverse Hessian that explains `memory`, applied to `gradient` (Nocedal's recursion)."""
    amounts = []
    for step, change, weight in reversed(memory):
        amounts.append(weight * vecdot(step, gradient)[:, None])
        gradient = gradient.addcmul(amounts[-1], change, value=-1)
    result = scale[:, None] * first_guess(gradient)
    for (step, change, weight), amount in zip(memory, reversed(amounts), strict=True):
        result.addcmul_(step, amount - weight * vecdot(change, result)[:, None])
    return result

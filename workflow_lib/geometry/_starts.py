"""Starting curves that need no data."""

import torch
from torch import Tensor

from workflow_lib.geometry._batches import norm
from workflow_lib.geometry._curves import Curves

DETOUR = 0.3  # how far a detour bulges, as a share of the chord


def straight(pair: Tensor, chord: Tensor) -> Curves:
    """Straight lines from zero to `chord` (n, d)."""
    return Curves.through(pair, torch.stack([torch.zeros_like(chord), chord], 1))


def detours(curves: Curves) -> Curves:
    """Arcs to both sides of each chord, in the plane that its curve bends in."""
    chord = curves.nodes[:, -1]
    unit = chord / norm(chord)[:, None]
    # A curve balanced on a ridge does not bend: the axis most across the chord breaks the tie.
    axis = torch.zeros_like(unit).scatter_(1, unit.abs().argmin(1, keepdim=True), 1)
    side = curves.nodes.mean(1) + 1e-4 * norm(chord)[:, None] * axis
    side = side - (side * unit).sum(1, keepdim=True) * unit
    side = side * (DETOUR * norm(chord) / norm(side))[:, None]
    t = torch.linspace(0, 1, 33, dtype=chord.dtype, device=chord.device)[:, None]
    line, bulge = t * chord[:, None], 4 * t * (1 - t) * side[:, None]
    arcs = Curves.through(curves.pair.repeat(2), torch.cat([line + bulge, line - bulge]))
    return arcs[arcs.nodes.isfinite().all(2).all(1)]  # a line has no sides

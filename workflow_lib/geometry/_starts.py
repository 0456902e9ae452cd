"""Starting curves that need no data."""

import torch
from torch import Tensor

from workflow_lib.geometry._batches import norm
from workflow_lib.geometry._curves import Curves

PLANES = 2
DETOUR = 0.3  # how far a detour bulges, as a share of the chord


def straight(pair: Tensor, chord: Tensor) -> Curves:
    """Straight lines from zero to `chord` (n, d)."""
    return Curves.through(pair, torch.stack([torch.zeros_like(chord), chord], 1))


def detours(curves: Curves) -> Curves:
    """Arcs to both sides of each chord, along the two directions that its curve bends in most."""
    chord = curves.nodes[:, -1]
    d, span = chord.shape[1], norm(chord)[:, None, None]
    unit = chord[:, None] / span
    across = torch.eye(d, dtype=chord.dtype, device=chord.device) - unit.mT * unit
    offsets = (curves.nodes / span).nan_to_num(0, 0, 0) @ across
    # A curve balanced on a ridge does not bend; then any direction across the chord will do.
    directions = torch.linalg.eigh(offsets.mT @ offsets + 1e-3 * across).eigenvectors.mT
    sides = DETOUR * span * directions[:, max(1, d - PLANES) :]
    sides = torch.cat([sides, -sides], 1)
    t = torch.linspace(0, 1, 17, dtype=chord.dtype, device=chord.device)[:, None]
    arcs = t * chord[:, None, None] + 4 * t * (1 - t) * sides[:, :, None]
    return Curves.through(curves.pair.repeat_interleave(sides.shape[1]), arcs.flatten(0, 1))

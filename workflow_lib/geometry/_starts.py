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
    """Arcs around each chord: opposite its curve's main bend, and to both sides of that plane."""
    chord = curves.nodes[:, -1]
    d, span = chord.shape[1], norm(chord)[:, None, None]
    unit = chord[:, None] / span
    across = torch.eye(d, dtype=chord.dtype, device=chord.device) - unit.mT * unit
    offsets = (curves.nodes / span).nan_to_num(0, 0, 0) @ across
    # A curve balanced on a ridge does not bend; then any direction across the chord will do.
    directions = torch.linalg.eigh(offsets.mT @ offsets + 1e-3 * across).eigenvectors.mT
    main, second = directions[:, -1:], directions[:, -2:-1]
    main = torch.where((offsets * main).sum((1, 2), keepdim=True) < 0, -main, main)
    sides = torch.cat([-main, second, -second] if d > 2 else [-main, main], 1)
    sides = DETOUR * span * sides[:, : 0 if d == 1 else None]  # a line has no sides
    t = torch.linspace(0, 1, 17, dtype=chord.dtype, device=chord.device)[:, None]
    arcs = t * chord[:, None, None] + 4 * t * (1 - t) * sides[:, :, None]
    return Curves.through(curves.pair.repeat_interleave(sides.shape[1]), arcs.flatten(0, 1))

"""Decode some codes, and some paths between classes, for the page's interactive view."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from workflow_lib.geometry import geodesic
from workflow_lib.linear.pca import Whitening
from workflow_lib.models.latent_space import LatentSpace

CODES, PATHS, NODES, FRAMES = 400, 8, 57, 8


def main(out: Path, data: Path, metrics: Path, seed: int) -> None:
    space, whitening = LatentSpace.load(metrics), Whitening.load(data)
    shown = np.random.default_rng(seed).permutation(len(space.codes))[:CODES]
    codes, labels = space.codes[shown], np.asarray(space.labels)[shown]
    # Each path ends at the first later code of another class, if there is one.
    ends = [PATHS + row + (labels[PATHS + row :] != labels[row]).argmax() for row in range(PATHS)]
    start, end = codes[:PATHS], codes[np.array(ends)]
    times = torch.linspace(0, 1, NODES, dtype=codes.dtype)
    curves = {"Straight line": start[:, None].lerp(end[:, None], times[:, None])}
    for name, metric in space.metrics.items():
        curves[f"{name.capitalize()} geodesic"] = geodesic(
            metric, start, end, codes=space.codes
        ).points(times)

    def images(z: torch.Tensor) -> np.ndarray:
        return whitening.inverse_transform(space.model.decode(z).detach().float().numpy())

    arrays: dict[str, Any] = {
        "codes": codes,
        "labels": labels,
        "decoded": images(codes),
        "names": list(curves),
        "points": torch.stack(list(curves.values())),
        "frames": [images(curve[:, :: (NODES - 1) // (FRAMES - 1)]) for curve in curves.values()],
    }
    np.savez(out / "explorer.npz", allow_pickle=False, **arrays)

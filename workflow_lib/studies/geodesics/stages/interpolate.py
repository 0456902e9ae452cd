"""Decode equally spaced points on the straight line and on each metric's geodesic."""

from pathlib import Path

import numpy as np
import torch

from workflow_lib.evaluation.curves import Solution, farthest_by_class
from workflow_lib.linear.pca import Whitening
from workflow_lib.models.storage import load_codes, load_model

PAIRS, FRAMES = 3, 9


def main(out: Path, data: Path, model: Path, curves: dict[str, Path]) -> None:
    paths = {name: Solution.load(folder).points for name, folder in curves.items()}
    some = min(paths.values(), key=len)  # the pairs that every metric was given
    farthest = farthest_by_class(some[:, 0], some[:, -1], *load_codes(model))[:PAIRS]
    frames = np.linspace(0, some.shape[1] - 1, FRAMES).round().astype(int)
    codes = {"straight": np.linspace(some[farthest, 0], some[farthest, -1], FRAMES, axis=1)}
    codes |= {name: points[farthest][:, frames] for name, points in paths.items()}
    decode, whitening = load_model(model).decode, Whitening.load(data)
    images = {
        name: whitening.inverse_transform(decode(torch.tensor(z).float()).numpy())
        for name, z in codes.items()
    }
    np.savez(out / "images.npz", allow_pickle=False, **images)

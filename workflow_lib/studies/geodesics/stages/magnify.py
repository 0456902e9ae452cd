"""Evaluate both metrics' magnification factors on the codes, in their box and, in 2D, on a grid."""

from pathlib import Path

import numpy as np

from workflow_lib.evaluation.magnification import measure, plane_grid
from workflow_lib.evaluation.rows import Rows
from workflow_lib.models.latent_space import LatentSpace
from workflow_lib.settings import Context


def main(out: Path, metrics: Path, samples: int, context: Context) -> None:
    space, rows, seed = LatentSpace.load(metrics), Rows(context), int(context["seed"])
    if space.codes.shape[1] == 2:
        np.save(out / "grid.npy", plane_grid(space.codes).numpy())
    for name, metric in space.metrics.items():
        measures = measure(metric, space.codes, samples, seed, out / f"{name}.npz")
        rows.add("magnification", measures, metric=name)
    rows.save(out)

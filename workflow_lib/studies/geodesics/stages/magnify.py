"""Evaluate both metrics' magnification factors on the codes, in their box and, in 2D, on a grid."""

from pathlib import Path

import numpy as np

from workflow_lib.evaluation.magnification import (
    box_samples,
    equation_seconds,
    log10_magnification,
    plane_grid,
    summarise,
    uncertainty_share,
)
from workflow_lib.evaluation.rows import Rows
from workflow_lib.geometry import DecoderMetric
from workflow_lib.models.latent_space import LatentSpace
from workflow_lib.settings import Context


def main(out: Path, metrics: Path, samples: int, context: Context) -> None:
    space, rows, seed = LatentSpace.load(metrics), Rows(context), int(context["seed"])
    places = {"codes": space.codes, "box": box_samples(space.codes, samples, seed)}
    if space.codes.shape[1] == 2:
        places["grid"] = plane_grid(space.codes)
        np.save(out / "grid.npy", places["grid"].numpy())
    for name, metric in space.metrics.items():
        values = {place: log10_magnification(metric, points) for place, points in places.items()}
        np.savez(out / f"{name}.npz", allow_pickle=False, **values)
        measures = summarise(values["codes"], values["box"], seed)
        measures["µs an equation"] = 1e6 * equation_seconds(metric, space.codes[:1000])
        if isinstance(metric, DecoderMetric):
            largest = space.codes[values["codes"].argsort()[-10:]]
            measures["uncertainty share at largest"] = uncertainty_share(metric, largest)
        rows.add("magnification", measures, metric=name)
    rows.save(out)

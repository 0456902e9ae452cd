"""Fit a generator to each class in each fold of one repeat, and sample it."""

from pathlib import Path

import numpy as np

from workflow_lib.augmentation.folds import Place
from workflow_lib.augmentation.generators import synthesise
from workflow_lib.augmentation.settings import AutoencoderSettings, MorphSettings
from workflow_lib.data.splits import Samples
from workflow_lib.evaluation.rows import Rows
from workflow_lib.runtime import resolve_device
from workflow_lib.settings import Context, Device


def main(
    out: Path,
    place: Place,
    method: str,
    settings: AutoencoderSettings | MorphSettings | None,
    files: dict[str, Path],
    count: int,
    context: Context,
    device: Device,
    resume: Path,
) -> None:
    """Without `settings`, `files` has the user's "generator", or the folder of their "samples"."""
    target, recipe = resolve_device(device), settings or files.get("generator")
    if recipe is None:
        recipe = Samples(**np.load(files["samples"] / "made_elsewhere.npz"))  # type: ignore[assignment]
    rows = Rows(context, target)
    if folds := place.folds():
        made = synthesise(rows, method, folds, recipe, count, target, files, resume)
        for index, synthetic in enumerate(made):
            synthetic.save(out / str(index))
    rows.save(out)

"""From a scan's file to a model's input: the same steps for a cohort and for a new scan."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from workflow_lib.mri.grids import Grid, crop_affine, reduced, unit_range
from workflow_lib.mri.images import default_template, load_image, read_slice
from workflow_lib.mri.records import CAPS_SPACE
from workflow_lib.mri.settings import Sizes

TEMPLATE, MASK = "template.nii.gz", "mask.nii.gz"  # in a cohort's folder, if they are the user's


class Prepared(NamedTuple):
    x: np.ndarray  # float32 in [0, 1]
    x_full: np.ndarray | None
    score: float | None  # of the alignment; slices have none


def prepare_volume(
    path: Path, sizes: Sizes, template: Path | None, mask: Path | None, registered: bool
) -> Prepared:
    """N4, affine registration, crop, reduction and min-max scaling; a bad scan is a ValueError."""
    from workflow_lib.mri.registration import align

    brain = load_image(mask) if mask else None
    alignment = align(
        load_image(path), load_image(template or default_template()), brain, registered
    )
    cropped = alignment.resampled(sizes.crop.size, crop_affine(sizes.crop))
    full = unit_range(reduced(cropped, sizes.full_shape)) if sizes.keep_full else None
    return Prepared(unit_range(reduced(cropped, sizes.shape)), full, alignment.score)


def prepare_slice(path: Path, sizes: Sizes, full_shape: Sequence[int] | None) -> Prepared:
    """Reduction and min-max scaling."""
    picture, _ = read_slice(path)
    full = unit_range(reduced(picture, full_shape)) if full_shape else None
    return Prepared(unit_range(reduced(picture, sizes.slice_shape)), full, None)


def model_input(path: Path | str, cohort: Path | str, registered: bool | None = None) -> Prepared:
    """A new scan, prepared like those in the folder `cohort`; a bad scan is a ValueError.

    Unless `registered` says otherwise, a volume is registered if it has no CAPS name and the
    cohort's own volumes were not declared to be registered already.
    """
    path, cohort = Path(path), Path(cohort)
    grid = Grid.load(cohort)
    if grid.kind == "slices":
        full = np.load(cohort / "x_full.npy", mmap_mode="r") if grid.sizes.keep_full else None
        return prepare_slice(path, grid.sizes, None if full is None else full.shape[1:])
    if registered is None:
        registered = CAPS_SPACE in path.name or (grid.kind == "registered" and not grid.simulated)
    template, mask = (
        cohort / name if (cohort / name).exists() else None for name in (TEMPLATE, MASK)
    )
    return prepare_volume(path, grid.sizes, template, mask, registered)

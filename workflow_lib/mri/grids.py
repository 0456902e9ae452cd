"""Voxel grids: the crop, reduction to a smaller shape, and their affines."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from workflow_lib.mri.records import Kind
from workflow_lib.mri.settings import Crop, Sizes
from workflow_lib.settings import Settings


def _width(old: int, new: int) -> float:
    """Old voxels to a new one: a whole number if `new` is `old` divided and rounded down."""
    factor = old // new
    return factor if factor and old // factor == new else old / new


def along_axes(array: np.ndarray, matrices: Sequence[np.ndarray]) -> np.ndarray:
    """Apply one matrix (new, old) to each axis, in float32."""
    for matrix in matrices:  # each step moves the first axis to the end
        array = np.tensordot(array, matrix.astype(np.float32), (0, 1))
    return array


def reduced(array: np.ndarray, shape: Sequence[int], whole: bool = False) -> np.ndarray:
    """Box averages of `array`. From 169 to 84 voxels: pairs, with the odd one dropped.

    That is trilinear interpolation at half the size; unlike it, boxes never alias.
    `whole` drops nothing, and splits voxels instead.
    """
    if array.shape == tuple(shape):
        return array
    matrices = []
    for old, new in zip(array.shape, shape, strict=True):
        width = old / new if whole else _width(old, new)
        covered = np.clip(width * np.arange(new + 1)[:, None] - np.arange(old), 0, 1)
        matrices.append(np.diff(covered, axis=0) / width)
    return along_axes(array, matrices)


def reduction_affine(old: Sequence[int], new: Sequence[int]) -> np.ndarray:
    """From the voxel indices of a `reduced` volume to those of the original, (4, 4)."""
    widths = np.array([_width(*pair) for pair in zip(old, new, strict=True)])
    affine = np.diag([*widths, 1.0])
    affine[:3, 3] = (widths - 1) / 2
    return affine


def crop_affine(crop: Crop, shape: Sequence[int] | None = None) -> np.ndarray:
    """Voxel indices to mm (4, 4), for the crop itself or for it `reduced` to `shape`."""
    affine = reduction_affine(crop.size, shape or crop.size)
    affine[:3, 3] += crop.origin
    return affine


def unit_range(array: np.ndarray) -> np.ndarray:
    """Min-max scaling to [0, 1], in float32."""
    low, high = array.min(), array.max()
    if not low < high:
        raise ValueError("it is blank inside the crop")
    return ((array - low) / (high - low)).astype(np.float32)


class Grid(Settings):
    """grid.json. Affines map voxel indices to mm in the template's space; slices have none."""

    title: str
    simulated: bool
    kind: Kind
    sizes: Sizes
    affine: list[list[float]] | None
    full_affine: list[list[float]] | None

    @classmethod
    def of(cls, title: str, kind: Kind, sizes: Sizes, simulated: bool = False) -> "Grid":
        affine, full = (
            crop_affine(sizes.crop, shape).tolist() if kind != "slices" else None
            for shape in (sizes.shape, sizes.full_shape)
        )
        return cls(
            title=title,
            simulated=simulated,
            kind=kind,
            sizes=sizes,
            affine=affine,
            full_affine=full if sizes.keep_full else None,
        )

    @classmethod
    def load(cls, folder: Path) -> "Grid":
        return cls.model_validate_json((folder / "grid.json").read_bytes())

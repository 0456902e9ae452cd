"""Reads image and NIfTI files into one array, and resamples them to one size."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from workflow_lib.data.own.arrays import Stored
from workflow_lib.data.own.limits import check_size, reading
from workflow_lib.data.settings import DataError, Size

Shape = tuple[int, ...]
IMAGES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".gif", ".webp", ".pgm", ".ppm")
NIFTI = (".nii",)
# Pillow goes by content and not by name, and would hand PostScript to an interpreter.
_DECODERS = ("PNG", "JPEG", "TIFF", "BMP", "GIF", "WEBP", "PPM")
_ORIENTATION = 274  # the EXIF tag; values above 4 swap the sides


def resample(array: np.ndarray, shape: Shape) -> np.ndarray:
    """Resize the last axes by linear interpolation, averaging over each new cell when shrinking."""
    array = array.astype(np.float32, copy=False)
    for axis, new in enumerate(shape, array.ndim - len(shape)):
        if (old := array.shape[axis]) != new:
            centres = (np.arange(new) + 0.5) * old / new - 0.5
            gaps = np.abs(np.arange(old) - centres[:, None]) / max(1, old / new)
            weights = np.maximum(0, 1 - gaps).astype(np.float32)
            weights /= weights.sum(1, keepdims=True)
            array = np.moveaxis(np.tensordot(weights, array, (1, axis)), 0, axis)
    return array


def shrunk(shape: Shape, size: Size) -> Shape:
    """`shape` with its longest side at most `size`."""
    longest = size[sum(side > 1 for side in shape) > 2] if isinstance(size, tuple) else size
    factor = min(1, (longest or max(shape)) / max(shape))
    return tuple(max(1, round(side * factor)) for side in shape)


def in_unit_range(pixels: np.ndarray) -> np.ndarray:
    """Unsigned 8- and 16-bit pixels divided by their largest possible value; others unchanged."""
    if pixels.dtype.kind == "u" and pixels.itemsize <= 2:
        return pixels.astype(np.float32) / np.iinfo(pixels.dtype).max
    return pixels.astype(np.float32)


def sides(shape: Shape) -> str:
    return " × ".join(map(str, shape))


def read_images(folder: Path, files: Sequence[Path], size: Size) -> Stored:
    """Grey images (n, height, width)."""
    from PIL import Image, ImageOps

    shapes = []
    for path in files:
        with reading(path, "an image"), Image.open(path, formats=_DECODERS) as image:
            if image.format == "TIFF" and getattr(image, "n_frames", 1) > 1:
                raise DataError(f"{path} is a stack; save each plane alone, or the stack as NIfTI")
            turned = image.format == "JPEG" and image.getexif().get(_ORIENTATION, 1) > 4
            shapes.append(image.size if turned else image.size[::-1])
    stored, coloured = _allocate(folder, shapes, size), 0
    for row, path in enumerate(files):
        with reading(path, "an image"), Image.open(path, formats=_DECODERS) as image:
            upright = ImageOps.exif_transpose(image)
            if upright.mode[0] in "IF":
                pixels = in_unit_range(np.asarray(upright))
            else:
                colours = in_unit_range(np.asarray(upright.convert("RGBA")))
                coloured += bool(np.ptp(colours[..., :3], axis=-1).max() > 0.1)
                pixels, alpha = in_unit_range(np.asarray(upright.convert("L"))), colours[..., 3]
                # Dark ink gets a white ground, and light ink a black one.
                pixels = alpha * pixels + (1 - alpha) * ((alpha * pixels).sum() < alpha.sum() / 2)
        stored.x[row] = resample(pixels, stored.x.shape[1:])
    if coloured:
        stored.notes.append(f"Colour was turned to grey in {coloured:,} of {len(files):,} images.")
    return stored


def read_volumes(folder: Path, files: Sequence[Path], size: Size) -> Stored:
    """Volumes (n, x, y, z) turned to the nearest RAS orientation; single slices become images."""
    import nibabel

    images: list[Any] = []
    shapes = []
    for path in files:
        with reading(path, "NIfTI"):
            images.append(image := nibabel.load(path))
            if np.prod(images[-1].shape[3:]) > 1:
                raise DataError(
                    f"{path} is a series of {images[-1].shape[3]} volumes; save one volume a "
                    "file, or choose other files with `pattern`"
                )
            shape = (*images[-1].shape, 1)[:3]
            check_size(path, (1, *shape))
            axes = nibabel.io_orientation(images[-1].affine)[:, 0].argsort()
            shapes.append(tuple(shape[axis] for axis in axes))
    stored, grids = _allocate(folder, shapes, size), []
    for row, (path, image) in enumerate(zip(files, images, strict=True)):
        with reading(path, "NIfTI"):
            voxels = np.asarray(image.dataobj, np.float32).reshape((*image.shape, 1)[:3])
            turned = nibabel.as_closest_canonical(nibabel.Nifti1Image(voxels, images[row].affine))
            voxels = np.nan_to_num(np.asarray(turned.dataobj), nan=0, posinf=0, neginf=0)
        stored.x[row] = resample(voxels, stored.x.shape[1:])
        steps = np.divide(voxels.shape, stored.x.shape[1:])
        grids.append(turned.affine @ nibabel.affines.from_matvec(np.diag(steps), (steps - 1) / 2))
    if not np.allclose(grids, grids[0], atol=0.1):
        stored.notes.append(
            "The volumes lie on different grids, and were not registered: a voxel need not be the "
            "same place in each."
        )
    stored.affine = grids[0].tolist()
    if 1 in stored.x.shape[1:]:
        stored.x = stored.x.squeeze(1 + stored.x.shape[1:].index(1))
    return stored


def _allocate(folder: Path, shapes: Sequence[Shape], size: Size) -> Stored:
    """Room for all files at the commonest shape."""
    usual, count = Counter(shapes).most_common(1)[0]
    if count == 1:
        usual = tuple(np.median(shapes, axis=0).astype(int).tolist())
    shape, notes = shrunk(usual, size), []
    check_size(folder, (len(shapes), *shape), cure="shrink them with `size`")
    if other := sum(found != usual for found in shapes):
        notes.append(
            f"{other:,} of {len(shapes):,} files have another size than {sides(usual)}, and were "
            "stretched to it. If they show something else, choose files with `pattern`."
        )
    if shape != usual:
        notes.append(f"Shrunk from {sides(usual)} to {sides(shape)}; `size` sets the longest side.")
    return Stored(np.empty((len(shapes), *shape), np.float32), notes=notes)

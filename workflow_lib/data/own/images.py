"""Reads image and NIfTI files into one array, and resamples them to one size."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from workflow_lib.data.own.limits import check_size, reading
from workflow_lib.data.own.resampling import Shape, in_unit_range, resample, shrunk, sides
from workflow_lib.data.own.stored import LUMA, Stored
from workflow_lib.data.settings import DataError, Reading, Size

IMAGES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".gif", ".webp", ".pgm", ".ppm")
NIFTI = (".nii",)
# Pillow goes by content and not by name, and would hand PostScript to an interpreter.
_DECODERS = ("PNG", "JPEG", "TIFF", "BMP", "GIF", "WEBP", "PPM")
_ORIENTATION = 274  # the EXIF tag; values above 4 swap the sides


def read_images(folder: Path, files: Sequence[Path], options: Reading) -> Stored:
    """Upright images (n, height, width), or (n, height, width, 3) if any is in colour."""
    from PIL import Image, ImageOps

    shapes, channels = [], 1
    for path in files:
        with reading(path, "an image"), Image.open(path, formats=_DECODERS) as image:
            if image.format == "TIFF" and getattr(image, "n_frames", 1) > 1:
                raise DataError(f"{path} is a stack; save each plane alone, or the stack as NIfTI")
            # Pillow gives a TIFF's size as already turned.
            turned = image.format != "TIFF" and image.getexif().get(_ORIENTATION, 1) > 4
            shapes.append(image.size if turned else image.size[::-1])
            if options.colour and Image.getmodebase(image.mode) != "L":
                channels = 3
    stored, coloured = _allocate(folder, shapes, options.size, channels), False
    for row, path in enumerate(files):
        with reading(path, "an image"), Image.open(path, formats=_DECODERS) as image:
            upright = ImageOps.exif_transpose(image)
            if upright.mode[0] in "IF":
                pixels = in_unit_range(np.asarray(upright))[None]
            else:
                layers = in_unit_range(np.asarray(upright.convert("RGBA"))).transpose(2, 0, 1)
                pixels, alpha = layers[:3], layers[3]
                grey = np.tensordot(LUMA, pixels, 1)[None]
                coloured = coloured or np.ptp(pixels * alpha, axis=0).max() > 0.1
                # Dark ink gets a white ground, and light ink a black one.
                ground = (1 - alpha) * ((alpha * grey).sum() < alpha.sum() / 2)
                pixels = (alpha * (pixels if channels > 1 else grey) + ground).clip(0, 1)
        stored.x[row] = resample(pixels, stored.x.shape[1:3]).transpose(1, 2, 0)
    if coloured and channels > 1:
        stored.channels = 3
    else:
        stored.x = stored.x.mean(3)
    return stored


def read_volumes(folder: Path, files: Sequence[Path], options: Reading) -> Stored:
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
    stored, grids = _allocate(folder, shapes, options.size), []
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


def _allocate(folder: Path, shapes: Sequence[Shape], size: Size, *channels: int) -> Stored:
    """Room for all files at the commonest shape."""
    usual, count = Counter(shapes).most_common(1)[0]
    if count == 1:
        usual = tuple(np.median(shapes, axis=0).astype(int).tolist())
    shape, notes = shrunk(usual, size), []
    check_size(folder, (len(shapes), *shape, *channels), cure="shrink them with `size`")
    if other := sum(found != usual for found in shapes):
        notes.append(
            f"{other:,} of {len(shapes):,} files have another size than {sides(usual)}, and were "
            "stretched to it. If they show something else, choose files with `pattern`."
        )
    if shape != usual:
        notes.append(f"Shrunk from {sides(usual)} to {sides(shape)}; `size` sets the longest side.")
    return Stored(folder, np.empty((len(shapes), *shape, *channels), np.float32), notes=notes)

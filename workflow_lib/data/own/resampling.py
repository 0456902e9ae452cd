"""Sizes and units of images and volumes."""

import numpy as np

from workflow_lib.data.settings import Size

Shape = tuple[int, ...]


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

"""Samples back in the user's terms: a table's own columns, or image and NIfTI files."""

from pathlib import Path

import numpy as np
import pandas as pd

from workflow_lib.data.own.data import Data, dense

MOST_DECIMALS = 6


def as_table(x: np.ndarray, data: Data) -> pd.DataFrame:
    """Rows `x` (m, features) under the columns of `data`.

    A category takes its likeliest level. A number is kept within the column's range and gets as
    many decimals as the column has, so counts stay whole.
    """
    columns, start = {}, 0
    for column in data.columns:
        part = slice(start, start := start + len(column.features))
        values, known = x[:, part].astype(float), dense(data.x[:, part])
        if len(column.levels) == 2:
            values = np.hstack([1 - values, values])
        if column.levels:
            columns[column.name] = np.array(column.levels)[values.argmax(1)]
        else:
            columns[column.name] = _like(values[:, 0], known[~np.isnan(known)])
    return pd.DataFrame(columns)


def _like(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    if not len(known):
        return np.full(len(values), np.nan)
    values = values.clip(known.min(), known.max())
    for decimals in range(MOST_DECIMALS + 1):
        if np.allclose(known.round(decimals), known, 1e-7, 0):
            return values.round(decimals) if decimals else values.round().astype(np.int64)
    return values


def write_pictures(x: np.ndarray, data: Data, folder: Path) -> list[str]:
    """A file for each image or volume, in the units of `data`; returns the files' names."""
    import nibabel
    from PIL import Image

    nifti = data.affine is not None or data.kind == "volumes"
    plain = 0 <= data.x.min() <= data.x.max() <= 1
    if data.channels > 1 and not plain:  # no common format holds colour as floats
        x, plain = (x - data.x.min()) / np.ptp(data.x), True
    names = [
        f"{row + 1:05}.{'nii.gz' if nifti else 'png' if plain else 'tif'}" for row in range(len(x))
    ]
    for name, sample in zip(names, x, strict=True):
        if nifti:
            affine = np.array(data.affine or np.eye(4))
            nibabel.save(nibabel.Nifti1Image(sample, affine), folder / name)
        else:
            pixels = (255 * sample.clip(0, 1)).round().astype(np.uint8) if plain else sample
            Image.fromarray(pixels).save(folder / name)
    return names

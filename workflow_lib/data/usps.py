"""Reads the USPS digits."""

import gzip
import zlib
from pathlib import Path

import numpy as np

from workflow_lib.data.sources import located

SIDE = 16


def read_usps(path: Path) -> np.ndarray:
    """Images (n, 256) in [0, 1], from a file or the folder of its download."""
    try:
        with gzip.open(located(path), "rt") as file:
            table = np.loadtxt(file, ndmin=2)
        if table.shape[1] != 1 + SIDE**2 or not (np.abs(table[:, 1:]) <= 1).all():
            raise ValueError("a line must be a digit, then 256 values from -1 to 1")
    except (gzip.BadGzipFile, EOFError, zlib.error, ValueError) as error:
        raise ValueError(f"{path} is not a whole gzipped USPS file: {error}") from error
    return (table[:, 1:] + 1) / 2

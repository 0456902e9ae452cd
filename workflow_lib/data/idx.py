"""Reads IDX files, the format of MNIST."""

import math
import re
from pathlib import Path

import numpy as np

from workflow_lib.data.own.limits import check_size, read_bytes, reading

TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}


def is_idx(path: Path) -> bool:
    return bool(re.search(r"(\.idx\d?|ubyte)(\.gz)?$", path.name.lower()))


def read_idx(path: Path) -> np.ndarray:
    """The array in a file of any type, gzipped or not."""
    with reading(path, "an IDX file"):
        raw = read_bytes(path)
        if len(raw) < 8 or raw[:2] != b"\0\0" or raw[2] not in TYPES:
            raise ValueError("wrong header")
        shape = np.frombuffer(raw, ">u4", count=raw[3], offset=4).tolist()
        check_size(path, shape)
        values = np.frombuffer(raw, TYPES[raw[2]], offset=4 + 4 * len(shape))
        if len(values) != math.prod(shape):
            raise ValueError(f"{len(values):,} of {math.prod(shape):,} values")
        return values.reshape(shape)

"""Reads NumPy files. Sizes are checked from headers, and nothing is unpickled."""

import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import IO

import numpy as np

from workflow_lib.data.idx import is_idx
from workflow_lib.data.own.cells import fold, listed
from workflow_lib.data.own.limits import check_size, open_bytes, reading
from workflow_lib.data.own.stored import Stored
from workflow_lib.data.own.table import Table
from workflow_lib.data.settings import DataError, Reading, matrix_market

SAMPLE_KEYS = ("x", "data", "images", "features")
LABEL_KEYS = ("y", "labels", "label", "target")


def read_npy(path: Path) -> np.ndarray:
    with reading(path, "a NumPy array"), path.open("rb") as file:
        return _read_array(path, file)


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype]:
    formats = np.lib.format
    old = formats.read_magic(file) == (1, 0)
    shape, _, dtype = (formats.read_array_header_1_0 if old else formats.read_array_header_2_0)(
        file
    )
    return shape, dtype


def _read_array(path: Path, file: IO[bytes]) -> np.ndarray:
    shape, dtype = _header(file)
    if dtype.hasobject:
        raise DataError(
            f"{path} holds pickled Python objects, which could run code and are never loaded; "
            "save numbers with .astype(float) and text with .astype(str)"
        )
    check_size(path, shape or [1])
    file.seek(0)
    return np.lib.format.read_array(file, allow_pickle=False)


def read_npz(path: Path, options: Reading) -> Stored:
    """The samples are the array "x", or the only one with several axes. Vectors are columns."""
    arrays = {}
    with reading(path, "a NumPy archive"), zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            with archive.open(name) as file:
                arrays[name.removesuffix(".npy")] = _read_array(path, file)
    if {"format", "shape", "data"} <= arrays.keys():  # as `scipy.sparse.save_npz` writes
        from scipy import sparse

        with reading(path, "a sparse matrix"):
            (matrix := sparse.load_npz(path).tocsr()).check_format()
        return Stored(path, matrix)
    x = arrays.pop(_samples_key(path, {key: array.shape for key, array in arrays.items()}))
    named = arrays.pop("feature_names", np.empty(0))
    vectors = {k: a.ravel() for k, a in arrays.items() if a.shape in ((len(x),), (len(x), 1))}
    for key, array in arrays.items():
        if key not in vectors and fold(key) in (*LABEL_KEYS, fold(options.label or "")):
            raise DataError(
                f"{path}: '{key}' has the shape {array.shape}; it needs one label for each of the "
                f"{len(x)} samples"
            )
    label = next((key for key in vectors if fold(key) in LABEL_KEYS), None)
    features = named.astype(str).tolist() if named.shape == x.shape[1:] else None
    table = Table.of(path, vectors, options) if vectors else None
    return Stored(path, x, table, label, features=features)


def _samples_key(path: Path, shapes: dict[str, tuple[int, ...]]) -> str:
    wide = [key for key, shape in shapes.items() if len(shape) > 1]
    keys = [key for key in wide if fold(key) in SAMPLE_KEYS] or wide
    if len(keys) != 1:
        raise DataError(f"{path} holds the arrays {listed(shapes, 20)}; save the samples as 'x'")
    return keys[0]


def holds_images(path: Path) -> bool:
    """Whether the samples are images or volumes, from headers alone: planning needs to know."""
    shape: Sequence[int] = ()
    if path.is_dir():
        return matrix_market(path) is None
    with reading(path, "an array"):
        if path.suffix.lower() == ".npy":
            with path.open("rb") as file:
                shape = _header(file)[0]
        elif path.suffix.lower() == ".npz":
            with zipfile.ZipFile(path) as archive:
                shapes = {n[:-4]: _header(archive.open(n))[0] for n in archive.namelist()}
            shape = () if "format" in shapes else shapes[_samples_key(path, shapes)]
        elif is_idx(path):
            with open_bytes(path) as file:
                shape = np.frombuffer(file.read(4 * file.read(4)[3]), ">u4").tolist()
    return sum(side > 1 for side in shape[1:]) > 1

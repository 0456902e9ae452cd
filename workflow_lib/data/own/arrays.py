"""Reads NumPy, IDX and AnnData files. Sizes are checked from headers, and nothing is unpickled."""

import math
import re
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

import numpy as np

from workflow_lib.data.own.cells import fold, listed
from workflow_lib.data.own.limits import check_size, open_bytes, read_bytes, reading
from workflow_lib.data.own.table import Table
from workflow_lib.data.settings import DataError, Reading

SAMPLE_KEYS = ("x", "data", "images", "features")
LABEL_KEYS = ("y", "labels", "label", "target")
IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}


@dataclass
class Stored:
    """Samples that are not a table's cells, with what the file says about each."""

    x: np.ndarray
    table: Table | None = None  # a row for each sample
    label: str | None = None  # the table's column to use if the user names none
    names: list[str] | None = None
    features: list[str] | None = None
    group: np.ndarray | None = None
    notes: list[str] = field(default_factory=list)
    affine: list[list[float]] | None = None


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
    return Stored(x, Table.of(path, vectors, options) if vectors else None, label, None, features)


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
        return True
    with reading(path, "an array"):
        if path.suffix.lower() == ".npy":
            with path.open("rb") as file:
                shape = _header(file)[0]
        elif path.suffix.lower() == ".npz":
            with zipfile.ZipFile(path) as archive:
                shapes = {n[:-4]: _header(archive.open(n))[0] for n in archive.namelist()}
            shape = shapes[_samples_key(path, shapes)]
        elif is_idx(path):
            with open_bytes(path) as file:
                shape = np.frombuffer(file.read(4 * file.read(4)[3]), ">u4").tolist()
    return sum(side > 1 for side in shape[1:]) > 1


def is_idx(path: Path) -> bool:
    return bool(re.search(r"(\.idx\d?|ubyte)(\.gz)?$", path.name.lower()))


def read_any_idx(path: Path) -> np.ndarray:
    """An IDX file of any type, gzipped or not."""
    with reading(path, "an IDX file"):
        raw = read_bytes(path)
        if len(raw) < 8 or raw[:2] != b"\0\0" or raw[2] not in IDX_TYPES:
            raise ValueError("wrong header")
        shape = np.frombuffer(raw, ">u4", count=raw[3], offset=4).tolist()
        check_size(path, shape)
        values = np.frombuffer(raw, IDX_TYPES[raw[2]], offset=4 + 4 * len(shape))
        if len(values) != math.prod(shape):
            raise ValueError(f"{len(values):,} of {math.prod(shape):,} values")
        return values.reshape(shape)


def read_anndata(path: Path, options: Reading) -> Stored:
    """`X`, dense or sparse, with `obs` as its table and the index of `var` as feature names."""
    import h5py
    from scipy import sparse

    def vector(node: Any) -> np.ndarray:
        if isinstance(node, h5py.Dataset) and "categories" not in node.attrs:
            return node[()]
        if isinstance(node, h5py.Dataset):  # as anndata 0.7 wrote categories
            levels, codes = node.file[node.attrs["categories"]][()], node[()]
        elif "categories" in node:
            levels, codes = vector(node["categories"]), node["codes"][()]
        else:  # a nullable array
            return np.where(node["mask"][()], "", node["values"][()].astype(object))
        return np.append(levels.astype(object), "")[codes]  # the code -1 is a missing value

    def index(frame: Any) -> list[str]:
        return Table.of(path, {"": vector(frame[frame.attrs["_index"]])}, Reading()).text(0)

    with reading(path, "AnnData 0.7 or later"), h5py.File(path) as file:
        if "X" not in file:
            raise DataError(f"{path} has no matrix X; copy a layer to X and save it again")
        matrix, obs = file["X"], file["obs"]
        dense = isinstance(matrix, h5py.Dataset)
        shape = tuple(map(int, matrix.shape if dense else matrix.attrs["shape"]))
        check_size(path, shape, cure="keep the most variable genes, or a subset of the cells")
        if dense:
            x = matrix[()]
        else:
            form = {"csr_matrix": sparse.csr_array, "csc_matrix": sparse.csc_array}
            parts = tuple(matrix[part][()] for part in ("data", "indices", "indptr"))
            stored = form[matrix.attrs["encoding-type"]](parts, shape=shape)
            stored.check_format()  # a wrong index would be written outside the array
            x = stored.toarray()
        columns = {name: vector(obs[name]) for name in obs if name != "__categories"}
        return Stored(x, Table.of(path, columns, options), None, index(obs), index(file["var"]))

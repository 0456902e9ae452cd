"""Reads AnnData and 10x Genomics files. A sparse matrix stays sparse."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from workflow_lib.data.own.cells import listed, tidy
from workflow_lib.data.own.data import Matrix
from workflow_lib.data.own.limits import MAX_STORED, check_size, open_bytes, read_bytes, reading
from workflow_lib.data.own.stored import Stored
from workflow_lib.data.own.table import Table, as_cell
from workflow_lib.data.settings import DataError, Reading, matrix_market

_CURE = "keep the most variable genes, or a subset of the cells"
_GENES = "Gene Expression"  # as 10x names the kind of feature


def texts(values: Any) -> list[str]:
    return [tidy(as_cell(value)) for value in np.asarray(values).tolist()]


def choose_matrix(path: Path, present: Collection[str], layer: str | None) -> tuple[str, list[str]]:
    """Which of "X", "raw/X", "layers/…" and "obsm/…" to read, and a note on the other choices."""
    keys = {"raw" if key == "raw/X" else key.rpartition("/")[2]: key for key in sorted(present)}
    if layer is None and "X" not in keys and len(keys) == 1:
        layer = next(iter(keys))
    if (layer or "X") not in keys:
        raise DataError(
            f"{path} has no matrix '{layer or 'X'}'; set `layer` to one of {listed(keys, 20)}"
        )
    others = [name for name, key in keys.items() if key.startswith(("raw", "layers"))]
    notes = [f"X was read. To read {listed(others)} instead, set `layer`."]
    return keys[layer or "X"], notes if others and layer is None else []


def read_anndata(path: Path, options: Reading) -> Stored:
    """`X` or `layer`, with `obs` as its table and the index of `var` as feature names."""
    import h5py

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
        return texts(vector(frame[frame.attrs["_index"]]))

    with reading(path, "AnnData 0.7 or later"), h5py.File(path) as file:
        present = [f"{part}/{key}" for part in ("layers", "obsm") for key in file.get(part, ())]
        present += [key for key in ("X", "raw/X") if key in file]
        key, notes = choose_matrix(path, present, options.layer)
        if isinstance(node := file[key], h5py.Dataset):
            check_size(path, node.shape, cure=_CURE)
            x = node[()]
        else:
            by_row = {"csr_matrix": True, "csc_matrix": False}[node.attrs["encoding-type"]]
            x = _sparse(path, node, tuple(node.attrs["shape"]), by_row)
        obs, genes = file["obs"], file["raw/var" if key == "raw/X" else "var"]
        # A name with a slash is stored as nested groups, so the attribute is the only true list.
        order = obs.attrs.get("column-order", [name for name in obs if name != "__categories"])
        names = dict.fromkeys([obs.attrs["_index"], *order])
        table = Table.of(path, {name: vector(obs[name]) for name in names}, options)
        features = None if key.startswith("obsm") else index(genes)
        return Stored(path, x, table, None, index(obs), features, notes=notes)


def _sparse(path: Path, node: Any, shape: tuple[int, ...], by_row: bool) -> Matrix:
    """HDF5 converts as it reads, so no wider copy is held."""
    check_size(path, shape[:1])
    check_size(path, (1, len(node["data"])), MAX_STORED, _CURE)
    kinds = {"data": np.float32, "indices": np.int32, "indptr": np.int32}
    parts = tuple(node[part].astype(kind)[()] for part, kind in kinds.items())
    x = (sparse.csr_array if by_row else sparse.csc_array)(parts, shape=shape)
    x.check_format()  # a wrong index would be written outside an array
    x.sum_duplicates()
    return x.tocsr()


def is_10x(path: Path) -> bool:
    return path.suffix.lower() == ".h5" or matrix_market(path) is not None


def read_10x(path: Path) -> Stored:
    """Cell Ranger's counts, from its HDF5 file or its Matrix Market folder."""
    matrix = matrix_market(path)
    x, cells, genes, kinds = _read_folder(matrix) if matrix else _read_hdf5(path)
    if x.shape != (len(cells), len(genes)):
        raise DataError(
            f"{path}: the matrix is of {x.shape[0]:,} cells and {x.shape[1]:,} features, but "
            f"{len(cells):,} and {len(genes):,} are named; copy the files again"
        )
    notes = []
    if _GENES in kinds and len(set(kinds)) > 1:
        kept = [index for index, kind in enumerate(kinds) if kind == _GENES]
        notes.append(f"Left out, as not genes: {len(kinds) - len(kept):,} features.")
        x, genes = x[:, kept], [genes[index] for index in kept]
    return Stored(path, x, names=cells, features=genes, notes=notes)


def _read_hdf5(path: Path) -> tuple[Matrix, list[str], list[str], list[str]]:
    import h5py

    with reading(path, "a 10x Genomics matrix"), h5py.File(path) as file:
        (node,) = file.values()  # "matrix", or before version 3 the genome's name
        x = _sparse(path, node, tuple(node["shape"][()][::-1]), by_row=True)
        genes = node["features/name" if "features" in node else "gene_names"]
        kinds = node.get("features/feature_type", [])
        return x, texts(node["barcodes"]), texts(genes), texts(kinds)


def _read_folder(matrix: Path) -> tuple[Matrix, list[str], list[str], list[str]]:
    from scipy.io import mminfo, mmread

    def rows(*names: str) -> list[list[str]]:
        prefix = matrix.name.partition("matrix.mtx")[0]  # GEO puts the sample's name first
        paths = (matrix.with_name(f"{prefix}{n}.tsv{end}") for n in names for end in (".gz", ""))
        if (path := next(filter(Path.is_file, paths), None)) is None:
            raise DataError(f"{matrix} needs {prefix}{names[0]}.tsv.gz beside it")
        with reading(path, "a list of names"):
            return [line.split("\t") for line in read_bytes(path).decode().splitlines()]

    cells, genes = rows("barcodes"), rows("features", "genes")
    with reading(matrix, "a Matrix Market file"):
        _, count, entries, *_ = mminfo(matrix)
        check_size(matrix, [count])
        check_size(matrix, (1, entries), MAX_STORED, _CURE)
        with open_bytes(matrix) as file:
            x = sparse.coo_array(mmread(file))
        x.data = x.data.astype(np.float32)
    names = [gene[:2][-1] for gene in genes]
    return x.T.tocsr(), [cell[0] for cell in cells], names, [g[2] for g in genes if len(g) > 2]

"""From a `datasets` entry to `Data`: picks the reader, and joins labels and a test file to it."""

from pathlib import Path

import numpy as np

from workflow_lib.data.idx import is_idx, read_idx
from workflow_lib.data.own.arrays import read_npy, read_npz
from workflow_lib.data.own.data import Data
from workflow_lib.data.own.folders import read_folder
from workflow_lib.data.own.images import IMAGES, NIFTI
from workflow_lib.data.own.settling import settle
from workflow_lib.data.own.single_cell import is_10x, read_10x, read_anndata
from workflow_lib.data.own.stored import Stored
from workflow_lib.data.own.summaries import without_summaries
from workflow_lib.data.own.table import Table
from workflow_lib.data.own.tables import TABLES, extension, read_table
from workflow_lib.data.settings import DataError, Dataset

_ADVICE = {
    (".xls", ".xlsb", ".ods", ".numbers"): "save it as .xlsx or CSV",
    (".pkl", ".pickle", ".joblib", ".pt", ".pth"): (
        "such files can run code when loaded, so save the data as CSV, Parquet or .npz"
    ),
    (".zip", ".tar", ".tgz", ".7z"): "unpack it",
    IMAGES + NIFTI: "it is one sample, so give the folder that holds them all",
}


def read_dataset(dataset: Dataset) -> Data:
    stored = read_stored(dataset)
    if (test := dataset.test_set()) is not None:
        stored = stored.followed_by(read_stored(test))
    return settle(stored, dataset)


def read_stored(dataset: Dataset) -> Stored:
    path, kind = dataset.path, extension(dataset.path)
    if dataset.layer and kind != ".h5ad":
        raise DataError(f"{path} has no layers; `layer` is for AnnData")
    if is_10x(path):
        stored = read_10x(path)
    elif path.is_dir():
        return read_folder(dataset)
    elif kind in TABLES:
        if dataset.annotations is not None:
            raise DataError(f"{path} is a table, which takes no `annotations`; join the two")
        return Stored(path, None, without_summaries(read_table(path, dataset.roles, dataset)))
    elif kind == ".h5ad":
        stored = read_anndata(path, dataset)
    elif kind == ".npz":
        stored = read_npz(path, dataset)
    elif kind == ".npy" or is_idx(path):
        stored = Stored(path, _read_array(path))
    else:
        known = (
            f"use one of {', '.join(TABLES)}, .npy, .npz, .h5ad, 10x, IDX, or a folder of images"
        )
        cure = next((text for kinds, text in _ADVICE.items() if kind in kinds), known)
        raise DataError(f"{path}: this kind of file is not read; {cure}")
    stored = stored.shaped(dataset)
    if (source := dataset.annotation_file()) is not None:
        _annotate(stored, source, dataset)
    return stored


def _read_array(path: Path) -> np.ndarray:
    return read_idx(path) if is_idx(path) else read_npy(path)


def _annotate(stored: Stored, source: Path, dataset: Dataset) -> None:
    """Rows are matched by the samples' names if a column holds those, and else by their order."""
    if extension(source) in TABLES:
        table = read_table(source, dataset.roles, dataset)
    else:
        table = Table.of(source, {dataset.label or "label": _read_array(source).ravel()}, dataset)
    for index in table.cells if stored.names else ():
        places = {text: row for row, text in enumerate(table.text(index))}
        rows = np.array([places.get(name, -1) for name in stored.names or ()])
        if len(places) == len(table) and (kept := np.flatnonzero(rows >= 0)).size > len(table) / 2:
            if lost := len(rows) - len(kept):
                stored.notes.append(f"Left out, with no row in `annotations`: {lost:,} samples.")
                stored.x = stored.x[kept]
            table = table.take(rows[kept])
            stored.names = table.text(index)
            break
    if len(table) != len(stored):
        raise DataError(
            f"{source} has {len(table):,} rows, but {stored.path} has {len(stored):,} samples; it "
            "needs a row for each, in the same order (`header: 0` if it has none)"
        )
    stored.table, stored.label = table, table.names[0] if len(table.names) == 1 else None

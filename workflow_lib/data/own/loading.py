"""From a `datasets` entry to `Data`: picks the reader, then settles labels, names and groups."""

from dataclasses import replace

import numpy as np

from workflow_lib.data.own.arrays import (
    Stored,
    is_idx,
    read_anndata,
    read_any_idx,
    read_npy,
    read_npz,
)
from workflow_lib.data.own.cells import listed, numbered
from workflow_lib.data.own.data import Column, Data
from workflow_lib.data.own.features import read_features
from workflow_lib.data.own.folders import read_folder
from workflow_lib.data.own.images import IMAGES, NIFTI, in_unit_range, resample, shrunk, sides
from workflow_lib.data.own.roles import Labels, read_groups, read_labels, with_copies
from workflow_lib.data.own.table import Table
from workflow_lib.data.own.tables import TABLES, extension, read_table
from workflow_lib.data.settings import DataError, Dataset

LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # as Pillow turns colour to grey
_ADVICE = {
    (".xls", ".xlsb", ".ods", ".numbers"): "save it as .xlsx or CSV",
    (".pkl", ".pickle", ".joblib", ".pt", ".pth"): (
        "such files can run code when loaded, so save the data as CSV, Parquet or .npz"
    ),
    (".zip", ".tar", ".tgz", ".7z"): "unpack it",
    IMAGES + NIFTI: "it is one sample, so give the folder that holds them all",
}


def read_dataset(dataset: Dataset) -> Data:
    if dataset.path.is_file() and extension(dataset.path) in TABLES:
        data = _from_table(dataset)
    else:
        data = _from_stored(dataset, _read_stored(dataset))
    groups, notes = with_copies(data.groups, data.x)
    if (names := numbered(data.names)) != data.names:
        notes.append("Some row names repeat, and were numbered: 'a', 'a (2)'.")
    notes = data.notes + notes + _remarks(data)
    return replace(data, names=names, groups=groups, notes=notes, source=dataset.path.name)


def _expected(dataset: Dataset) -> list[str]:
    return [name for name in (dataset.label, dataset.group, dataset.id) if name]


def _from_table(dataset: Dataset) -> Data:
    if dataset.annotations is not None:
        raise DataError(f"{dataset.path} is a table, which takes no `annotations`; join the two")
    table = read_table(dataset.path, _expected(dataset), dataset)
    if not len(table):
        raise DataError(f"{dataset.path} has no rows; it needs one for each sample")
    labels = read_labels(table, dataset.label)
    table = table.take(labels.rows)
    features = read_features(table, labels.y)
    names, groups, notes = _identities(table, features.identifiers)
    notes = table.notes + labels.notes + features.notes + notes
    return Data(
        features.x, labels.y, labels.classes, names, groups, features.columns, notes, labels.title
    )


def _identities(table: Table, found: list[int]) -> tuple[list[str], np.ndarray, list[str]]:
    """Row names and groups, from the columns that the user named or else from those `found`."""
    named = [table.find(table.options.id)] if table.options.id else []
    texts = {index: table.text(index) for index in named + found}
    best = named or sorted(found, key=lambda index: -len(set(texts[index])))
    cells = texts[best[0]] if best else [""] * len(table)
    names = [cell or f"{table.unit} {line}" for cell, line in zip(cells, table.lines, strict=True)]
    return names, *read_groups(table, list(texts))


def _read_stored(dataset: Dataset) -> Stored:
    path, kind = dataset.path, extension(dataset.path)
    if path.is_dir():
        return read_folder(dataset)
    if kind == ".h5ad":
        stored = read_anndata(path, dataset)
    elif kind == ".npz":
        stored = read_npz(path, dataset)
    elif kind == ".npy" or is_idx(path):
        stored = Stored(read_npy(path) if kind == ".npy" else read_any_idx(path))
    else:
        known = f"use one of {', '.join(TABLES)}, .npy, .npz, .h5ad, IDX, or a folder of images"
        cure = next((text for kinds, text in _ADVICE.items() if kind in kinds), known)
        raise DataError(f"{path}: this kind of file is not read; {cure}")
    _shape_samples(stored, dataset)
    if (source := dataset.annotation_file()) is not None:
        if extension(source) in TABLES:
            stored.table = read_table(source, _expected(dataset), dataset)
        else:
            vector = read_any_idx(source) if is_idx(source) else read_npy(source)
            stored.table = Table.of(source, {dataset.label or "label": vector.ravel()}, dataset)
        stored.label = stored.table.names[0] if len(stored.table.names) == 1 else None
        if len(stored.table) != len(stored.x):
            raise DataError(
                f"{source} has {len(stored.table):,} rows, but {path} has {len(stored.x):,} "
                "samples; it needs a row for each, in the same order (`header: 0` if it has none)"
            )
    return stored


def _shape_samples(stored: Stored, dataset: Dataset) -> None:
    """Bring an array to the form of `Data.x`."""
    x = stored.x
    if x.dtype.kind not in "biuf" or not 2 <= x.ndim <= 5 or not x.size:
        raise DataError(
            f"{dataset.path} holds {x.dtype.name} values of the shape {x.shape}; it needs real "
            "numbers, as (samples, features), (samples, height, width) or (samples, x, y, z)"
        )
    x = x.reshape(len(x), *([side for side in x.shape[1:] if side > 1] or [1]))
    if x.ndim == 2:
        stored.x = x.astype(np.float32 if x.dtype == np.float32 else float)
        return
    x = in_unit_range(x)
    if x.ndim == 4 and 3 in (x.shape[1], x.shape[3]):
        x = np.moveaxis(x, 3 if x.shape[3] == 3 else 1, 3) @ LUMA
        stored.notes.append("The axis of length 3 was taken for colour, and turned to grey.")
    if x.ndim == 5:
        raise DataError(f"{dataset.path} has volumes of several channels, {x.shape}; save one")
    stored.x = resample(x, shape := shrunk(x.shape[1:], dataset.size))
    if shape != x.shape[1:]:
        stored.notes.append(f"Shrunk from {sides(x.shape[1:])} to {sides(shape)} (`size`).")


def _from_stored(dataset: Dataset, stored: Stored) -> Data:
    x, table, notes = stored.x, stored.table, stored.notes
    if table is None and (wanted := _expected(dataset)):
        raise DataError(
            f"{dataset.path} has no column '{wanted[0]}'; give a table or a vector of labels as "
            "`annotations`"
        )
    for sample in (row for row in range(len(x)) if not np.isfinite(x[row]).all()):
        if x.ndim > 2 or np.isinf(x[sample]).any():
            name = stored.names[sample] if stored.names else sample + 1
            raise DataError(f"{dataset.path}, sample {name}: a value is not finite; replace it")
    labels = Labels(np.arange(len(x)))
    names, groups = [f"row {row + 1}" for row in labels.rows], labels.rows
    if table is not None:
        labels = read_labels(table, dataset.label or stored.label)
        names, groups, more = _identities(table.take(labels.rows), [])
        notes = notes + table.notes + labels.notes + more
    if stored.names and (dataset.id is None or dataset.path.is_dir()):
        names = [stored.names[row] for row in labels.rows]
    if stored.group is not None and dataset.group is None:
        groups = np.unique(stored.group[labels.rows], return_inverse=True)[1]
    columns: list[Column] = []
    if x.ndim == 2:
        x, columns = _select(dataset, x, stored.features)
    x = x if len(labels.rows) == len(x) else x[labels.rows]
    return Data(
        x,
        labels.y,
        labels.classes,
        names,
        groups,
        columns,
        notes,
        labels.title,
        affine=stored.affine,
    )


def _select(
    dataset: Dataset, x: np.ndarray, features: list[str] | None
) -> tuple[np.ndarray, list[Column]]:
    """Apply `features` and `ignore` to a matrix, whose columns are 1, 2, … if it names none."""
    titles = numbered(features or [str(index + 1) for index in range(x.shape[1])])
    header = Table(dataset.path, titles, [], np.empty(0))
    ignored = {header.find(name) for name in dataset.ignore or ()}
    chosen = [header.find(name) for name in dataset.features or ()] or range(len(titles))
    kept = [index for index in chosen if index not in ignored]
    return x if kept == list(range(len(titles))) else x[:, kept], [Column(titles[i]) for i in kept]


def _remarks(data: Data) -> list[str]:
    if data.kind != "table":
        return []
    notes, features, gaps = [], np.array(data.features, object), np.isnan(data.x)
    if gaps.any():
        notes.append(
            f"{gaps.sum():,} values are missing, in {listed(features[gaps.any(0)])}. They are NaN "
            "in `x`; the studies fill them in from the training rows."
        )
    if (flat := np.fmax.reduce(data.x) == np.fmin.reduce(data.x)).any() and len(data) > 1:
        notes.append(f"Constant, so without effect: {listed(features[flat])}.")
    return notes

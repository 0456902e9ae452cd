"""From samples as they were found to `Data`: labels, features, names, groups and split.

Every source passes through here, so all get the same guards.
"""

import numpy as np
from scipy import sparse

from workflow_lib.data.own.cells import fold, listed, numbered
from workflow_lib.data.own.data import Column, Data, Matrix
from workflow_lib.data.own.features import read_features
from workflow_lib.data.own.guards import with_copies, with_remarks, without_label_copies
from workflow_lib.data.own.likeness import originals
from workflow_lib.data.own.roles import (
    Labels,
    candidates,
    name_starts,
    read_groups,
    read_labels,
    read_split,
)
from workflow_lib.data.own.stored import Stored
from workflow_lib.data.own.subjects import find_subjects
from workflow_lib.data.own.table import Table, without_marks
from workflow_lib.data.settings import DataError, Reading


def settle(stored: Stored, options: Reading) -> Data:
    if not len(stored):
        raise DataError(f"{stored.path} has no rows; it needs one for each sample")
    if (table := stored.table) is None and options.roles:
        raise DataError(
            f"{stored.path} has no column '{options.roles[0]}'; give a table or a vector of labels "
            "as `annotations`"
        )
    labels, notes = Labels(np.arange(len(stored))), stored.notes
    if table is not None:
        labels = read_labels(table, options.label or stored.label)
        table, notes = table.take(labels.rows), notes + table.notes + labels.notes
    rows, identifiers = labels.rows, []
    if stored.x is None and table is not None:
        found = read_features(table)
        x, columns, identifiers = found.x, found.columns, found.identifiers
        notes = notes + found.notes
    else:
        x, columns = _selected(stored, options)
        x = x if len(rows) == len(stored) else x[rows]

    def line(row: int) -> str:
        return table.line(row) if stored.x is None and table else f"row {rows[row] + 1}"

    names = given = _names(stored, table, rows, identifiers)
    names = [name or line(row) for row, name in enumerate(names)] if "" in names else names
    if (distinct := numbered(names)) != names:
        notes = [*notes, "Some row names repeat, and were numbered: 'a', 'a (2)'."]
    groups = np.arange(len(rows))
    if options.group and table:
        groups = read_groups(table, options.group)
    elif stored.group is not None:
        groups = np.unique(stored.group[rows], return_inverse=True)[1]
    split = np.where(rows < len(stored) - stored.tested, "train", "test") if stored.tested else None
    data = Data(
        x,
        labels.y,
        labels.classes,
        distinct,
        groups,
        columns,
        notes,
        labels.title,
        stored.path.name,
        stored.affine,
        stored.channels,
        read_split(table, options.split) if options.split and table else split,
        rows,
    )
    spelt = {fold(name) for name in options.trusted}
    trusted = {column.name for column in columns if spelt and fold(column.name) in spelt}
    first = originals(data.x)
    if options.group is None:
        repeating = [*candidates(data, table, stored.x is None), *name_starts(given)]
        data = find_subjects(data, repeating, first)
    data = with_remarks(without_label_copies(data, trusted), line, trusted)
    if data.split is not None and (shared := _spanning(data).sum()):
        raise DataError(
            f"{stored.path}: {shared:,} rows, such as {line(int(_spanning(data).argmax()))}, belong to "
            "subjects that also lie in a later split, so the test would not be of new subjects. "
            "Put each subject in one split, or set `group` to false if the rows are independent"
        )
    data = with_copies(data, first)
    if data.split is not None and (copied := _spanning(data)).any():
        note = f"Left out, as copies of held-out samples: {copied.sum():,} samples."
        data = data.take(~copied).noted(note)
    return data


def _spanning(data: Data) -> np.ndarray:
    """A mask of the rows whose group also lies in a later split."""
    order = (data.split != "train").astype(int) + (data.split == "test")  # type: ignore[union-attr]
    latest = np.zeros(data.groups.max() + 1, int)
    np.maximum.at(latest, data.groups, order)
    return order < latest[data.groups]


def _names(stored: Stored, table: Table | None, rows: np.ndarray, found: list[int]) -> list[str]:
    """From `id`, else the source's own names, else the most varied of the identifiers `found`."""
    if table and table.options.id and not (stored.names and stored.table and stored.path.is_dir()):
        return table.text(table.options.id)
    if stored.names:
        return [stored.names[row] for row in rows]
    texts = [table.text(index) for index in found] if table else []
    return max(texts, key=lambda cells: len(set(cells)), default=[""] * len(rows))


def _selected(stored: Stored, options: Reading) -> tuple[Matrix, list[Column]]:
    """The samples, with `features`, `ignore` and `missing` applied to a matrix."""
    x = stored.x
    values = x.data if sparse.issparse(x) else x
    gaps_allowed = x.ndim == 2 and not sparse.issparse(x)
    if not np.isfinite(values.sum(dtype=float)):
        bad = np.flatnonzero(np.isinf(values) if gaps_allowed else ~np.isfinite(values))
        for place in bad[:1]:
            sparse_row = sparse.issparse(x) and np.searchsorted(x.indptr, place, "right") - 1
            row = sparse_row if sparse.issparse(x) else place // x[0].size
            name = stored.names[row] if stored.names else row + 1
            raise DataError(f"{stored.path}, sample {name}: a value is not finite; replace it")
    if x.ndim > 2:
        return x, []
    header, described = stored.header, stored.table
    # A name under `ignore` may be one of the annotations, which are no features anyway.
    ignore = [
        n for n in options.ignore or () if header.has(n) or not (described and described.has(n))
    ]
    ignored = set(header.indices(ignore))
    chosen = header.indices(options.features) or range(len(header.names))
    if not (kept := [index for index in chosen if index not in ignored]):
        raise DataError(f"{stored.path} has no feature left after ignoring {listed(ignore)}")
    among = 0 if stored.features else x.shape[1]
    x = x if kept == list(range(x.shape[1])) else x[:, kept]
    columns = [Column(header.names[index], among=among) for index in kept]
    return without_marks(x, options) if gaps_allowed else x, columns

"""Data that are already in memory: arrays, sparse matrices, data frames and AnnData objects.

pandas and anndata are never imported: their objects are known by their attributes.
"""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from workflow_lib.data.own.cells import listed
from workflow_lib.data.own.data import Column, Data, Matrix
from workflow_lib.data.own.features import indicators, level_texts, titles_of
from workflow_lib.data.own.limits import check_size
from workflow_lib.data.own.loading import read_dataset, read_stored
from workflow_lib.data.own.molecules import fragment_counts
from workflow_lib.data.own.settling import settle
from workflow_lib.data.own.single_cell import choose_matrix, texts
from workflow_lib.data.own.stored import Stored
from workflow_lib.data.own.summaries import without_summaries
from workflow_lib.data.own.table import Header, Table
from workflow_lib.data.settings import DataError, Dataset, Reading

_HERE = Path("the data")  # stands for a file's name in messages


def as_data(x: Any, y: Any = None, groups: Any = None, **options: Any) -> Data:
    """`x` as `Data`, under the guards that a file gets. It is never changed, and seldom copied.

    `x` is an array, a sparse matrix, a data frame, an AnnData object, a path or `Data`. `y`,
    `groups` and the option `split` are columns' names, or vectors. Rows without a label are left
    out, and `Data.rows` has the places of the others.
    """
    given = {"label": y, "group": groups, "split": options.pop("split", None)}
    vectors = {role: value for role, value in given.items() if np.ndim(value) > 0}
    options |= {r: value for r, value in given.items() if value is not None and r not in vectors}
    if isinstance(x, Data):
        if options or vectors:
            raise DataError("`Data` has its labels, groups and columns; give it alone")
        return x
    if isinstance(x, str | PathLike):
        if not vectors:
            return read_dataset(_dataset(x, options))
        stored = read_stored(reading := _dataset(x, options))
    else:
        stored = _stored(x, reading := Reading(**options))  # type: ignore[assignment]
    table, names = stored.table, {}
    for role, vector in vectors.items():
        if np.shape(vector) not in ((len(stored),), (len(stored), 1)):
            raise DataError(
                f"the {role}s have the shape {np.shape(vector)}; give one for each of the "
                f"{len(stored):,} samples"
            )
        name = own if isinstance(own := getattr(vector, "name", None), str) and own else role
        cells = Table.of(_HERE, {name: _vector(vector).ravel()}, Reading())
        while table and table.has(name):
            name = f"{name} (given)"
        table = table.with_column(name, cells.text(0)) if table else replace(cells, names=[name])
        names[role] = name
    if table and stored.x is None:
        table = without_summaries(table)
    settings = reading.model_copy(update=names)
    return settle(replace(stored, table=table and replace(table, options=settings)), settings)


def features_like(x: Any, columns: Sequence[Column], **options: Any) -> Matrix:
    """New samples `x` as the features of `columns`, which are those of some earlier `Data`.

    Columns are matched by name where both sides have names, and else by position. Categories are
    coded as before, and an unseen level counts as missing. `options` are those of `load`.
    """
    if isinstance(x, Data):
        if not columns or x.features == (wanted := [n for c in columns for n in c.features]):
            return x.x
        return x.x[:, _places(Header(_HERE, x.features), wanted)]
    named = isinstance(x, str | PathLike)
    stored = read_stored(_dataset(x, options)) if named else _stored(x, Reading(**options))
    if not columns:
        return stored.x
    if stored.x is not None:
        if stored.x.ndim > 2:
            raise DataError(f"{stored.path} holds images, but the fit was to a table")
        wanted = [name for column in columns for name in column.features]
        if stored.features and not columns[0].among:
            places = _places(stored.header, wanted)
        elif stored.x.shape[1] == len(wanted):
            places = list(range(len(wanted)))
        else:
            places = _positions(stored.path, stored.x.shape[1], columns, len(wanted))
        return stored.x if places == list(range(stored.x.shape[1])) else stored.x[:, places]
    table = stored.table
    assert table is not None
    if columns[0].among:
        places = _positions(table.path, len(table.names), columns, len(columns))
    elif not table.named and len(table.names) == len(columns):
        places = list(range(len(columns)))
    else:
        places = _places(
            Header(table.path, titles_of(table)), [c.smiles or c.name for c in columns]
        )
    parts, counted = [], {}
    for place, column in zip(places, columns, strict=True):
        if column.smiles:
            if place not in counted:
                counts, found = fragment_counts(table, place, None)
                counted[place] = dict(zip((c.name for c in found), counts.T, strict=True))
            parts.append(counted[place].get(column.name, np.zeros(len(table))))
        elif column.levels:
            parts.append(indicators(level_texts(table, place), column.levels))
        else:
            parts.append(table.numbers(place))
    return np.column_stack(parts)


def _places(header: Header, names: Sequence[str]) -> list[int]:
    if missing := [name for name in dict.fromkeys(names) if not header.has(name)]:
        raise DataError(f"{header.path} lacks columns that the fit had: {listed(missing, 10)}")
    return header.indices(names)


def _positions(path: Path, width: int, columns: Sequence[Column], count: int) -> list[int]:
    """Of unnamed columns, among as many as the fit was given, or as it used."""
    if width == columns[0].among:
        return [int(column.name) - 1 for column in columns]
    if width != count:
        raise DataError(
            f"{path} has {width:,} columns, but the fit had {columns[0].among or count:,}"
        )
    return list(range(count))


def _dataset(path: Any, options: dict[str, Any]) -> Dataset:
    if not Path(path).expanduser().exists():
        raise DataError(f"{path}: there is no such file or folder")
    return Dataset.model_validate({"path": path, **options})


def _stored(x: Any, options: Reading) -> Stored:
    if hasattr(x, "obs") and hasattr(x, "var_names"):
        return _of_anndata(x, options).shaped(options)
    if hasattr(x, "columns") and hasattr(x, "items"):
        check_size(_HERE, x.shape)
        index = None if x.index.dtype.kind in "iu" and not x.index.name else x.index
        names = None if index is None else [" ".join(texts(np.atleast_1d(n))) for n in index]
        table = _of_frame(x, options)
        if list(x.columns) == list(range(x.shape[1])):  # pandas' stand-ins for names
            numbers = [str(place + 1) for place in range(x.shape[1])]
            table = table if options.roles else replace(table, names=numbers, named=False)
        for level in range(index.nlevels) if index is not None else ():  # it may name subjects
            title = str(x.index.names[level] or f"row names{f' {level + 1}' * bool(level)}")
            if not table.has(title) and not x.index.get_level_values(level).is_unique:
                table = table.with_column(title, texts(x.index.get_level_values(level)))
                table.aside.append(len(table.names) - 1)
        return Stored(_HERE, None, table, names=names)
    if hasattr(x, "detach"):  # a tensor
        x = x.detach().cpu()
    if not sparse.issparse(x) and (x := np.asarray(x)).dtype.kind in "OUS" and x.ndim == 2:
        columns = {str(place + 1): cells for place, cells in enumerate(x.T)}
        return Stored(_HERE, None, replace(Table.of(_HERE, columns, options), named=False))
    return Stored(_HERE, x).shaped(options)


def _vector(values: Any) -> np.ndarray:
    return np.asarray(values.detach().cpu() if hasattr(values, "detach") else values)


def _of_frame(frame: Any, options: Reading) -> Table:
    names = [str(name) for name in frame.columns]
    if all(isinstance(kind, np.dtype) and kind.kind == "f" for kind in frame.dtypes):
        return Table.of(_HERE, zip(names, frame.to_numpy().T, strict=True), options)
    return Table.of(_HERE, zip(names, (c for _, c in frame.items()), strict=True), options)


def _of_anndata(cells: Any, options: Reading) -> Stored:
    matrices = {f"layers/{key}": cells.layers[key] for key in cells.layers if key is not None}
    matrices |= {f"obsm/{key}": cells.obsm[key] for key in getattr(cells, "obsm", ())}
    matrices |= {"X": cells.X, "raw/X": getattr(cells.raw, "X", None)}
    present = [key for key, matrix in matrices.items() if matrix is not None]
    key, notes = choose_matrix(_HERE, present, options.layer)
    x = matrices[key]
    x = x.to_memory() if hasattr(x, "to_memory") else x  # a file opened as `backed`
    genes = None if key.startswith("obsm") else (cells.raw if key == "raw/X" else cells).var_names
    return Stored(
        _HERE,
        x if sparse.issparse(x) else np.asarray(x),
        _of_frame(cells.obs, options) if cells.obs.shape[1] else None,
        names=texts(cells.obs_names),
        features=None if genes is None else texts(genes),
        notes=notes,
    )

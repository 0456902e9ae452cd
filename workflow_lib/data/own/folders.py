"""A folder of images or NIfTI files, labelled by its subfolders or by a table."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np

from workflow_lib.data.own.cells import fold, label_key, listed
from workflow_lib.data.own.images import IMAGES, NIFTI, read_images, read_volumes
from workflow_lib.data.own.limits import MAX_CLASSES, check_size
from workflow_lib.data.own.names import looks_like_identifier
from workflow_lib.data.own.notes import Note
from workflow_lib.data.own.stored import Stored
from workflow_lib.data.own.table import Table
from workflow_lib.data.own.tables import TABLES, extension, read_table
from workflow_lib.data.settings import DataError, Dataset, visible_files

FOLDER = "folder"  # the column that holds the name of each file's own folder


def read_folder(dataset: Dataset) -> Stored:
    folder, everything = dataset.path, visible_files(dataset.path)
    files, notes = _choose(dataset, everything), list[str]()
    if unread := [p.name for p in everything if extension(p) in (".dcm", ".heic", ".pdf", ".svg")]:
        notes.append(
            Note(f"Skipped, as their format is not read: {len(unread):,}.", _files(unread))
        )
    names = [path.relative_to(folder).as_posix() for path in files]
    wanted = dataset.roles
    table = _find_table(dataset, everything, [name for name in wanted if fold(name) != FOLDER])
    group = None
    if table is not None:
        rows, column = _match(table, names, dataset.id)
        if lost := [name for name, row in zip(names, rows, strict=True) if row < 0]:
            notes.append(Note(f"Left out, with no row in the table: {len(lost):,}.", _files(lost)))
        if spare := len(table) - len(set(rows[rows >= 0])):
            notes.append(f"{spare:,} rows of the table have no file.")
        kept = np.flatnonzero(rows >= 0)
        files, names, rows = [files[i] for i in kept], [names[i] for i in kept], rows[kept]
        table = table.take(rows)
        group = np.array(table.text(column))
    parents = np.array([Path(name).parent.name for name in names], object)
    if table is None:
        table = Table.of(folder, {FOLDER: parents}, dataset)
        table.unit = "file"
    elif not table.has(FOLDER):
        table = table.with_column(FOLDER, parents)
    for name in wanted:  # before the slow part
        table.find(name)

    read = read_volumes if extension(files[0]) in NIFTI else read_images
    stored = read(folder, files, dataset)
    stored.table, stored.names, stored.group = table, names, group
    stored.notes += notes
    subjects = [re.search(r"(?:^|/)(sub-[a-zA-Z0-9]+)", name) for name in names]
    if all(subjects):  # BIDS
        stored.group = np.array([subject[1] for subject in subjects if subject])
    elif 2 <= len(set(parents) - {""}) <= min(MAX_CLASSES, len(files) - 1):
        stored.label = FOLDER if fold(dataset.group or "") != FOLDER else None
    return stored


def _files(names: Sequence[str]) -> str:
    return f"The files: {listed(names)}."


def _choose(dataset: Dataset, everything: Sequence[Path]) -> list[Path]:
    folder, pattern = dataset.path, (dataset.pattern or "*").lower()
    files = [
        path
        for path in everything
        if extension(path) in IMAGES + NIFTI
        and any(
            fnmatchcase(name.lower(), pattern)
            for name in (path.name, path.relative_to(folder).as_posix())
        )
    ]
    if not files:
        raise DataError(
            f"{folder} holds no image or NIfTI file"
            + (f" that matches '{dataset.pattern}'; correct `pattern`" if dataset.pattern else "")
            + f". The formats are {', '.join(IMAGES + NIFTI)}; for a table, give the file's path"
        )
    if len({extension(path) in NIFTI for path in files}) > 1:
        raise DataError(f"{folder} holds both images and NIfTI files; choose with `pattern`")
    check_size(folder, [len(files)])
    return files


def _find_table(dataset: Dataset, everything: Sequence[Path], wanted: list[str]) -> Table | None:
    """`annotations`, or the table at the top of the folder that has the `wanted` columns."""
    if dataset.annotations is not None:
        return read_table(dataset.annotations, wanted, dataset)
    if not wanted:
        return None
    beside = [p for p in everything if p.parent == dataset.path and extension(p) in TABLES]
    beside = [path for path in beside if extension(path) != ".txt"] or beside
    tables = [read_table(path, wanted, dataset) for path in beside]
    tables = [table for table in tables if all(map(table.has, wanted))] or tables
    if len(tables) != 1:
        raise DataError(
            f"{dataset.path} holds {len(tables)} tables that could give '{wanted[0]}'; name one as "
            f"`annotations`, or use `label: {FOLDER}` if each class has its own subfolder"
        )
    return tables[0]


def _match(table: Table, names: Sequence[str], id_column: str | None) -> tuple[np.ndarray, int]:
    """Each file's row, or -1, and the column that gave it: the one that names the most files."""
    keys = [_keys(name) for name in names]
    columns = [table.find(id_column)] if id_column else range(min(len(table.names), 200))
    roles = {table.find(n) for n in (table.options.label,) if n and table.has(n)}
    best: tuple[tuple[int, bool], int, list[list[int]]] = ((0, True), 0, [])
    for column in (column for column in columns if column not in roles):
        rows: dict[object, list[int]] = {}
        for row, text in enumerate(table.text(column)):
            rows.setdefault(label_key(text.replace("\\", "/").removeprefix("./")), []).append(row)
        found = [next((rows[key] for key in some if key in rows), []) for some in keys]
        reached = len({some[0] for some in found if some})
        score = reached, looks_like_identifier(table.names[column])
        best = max(best, (score, column, found), key=lambda entry: entry[0])
    (reached, _), column, found = best
    if not reached:
        raise DataError(
            f"{table.path} has no column that names files such as '{names[0]}'; add one with each "
            "file's name, or with the start of its name, and give it as `id`"
        )
    for name, some in zip(names, found, strict=True):
        if len(some) > 1:
            raise DataError(
                f"{table.place(column, some[1])} and {table.unit} {table.lines[some[0]]} both name "
                f"'{name}'; keep one row for each file, or give another column as `id`"
            )
    matched = np.array([some[0] if some else -1 for some in found])
    table.notes.append(f"Files were matched to rows by the column '{table.title(column)}'.")
    return matched, column


def _keys(name: str) -> list[object]:
    """How a table may name a file, the most exact first: path, name, start of name, folder."""
    *folders, base = name.split("/")
    paths = [name, re.sub(r"\.[^./]+(\.gz)?$", "", name, flags=re.IGNORECASE)]
    starts = [base[: mark.start()] for mark in re.finditer(r"[-_. ]", base) if mark.start()]
    return [label_key(key) for key in (*paths, base, *reversed(starts), *reversed(folders))]

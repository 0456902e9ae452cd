"""The columns that are not features: labels and groups."""

import hashlib
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from workflow_lib.data.own.cells import MISSING, fold, label_key, listed, readings, unify
from workflow_lib.data.own.limits import MAX_CLASSES
from workflow_lib.data.own.table import Table
from workflow_lib.data.settings import DataError

FEW_GROUPS = 10  # an identifier with fewer values names sites or batches, not subjects


@dataclass
class Labels:
    """The rows that are kept, and their classes."""

    rows: np.ndarray
    y: np.ndarray | None = None
    classes: list[str] = field(default_factory=list)
    title: str = "label"
    notes: list[str] = field(default_factory=list)


def read_labels(table: Table, column: str | None) -> Labels:
    """Rows with no label, or with one that `classes` does not list, are left out."""
    options, notes = table.options, []
    if column is None:
        if options.classes:
            raise DataError(f"{table.path}: `classes` needs a `label` column; name it")
        return Labels(np.arange(len(table)))
    texts, title = table.text(column), table.title(column)
    marks = {text for text in set(texts) if text and fold(text) in MISSING}
    # Among words, "NA" may be North America. Among numbers it is a missing value.
    if all(map(readings, others := set(texts) - marks - {""})) and others:
        texts = ["" if text in marks else text for text in texts]
    elif marks := {mark for mark in marks if fold(mark) not in ("none", "-")}:
        notes.append(
            f"{listed(sorted(marks))} is read as a class. If not, list it under `missing`."
        )
    if not options.exact_labels:
        texts, merged = unify(texts)
        if merged:
            pairs = [f"{old}' as '{new}" for old, new in merged.items()]
            notes.append(f"Labels were read alike: {listed(pairs)}. Else set `exact_labels`.")
    if blank := [int(line) for line, text in zip(table.lines, texts, strict=True) if not text]:
        notes.append(f"Left out, with no label: {table.unit} {listed(blank)}.")
    if options.classes:
        texts = _regrouped(table, title, texts)
    rows = np.flatnonzero([bool(text) for text in texts])
    counts = Counter(texts[row] for row in rows)
    classes = sorted(counts, key=lambda text: (label_key(text), text))
    if not classes:
        raise DataError(f"{table.path}: the column '{title}' is empty; fill it in, or drop `label`")
    if len(classes) > MAX_CLASSES or len(classes) > max(10, len(rows) / 2):
        raise DataError(
            f"{table.path}: the label '{title}' has {len(classes):,} different values in "
            f"{len(rows):,} rows; it must name classes, {MAX_CLASSES} at most. Bin a measurement "
            "first, or choose some values with `classes`"
        )
    if rare := [name for name in classes if counts[name] < 3]:
        notes.append(f"Classes of one or two samples, perhaps misspelt: {listed(rare)}.")
    places = {name: place for place, name in enumerate(classes)}
    return Labels(rows, np.array([places[texts[row]] for row in rows]), classes, title, notes)


def _regrouped(table: Table, title: str, texts: list[str]) -> list[str]:
    """The labels under the names that `classes` gives them; "" for those that it does not list."""
    key = str if table.options.exact_labels else label_key
    present, names = {key(text) for text in set(texts)}, {}
    for name, labels in (table.options.classes or {}).items():
        for label in labels:
            if key(label) not in present or key(label) in names:
                raise DataError(
                    f"{table.path}: `classes` lists '{label}' twice, or it is not in the column "
                    f"'{title}'; that has {listed(sorted(set(texts) - {''}), 20)}"
                )
            names[key(label)] = name
    return [names.get(key(text), "") for text in texts]


def read_groups(table: Table, identifiers: list[int]) -> tuple[np.ndarray, list[str]]:
    """Group numbers (n,) from `group`, or else from an identifier whose values repeat."""
    if (column := table.options.group) is not None:
        if table.options.label and table.find(column) == table.find(table.options.label):
            raise DataError(f"{table.path}: '{column}' is the label; `group` must name the subject")
        texts, _ = unify(table.text(column))
        if "" in texts:
            raise DataError(
                f"{table.place(column, texts.index(''))} is empty; give every row its group, so "
                "that no subject is both trained and tested on"
            )
        return np.unique(texts, return_inverse=True)[1], []
    for index in identifiers:
        texts = [text or f"\0{row}" for row, text in enumerate(table.text(index))]
        values, groups = np.unique(texts, return_inverse=True)
        if min(FEW_GROUPS, len(table) / 2) <= len(values) < len(table):
            return groups, [
                f"The values of '{table.title(index)}' repeat, so rows that share one stay in one "
                "split. To group by another column, set `group`."
            ]
    return np.arange(len(table)), []


def with_copies(groups: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Groups joined where they share an identical sample: a copy must not test its original."""
    digests = [hashlib.blake2b(sample.tobytes(), digest_size=16).hexdigest() for sample in x]
    _, first, kinds = np.unique(digests, return_index=True, return_inverse=True)
    if not (copies := len(x) - len(first)):
        return groups, []
    links = coo_array((np.ones(len(x)), (groups, groups[first[kinds]])), shape=(len(x), len(x)))
    joined = connected_components(links, directed=False)[1][groups]
    # In coarse data, such as a few yes-or-no answers, different subjects give equal rows.
    if np.bincount(joined).max() > max(np.bincount(groups).max() * 2, len(x) / 10):
        return groups, [f"{copies:,} samples equal an earlier one; so many are taken for chance."]
    note = f"Samples that are copies of an earlier one: {copies:,}. Copies stay in one split."
    return np.unique(joined, return_inverse=True)[1], [note]

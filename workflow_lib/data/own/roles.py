"""The columns that are not features: labels, groups and splits."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from workflow_lib.data.own.cells import MISSING, fold, label_key, listed, readings, unify
from workflow_lib.data.own.data import Data, dense
from workflow_lib.data.own.features import level_texts, titles_of
from workflow_lib.data.own.limits import MAX_CLASSES
from workflow_lib.data.own.names import PERSON, looks_like_identifier, spaced, split_of
from workflow_lib.data.own.notes import Note
from workflow_lib.data.own.subjects import MANY_ROWS, NAME_START, Candidate, Evidence
from workflow_lib.data.own.table import Table
from workflow_lib.data.settings import DataError

NARROW = 100  # columns; in a wider table, numbers are tried as subjects only near its two ends
_LAST_PART = re.compile(r"[-_ /][^-_ /]+$")
_TRUTHS = {"true": ("yes", "y", "on"), "false": ("no", "n", "off")}  # as YAML reads these words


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
    options, notes = table.options, list[str]()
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
        if pairs := [f"{old}' as '{new}" for old, new in merged.items()]:
            text = "Labels that differ only in spelling were read alike. Else set `exact_labels`."
            notes.append(Note(text, f"They are {listed(pairs)}."))
    if blank := [abs(int(line)) for line, text in zip(table.lines, texts, strict=True) if not text]:
        notes.append(f"Left out, with no label: {table.unit} {listed(blank)}.")
    if options.classes:
        texts = _regrouped(table, title, texts)
    rows = np.flatnonzero([bool(text) for text in texts])
    counts = Counter(filter(None, texts))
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
        text = f"Classes of one or two samples, perhaps misspelt: {len(rare)}."
        notes.append(Note(text, f"They are {listed(rare)}."))
    places = {name: place for place, name in enumerate(classes)}
    return Labels(rows, np.array([places[text] for text in texts if text]), classes, title, notes)


def _regrouped(table: Table, title: str, texts: list[str]) -> list[str]:
    """The labels under the names that `classes` gives them; "" for those that it does not list."""
    key = str if table.options.exact_labels else label_key
    present, names = {key(text): text for text in set(texts)}, {}
    for name, labels in (table.options.classes or {}).items():
        for given in labels:
            words = [given, *_TRUTHS.get(given, ())]
            label = next((word for word in words if key(word) in present), None)
            if label is None or key(label) in names:
                raise DataError(
                    f"{table.path}: `classes` lists '{given}' twice, or it is not in the column "
                    f"'{title}'; that has {listed(sorted(set(texts) - {''}), 20)}"
                    + ". In YAML, put quotes around yes, no, on and off"
                    * (given in _TRUTHS)
                )
            names[key(label)] = present[key(label)] if name == given in _TRUTHS else name
    return [names.get(key(text), "") for text in texts]


def _ranks(texts: Sequence[str]) -> np.ndarray:
    """(n,): equal for S1 and s1, and for 1, 01 and 1.0, but not for 1.1 and 1.10; -1 for a blank."""
    keys = {text: re.sub(r"^0*(\d+)(\.0+)?$", r"\1", fold(text)) for text in set(texts)}
    ranks = {key: rank for rank, key in enumerate(sorted(set(keys.values()) - {""}))}
    return np.array([ranks.get(keys[text], -1) for text in texts])


def read_groups(table: Table, column: str) -> np.ndarray:
    """Group numbers (n,) from the column that the user named."""
    if table.options.label and table.find(column) == table.find(table.options.label):
        raise DataError(f"{table.path}: '{column}' is the label; `group` must name the subject")
    if (groups := _ranks(table.text(column))).min() < 0:
        raise DataError(
            f"{table.place(column, int(groups.argmin()))} is empty; give every row its group, so "
            "that no subject is both trained and tested on"
        )
    return groups


def read_split(table: Table, column: str) -> np.ndarray:
    """Each row's split (n,). Without test rows, the validation rows are the test set."""
    texts, name = table.text(column), spaced(table.title(column))
    parts = {text: split_of(text) for text in set(texts)}
    if ("train" in name) != ("test" in name):  # a flag, such as is_test
        on, off = ("train", "test") if "train" in name else ("test", "train")
        flags = dict.fromkeys(("1", "1.0", "true", "yes"), on)
        flags |= dict.fromkeys(("0", "0.0", "false", "no"), off)
        parts = {text: part or flags.get(fold(text)) for text, part in parts.items()}
    for row in (row for row, text in enumerate(texts) if parts[text] is None):
        raise DataError(
            f"{table.place(column, row)}: '{texts[row]}' names no split; write train, validation "
            "or test"
        )
    split = np.array([parts[text] for text in texts])
    if "test" not in split:
        split[split == "validation"] = "test"
    if "test" not in split or "train" not in split:
        raise DataError(f"{table.path}: '{column}' must mark some rows as train and some as test")
    return split


def candidates(data: Data, table: Table | None, is_features: bool) -> Iterator[Candidate]:
    """The columns whose values repeat, among the features and in `table`, whatever their role.

    `is_features` says whether the features came from `table`.
    """
    options = table.options if table else None
    trusted = {fold(name) for name in options.trusted} if options else set()
    places = {column.name: place for place, column in enumerate(data.columns)}

    def candidate(
        title: str, values: np.ndarray | list[str], place: int | None
    ) -> Candidate | None:
        if isinstance(values, list):
            codes, is_code = _ranks(values), True
        elif place and (values[:20] % 1 > 0).any():  # a measurement
            return None
        else:
            levels = np.unique(values[~np.isnan(values)])
            codes = np.where(np.isnan(values), -1, np.searchsorted(levels, values))
            is_code = _are_codes(levels, place == 0)
        if not 3 <= (count := codes.max() + 1) < (codes >= 0).sum():
            return None
        name = Evidence.NONE
        if PERSON.fullmatch(spaced(title)) or (options and fold(options.id or "") == fold(title)):
            name = Evidence.PERSON
        elif looks_like_identifier(title):
            name = Evidence(is_features or len(codes) <= MANY_ROWS * count)
        elif not isinstance(values, list):
            name = Evidence(_are_long_codes(levels, codes, place == 0))
        if fold(title) in trusted:
            name, is_code = Evidence.NONE, False
        return Candidate(title, codes, not isinstance(values, list), name, is_code, place)

    found = []
    if table is not None:
        taken = table.indices([table.options.label, table.options.split])
        for index, title in enumerate(titles_of(table)):
            place = places.get(title) if is_features else None
            named = place is None and looks_like_identifier(title)
            if index in taken or title == data.label:
                continue
            if named or (index in table.cells and (place is None or data.columns[place].levels)):
                if len(set(table.column(index).tolist())) < len(table):
                    found.append(candidate(title, level_texts(table, index), place))
            elif _near_an_end(index, len(table.names)):
                found.append(candidate(title, table.parse(index)[0], place))
    if not is_features and isinstance(data.x, np.ndarray):
        for place, column in enumerate(data.columns):
            if _near_an_end(place, len(data.columns)):
                found.append(candidate(column.name, dense(data.x[:, place]), place))
    return filter(None, found)


def name_starts(names: Sequence[str]) -> list[Candidate]:
    """Row or file names less their last part, if these repeat: "p01" of "p01_v2.png"."""
    if not all(map(_LAST_PART.search, names[:20])):
        return []
    starts = [_LAST_PART.sub("", name) for name in names]
    if not 3 <= len(set(starts)) < len(names):
        return []
    return [Candidate(NAME_START, _ranks(starts), False, Evidence.NONE, True, None)]


def _near_an_end(index: int, width: int) -> bool:
    return width <= NARROW or index < 10 or index >= width - 10


def _are_long_codes(levels: np.ndarray, codes: np.ndarray, leading: bool) -> bool:
    """Whether large whole numbers repeat, though they are not round and too far apart for chance."""
    twice = levels[np.bincount(codes[codes >= 0]) > 1]
    if (
        len(twice) < 3
        or (levels % 1 > 0).any()
        or np.median(levels) < (10**4 if leading else 10**5)
    ):
        return False
    near = (np.diff(levels) <= 2).sum()
    return bool(np.mean(twice % 5 == 0) < 0.7 and len(twice) > 3 * (1 + near))


def _are_codes(levels: np.ndarray, leading: bool) -> bool:
    """Whether sorted numbers are whole and, unlike ages or scores, large, or counted from 1."""
    if not len(levels) or (levels % 1 > 0).any():
        return False
    return leading or levels[0] >= 100 or (levels[0] <= 1 and levels[-1] < 1.5 * len(levels))

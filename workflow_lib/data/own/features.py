"""Decides what each column of a table is, and turns the features among them into numbers."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from workflow_lib.data.own.cells import (
    DATE,
    MISSING,
    fold,
    label_key,
    listed,
    numbered,
    readings,
    unify,
)
from workflow_lib.data.own.data import Column
from workflow_lib.data.own.limits import check_size
from workflow_lib.data.own.molecules import fragment_counts
from workflow_lib.data.own.names import (
    COUNTERS,
    SPLIT,
    STAMP,
    looks_like_identifier,
    spaced,
    split_of,
)
from workflow_lib.data.own.table import Table, without_marks
from workflow_lib.data.settings import DataError

MAX_LEVELS = 30  # of a category that is not listed under `categorical`
FEW_ROWS = 10  # below this, values alone cannot show an identifier
_REASONS = {
    "identifier": "Left out as identifiers: {}. To use one as a feature, list it under `keep`.",
    "split": "Left out as marking a split: {}. To train and test as one says, name it as `split`.",
    "date": "Left out as dates or times: {}. To use one, turn it into a number, such as an age.",
    "text": "Left out as free text: {}. To use one, list it under `categorical`.",
    "empty": "Left out as empty: {}. Formulas count only once a spreadsheet has saved their values.",
    "constant": "Left out as holding one text only: {}.",
    "distinct": "Kept, though every row has its own whole number: {}. If one is an identifier, "
    "name it as `id` or under `ignore`.",
    "category": "Read as categories, with a 0/1 feature for each value: {}.",
    "molecule": "Read as SMILES, into counts of symbols and of pairs of symbols: {}.",
}


@dataclass
class Features:
    """A table's features, and the columns that were found to identify rows."""

    x: np.ndarray
    columns: list[Column]
    identifiers: list[int]
    notes: list[str]


def titles_of(table: Table) -> list[str]:
    """A distinct name for each column."""
    return numbered([name or f"column {index + 1}" for index, name in enumerate(table.names)])


def read_features(table: Table) -> Features:
    """All columns but those that the options give another role."""
    options, titles = table.options, titles_of(table)
    categorical = set(table.indices(options.categorical))
    trusted = set(table.indices(options.trusted))
    taken = {*table.indices(options.roles), *table.indices(options.ignore), *table.aside}
    chosen = [i for i in table.indices(options.features) or range(len(titles)) if i not in taken]
    values, among = without_marks(table.values, options), 0 if table.named else len(titles)
    ordinary = _ordinary(table, values) - categorical
    found: dict[str, list[int]] = defaultdict(list)
    parts: list[slice | np.ndarray] = []  # a slice stands for neighbouring columns of `values`
    columns: list[Column] = []
    for index in chosen:
        column = Column(titles[index], among=among)
        if index in ordinary:
            joins = parts and isinstance(last := parts[-1], slice) and last.stop == index
            parts.append(slice(parts.pop().start if joins else index, index + 1))  # type: ignore[union-attr]
            columns.append(column)
            continue
        role, numbers = ("category", None) if index in categorical else _role(table, index, trusted)
        found[role].append(index)
        if role == "molecule":
            counts, fragments = fragment_counts(table, index)
            parts.append(counts)
            columns += fragments
        elif role == "category":
            levels = sorted(set(texts := unify(level_texts(table, index))[0]) - {""}, key=label_key)
            cure = f"list '{titles[index]}' under `ignore`"
            check_size(table.path, (len(texts), len(levels)), cure=cure)
            columns.append(Column(titles[index], tuple(levels), among=among))
            parts.append(indicators(texts, levels))
        elif numbers is not None:
            parts.append(numbers[:, None])
            columns.append(column)
    if len(found["distinct"]) > 3:  # a table of large counts
        found["distinct"] = []
    notes = [
        text.format(listed([titles[index] for index in found[role]], 20))
        for role, text in _REASONS.items()
        if found[role]
    ]
    if not parts:
        raise DataError(
            f"{table.path} has no column to use as a feature. {' '.join(notes)} "
            "If its columns were not told apart, set `separator`."
        )
    x = np.concatenate([values[:, p] if isinstance(p, slice) else p for p in parts], axis=1)
    return Features(x, columns, found["identifier"] + found["molecule"], notes)


def _ordinary(table: Table, values: np.ndarray) -> set[int]:
    """The plain columns that need no closer look: fractions, and counts under a common name."""
    plain = np.ones(len(table.names), bool)
    plain[list(table.cells)] = False
    ordinary = plain & (values[:20] % 1 > 0).any(0)
    rest = np.flatnonzero(plain & ~ordinary)
    early = np.sort(values[:500, rest], axis=0)
    for index in rest[(early[1:] == early[:-1]).any(0)]:  # a value repeats
        name = table.names[index]
        marked = looks_like_identifier(name) or SPLIT.fullmatch(spaced(name))
        ordinary[index] = not marked and not STAMP.search(name)
    return set(np.flatnonzero(ordinary).tolist())


def _role(table: Table, index: int, trusted: set[int]) -> tuple[str, np.ndarray | None]:
    """What a column is, with its values if it is a numeric feature."""
    name, doubt = table.names[index], index not in trusted
    if re.search(r"(^|[^a-z])smiles$", fold(name)):
        return "molecule", None
    if index in table.cells and _is_words(table.cells[index]):
        return _text_role(table, index, doubt), None
    values, words = table.parse(index)
    known = values[~np.isnan(values)]
    if not len(known) and not words.any():
        return "empty", None
    if words.any() and _is_text(table, index, words, known):
        return _text_role(table, index, doubt), None
    whole = not words.any() and bool((known == known.round()).all())
    if doubt and (whole or words.any()) and looks_like_identifier(name):
        return "identifier", None
    count = len(np.unique(known)) if doubt and whole else 0
    if count == len(values) and fold(name) in COUNTERS:
        return "identifier", None
    if 0 < count <= 20 and SPLIT.fullmatch(spaced(name)):
        return "split", None
    if count and STAMP.search(name) and known.min() > 10_000:
        return "date", None
    values = table.numbers(index) if words.any() or np.isinf(known).any() else values
    if count == len(values) >= FEW_ROWS:
        return ("identifier", None) if is_serial(values) else ("distinct", values)
    return "number", values


def _is_words(cells: np.ndarray) -> bool:
    """Whether some rows already show a column of many different words, so none need be parsed."""
    some = set(cells[:: 1 + len(cells) // 100].tolist())
    return len(some) > 30 and not any(map(readings, some))


def _is_text(table: Table, index: int, words: np.ndarray, known: np.ndarray) -> bool:
    """Whether a column is words, codes, or grades such as 1, 2 and 3+, and not numbers with slips."""
    kinds, values = set(table.cells[index][words].tolist()), len(np.unique(known))
    if words.sum() > len(known):
        return len(kinds) > 3 or values < 6  # else measurements, most of them such as "<LOD"
    if sum(bool(re.match(r"[A-Za-z]\D*\d", kind.strip())) for kind in kinds) >= 3:
        return bool((known == known.round()).all())  # tickets, such as 113803 and "PC 17599"
    return len(kinds) + values <= 6 and words.sum() > 0.1 * len(table) > 1


def _text_role(table: Table, index: int, doubt: bool) -> str:
    counts = Counter(table.text(index))
    filled = sum(count for text, count in counts.items() if text.casefold() not in MISSING)
    levels = {text.casefold() for text in islice(counts, 1000)} - MISSING  # enough to judge by
    if 2 * sum(bool(DATE.fullmatch(text)) for text in levels) > len(levels):
        return "date"
    if doubt and looks_like_identifier(table.names[index]):
        return "identifier"
    if doubt and len(levels) <= 20:
        parts = Counter(map(split_of, levels))
        folds = all(re.fullmatch(r"fold\W?_?\d+", level) for level in levels)
        marked = SPLIT.fullmatch(spaced(table.names[index]))
        if folds or marked or (parts["train"] and len(parts.keys() - {None}) > 1 >= parts[None]):
            return "split"
    units = Counter(m[1] for t in levels if (m := re.fullmatch(r"[-+]?[\d.,]+ ?([^\d]{1,8})", t)))
    if len(levels) > 6 and 2 * max(units.values(), default=0) > len(levels) and index:
        table.numbers(index)  # measurements with their unit, as "12 kg": names the first
    if len(levels) <= min(MAX_LEVELS, max(5, filled / 2), max(2, filled - 1)):
        return "category" if len(counts.keys() - {""}) > 1 else "constant"
    if not doubt:
        return "category"
    sentences = sum(text.count(" ") for text in levels) > 2 * len(levels)
    return "identifier" if filled == len(table) and not sentences else "text"


def is_serial(values: np.ndarray) -> bool:
    """Whether different whole numbers count rows or are codes, as no measurement would.

    They are nearly gapless; or sorted, with small or equal steps; or of eight digits or more and
    one length; or they all start with the same digits.
    """
    steps, low, high = np.diff(values), values.min(), values.max()
    ordered = (steps > 0).all() or (steps < 0).all()
    counted = high - low < (5 if ordered else 1.5) * len(values) or (steps == steps[0]).all()
    long = low >= 10**7 and len(f"{low:.0f}") == len(f"{high:.0f}")
    return bool(counted or long or high - low < 0.02 * low)


def level_texts(table: Table, index: int) -> list[str]:
    """ "None" is a level, as in "treatment: none"; the other marks of a missing value are not."""
    texts = table.text(index)
    absent = {text for text in set(texts) if fold(text) in MISSING - {"none"}}
    return ["" if text in absent else text for text in texts]


def indicators(texts: Sequence[str], levels: Sequence[str]) -> np.ndarray:
    """A category's features (n, features). A text that is not among `levels` counts as missing."""
    places = {label_key(level): place for place, level in enumerate(levels)}
    codes = {text: places.get(label_key(text), -1) for text in set(texts)}
    found = np.array([codes[text] for text in texts])[:, None]
    values = np.where(found < 0, np.nan, found == np.arange(max(1, len(levels))))
    return values[:, 1:] if len(levels) == 2 else values

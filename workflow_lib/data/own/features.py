"""Decides what each column of a table is, and turns the features among them into numbers."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field

import numpy as np

from workflow_lib.data.own.cells import DATE, MISSING, fold, label_key, listed, numbered, unify
from workflow_lib.data.own.data import Column
from workflow_lib.data.own.limits import check_size
from workflow_lib.data.own.molecules import fragment_counts
from workflow_lib.data.own.table import Table
from workflow_lib.data.settings import DataError

MAX_LEVELS = 30  # of a category that is not listed under `categorical`
FEW_ROWS = 10  # below this, values alone cannot show an identifier
_IDENTIFIER = re.compile(
    r"(.* )?(id|uid|uuid|identifier|barcode|mrn|ptid|rid)|id .*|unnamed:? \d+"
    r"|(file|first|last|full|row) ?names?|name|file|path|obs names"
    r"|(subject|subj|patient|participant|person|donor|animal|mouse|sample|specimen|case|record|row"
    r"|serial|accession) ?(id|no|nr|num|number|code|code number|name|#)?"
)
_COUNTERS = ("", "#", "no", "no.", "nr", "nr.", "index", "idx", "key")  # if all values differ
_REASONS = {
    "identifier": "Left out as identifiers: {}. To use one as a feature, list it under `keep`.",
    "date": "Left out as dates or times: {}. To use one, turn it into a number, such as an age.",
    "text": "Left out as free text: {}. To use one, list it under `categorical`.",
    "empty": "Left out as empty: {}. Formulas count only once a spreadsheet has saved their values.",
    "constant": "Left out as holding one text only: {}.",
    "label": "Left out as copies of the label: {}. To use one all the same, list it under `keep`.",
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
    identifiers: list[int] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def read_features(table: Table, y: np.ndarray | None) -> Features:
    """All columns but those that the options give another role. `y` holds the rows' classes."""
    options = table.options

    def indices(*names: str | None) -> list[int]:
        return [table.find(name) for name in names if name is not None]

    categorical = set(indices(*options.categorical or ()))
    trusted = {*indices(*options.features or (), *options.keep or ()), *categorical}
    taken = set(indices(options.label, options.group, options.id, *options.ignore or ()))
    chosen = indices(*options.features or ()) or range(len(table.names))
    titles = numbered([table.title(index) for index in range(len(table.names))])
    found: dict[str, list[int]] = defaultdict(list)
    parts: dict[int, tuple[np.ndarray, list[Column]]] = {}
    for index in (index for index in chosen if index not in taken):
        role, values = ("category", None) if index in categorical else _role(table, index, trusted)
        if role == "molecule":
            parts[index] = fragment_counts(table, index)
        elif role == "category":
            parts[index] = _indicators(table, index, titles[index])
        elif values is not None:
            parts[index] = values[:, None], [Column(titles[index])]
        if index in parts and index not in trusted and _copies(parts[index][0], y):
            role, _ = "label", parts.pop(index)
        found[role].append(index)
    if len(found["distinct"]) > 3:  # a table of large counts
        found["distinct"] = []
    for index in [index for index in found["distinct"] if _is_code(parts[index][0], index)]:
        found["distinct"].remove(index)
        found["identifier"].append(index)
        del parts[index]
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
    columns = [column for _, some in parts.values() for column in some]
    x = np.concatenate([values for values, _ in parts.values()], axis=1)
    return Features(x, columns, sorted(found["identifier"]) + found["molecule"], notes)


def looks_like_identifier(name: str) -> bool:
    words = re.sub(r"[_.\- ]+", " ", re.sub(r"(?<=[a-z])(?=I[Dd]$)", " ", name)).strip()
    return bool(_IDENTIFIER.fullmatch(fold(words)))


def _role(table: Table, index: int, trusted: set[int]) -> tuple[str, np.ndarray | None]:
    """What a column is, with its values if it is a numeric feature."""
    name, doubt = table.names[index], index not in trusted
    if re.search(r"(^|[^a-z])smiles?$", fold(name)) and "smiles" in fold(name):
        return "molecule", None
    values, words = table.parse(index)
    known = values[~np.isnan(values)]
    if not len(known) and not words.any():
        return "empty", None
    if words.any() and _is_text(table, index, words, known):
        return _text_role(table, index, doubt), None
    whole = not words.any() and bool((known == known.round()).all())
    if doubt and (whole or words.any()) and looks_like_identifier(name):
        return "identifier", None
    distinct = whole and len(np.unique(known)) == len(values)
    if doubt and distinct and fold(name) in _COUNTERS:
        return "identifier", None
    if doubt and whole and re.search(r"date|time ?stamp", fold(name)) and known.min() > 10_000:
        return "date", None
    values = table.numbers(index) if words.any() or np.isinf(known).any() else values
    return "distinct" if doubt and distinct and len(values) >= FEW_ROWS else "number", values


def _is_text(table: Table, index: int, words: np.ndarray, known: np.ndarray) -> bool:
    """Whether a column is words, or grades such as 1, 2 and 3+, and not numbers with a slip."""
    kinds, values = len(set(table.columns[index][words].tolist())), len(np.unique(known))
    if words.sum() > len(known):
        return kinds > 3 or values < 6  # else measurements, most of them such as "<LOD"
    return kinds + values <= 6 and words.sum() > 0.1 * len(table) > 1


def _text_role(table: Table, index: int, doubt: bool) -> str:
    texts = [text for text in map(fold, table.text(index)) if text not in MISSING]
    levels = set(texts)
    if 2 * sum(bool(DATE.fullmatch(text)) for text in levels) > len(levels):
        return "date"
    if doubt and looks_like_identifier(table.names[index]):
        return "identifier"
    units = Counter(m[1] for t in levels if (m := re.fullmatch(r"[-+]?[\d.,]+ ?([^\d]{1,8})", t)))
    if len(levels) > 6 and 2 * max(units.values(), default=0) > len(levels) and index:
        table.numbers(index)  # measurements with their unit, as "12 kg": names the first
    if len(levels) <= min(MAX_LEVELS, max(5, len(texts) / 2), max(2, len(texts) - 1)):
        return "category" if len(set(table.text(index)) - {""}) > 1 else "constant"
    if not doubt:
        return "category"
    sentences = sum(text.count(" ") for text in levels) > 2 * len(levels)
    return "identifier" if len(texts) == len(table) and not sentences else "text"


def _is_code(values: np.ndarray, index: int) -> bool:
    """Whether different whole numbers are sorted, nearly gapless, or long and of one length."""
    steps, low, high = np.diff(values[:, 0]), values.min(), values.max()
    ordered = (steps > 0).all() or (steps < 0).all()
    long = low >= 1000 and (index == 0 or len(f"{low:.0f}") == len(f"{high:.0f}") > 4)
    return bool(ordered or high - low < 1.5 * len(values) or long)


def _indicators(table: Table, index: int, title: str) -> tuple[np.ndarray, list[Column]]:
    """ "None" is a level, as in "treatment: none"; the other marks of a missing value are not."""
    texts, _ = unify(["" if fold(t) in MISSING - {"none"} else t for t in table.text(index)])
    column = Column(title, tuple(sorted(set(texts) - {""}, key=label_key)))
    check_size(table.path, (len(texts), len(column.levels)), cure=f"list '{title}' under `ignore`")
    cells = np.array(texts)[:, None]
    values = np.where(cells == "", np.nan, cells == np.array(column.levels or [""]))
    return values[:, -len(column.features) :], [column]


def _copies(values: np.ndarray, y: np.ndarray | None) -> bool:
    """Whether a column has one value for each class, and another for every other class."""
    if y is None or len(y) < FEW_ROWS or not y.any():
        return False
    first = values[np.unique(y, return_index=True)[1]]
    return bool((values == first[y]).all()) and len(np.unique(first, axis=0)) == len(first)

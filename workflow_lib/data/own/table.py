"""A table's cells, and their conversion to text or numbers with errors that name the place."""

import difflib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from workflow_lib.data.own.cells import (
    MISSING,
    are_tidy,
    decimal_mark,
    fold,
    listed,
    readings,
    tidy,
)
from workflow_lib.data.own.notes import Note
from workflow_lib.data.own.texts import cells_of
from workflow_lib.data.settings import DataError, Reading


@dataclass
class Header:
    """Names of columns. A column is given by its name, in any letter case, or by its index."""

    path: Path
    names: list[str]  # "" where the header has no name

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for index, name in enumerate(self.names):
            places.setdefault(name.casefold(), []).append(index)
        return places

    def has(self, name: str) -> bool:
        return fold(name) in self._places

    def find(self, column: str | int) -> int:
        if not isinstance(column, str):
            return int(column)
        found = self._places.get(fold(column), [])
        found = [index for index in found if self.names[index] == tidy(column)] or found
        if len(found) > 1:
            raise DataError(f"{self.path} has {len(found)} columns named '{column}'; rename one")
        if not found:
            close = difflib.get_close_matches(column, self.names, n=1)
            cure = f"did you mean '{close[0]}'?" if close else f"it has {listed(self.names, 20)}"
            raise DataError(f"{self.path} has no column '{column}'; {cure}")
        return found[0]

    def indices(self, names: Iterable[str | None] | None) -> list[int]:
        return [self.find(name) for name in names or () if name is not None]

    def title(self, column: str | int) -> str:
        index = self.find(column)
        return self.names[index] or f"column {index + 1}"


@dataclass
class Table(Header):
    """A column is either plain, with nothing but numbers and gaps, or has its `cells`."""

    values: np.ndarray  # (n, columns), float64; meaningless where a column is not plain
    cells: dict[int, np.ndarray]  # each (n,), of text or floats
    lines: np.ndarray  # (n,): where each row stands in its file, from 1; negative in `test`
    options: Reading = field(default_factory=Reading)
    notes: list[str] = field(default_factory=list)
    unit: str = "row"  # what `lines` counts
    separator: str | None = None
    raw: np.ndarray | None = None  # (n,): a text file's rows, for how a plain number was spelt
    places: Sequence[int] = ()  # each column's place in `raw`, then how many that has
    aside: list[int] = field(default_factory=list)  # columns that are never features
    mark: str | None = None  # the decimal mark, if the file's numbers prove one
    named: bool = True  # whether there is a header
    test: Path | None = None  # the file whose rows follow those of `path`

    @classmethod
    def of(
        cls,
        path: Path,
        columns: Mapping[str, ArrayLike] | Iterable[tuple[str, ArrayLike]],
        options: Reading,
    ) -> "Table":
        """From a format with types."""
        pairs = list(columns.items() if isinstance(columns, Mapping) else columns)
        typed = [_typed(np.asarray(column)) for _, column in pairs]
        values = np.empty((len(typed[0]) if typed else 0, len(typed)), order="F")
        cells = {index: column for index, column in enumerate(typed) if column.dtype == object}
        for index, column in enumerate(typed):
            values[:, index] = np.nan if index in cells else column
        names, lines = [tidy(name) for name, _ in pairs], np.arange(1, len(values) + 1)
        mark = options.decimal or decimal_mark(c for some in cells.values() for c in some[:200])
        return cls(path, names, values, cells, lines, options, mark=mark)

    def __len__(self) -> int:
        return len(self.lines)

    def take(self, rows: np.ndarray) -> "Table":
        if np.array_equal(rows, np.arange(len(self))):
            return self
        return replace(
            self,
            values=self.values[rows],
            cells={index: cells[rows] for index, cells in self.cells.items()},
            lines=self.lines[rows],
            raw=None if self.raw is None else self.raw[rows],
        )

    def with_column(self, name: str, cells: Sequence[str] | np.ndarray) -> "Table":
        """With one more column of text."""
        return replace(
            self,
            names=[*self.names, name],
            values=np.column_stack([self.values, np.full(len(self), np.nan)]),
            cells=self.cells | {len(self.names): np.array(cells, object)},
        )

    def followed_by(self, test: "Table") -> "Table":
        """This table's rows, then those of `test` under the same names."""
        options, same = self.options, self.names == test.names
        roles = self.indices(options.roles)
        needed = {*(self.indices(options.features) or range(len(self.names))), *roles}
        needed -= set(self.indices(options.ignore)) - set(roles)
        values, cells = np.full((len(test), len(self.names)), np.nan), {}
        for index, name in enumerate(self.names):
            present = same or test.has(name) or (name and index in needed)
            other = (index if same else test.find(name)) if present else None
            if index in self.cells or index in roles or other in test.cells:
                more = np.full(len(test), "") if other is None else test.column(other)
                cells[index] = np.concatenate([self.column(index), more], dtype=object)
            elif other is not None:
                values[:, index] = test.values[:, other]
        return replace(
            self,
            values=np.concatenate([self.values, values]),
            cells=cells,
            lines=np.concatenate([self.lines, -test.lines]),
            notes=self.notes
            + [
                Note(f"In the test file: {note.shared}", note.private)
                for note in map(Note.of, test.notes)
            ],
            raw=None,
            test=test.path,
        )

    def line(self, row: int) -> str:
        line = self.lines.item(row)
        return f"{self.unit} {line}" if line > 0 else f"test {self.unit} {-line}"

    def place(self, column: str | int, row: int) -> str:
        path = self.test if self.lines[row] < 0 else self.path
        return f"{path}, {self.unit} {abs(self.lines[row])}, column '{self.title(column)}'"

    def column(self, column: str | int) -> np.ndarray:
        """The cells (n,) as the file has them."""
        if (index := self.find(column)) in self.cells:
            return self.cells[index]
        if self.raw is None:
            return self.values[:, index]
        return cells_of(self.raw.tolist(), [place := self.places[index]], self.places[-1])[place]

    def text(self, column: str | int) -> list[str]:
        """Tidy text; "" for an empty cell or one of the user's marks. "NA" stays "NA"."""
        cells = self.column(column).tolist()
        marks = {fold(mark) for mark in self.options.missing or ()}
        if not marks and are_tidy(cells):
            return cells
        texts = {cell: "" if marks and fold(cell) in marks else tidy(cell) for cell in set(cells)}
        return [texts[cell] for cell in cells]

    def numbers(self, column: str | int) -> np.ndarray:
        """A column as float64, with NaN where a value is missing."""
        values, words = self.parse(column)
        if (bad := words | np.isinf(values)).any():
            row = int(bad.argmax())
            raise DataError(
                f"{self.place(column, row)}: '{self.text(column)[row]}' is not a finite number; "
                "correct it, or list it under `missing`, or list the column under `ignore` or "
                "`categorical`"
            )
        return values

    def parse(self, column: str | int) -> tuple[np.ndarray, np.ndarray]:
        """A column's numbers (n,), NaN elsewhere, and a mask (n,) of the cells that hold words."""
        if (index := self.find(column)) in self.cells:
            values, words = self._parse_each(column, self.cells[index].tolist())
        else:
            values, words = self.values[:, index], np.zeros(len(self), bool)
        return without_marks(values, self.options), words

    def _parse_each(self, column: str | int, cells: list) -> tuple[np.ndarray, np.ndarray]:
        marks = MISSING | {fold(mark) for mark in self.options.missing or ()}
        found = {cell: readings(cell) for cell in dict.fromkeys(cells)}
        values = {cell: next(iter(both.values()), np.nan) for cell, both in found.items()}
        words = {cell for cell, both in found.items() if not both and fold(cell) not in marks}
        if unclear := [c for c, both in found.items() if len(set(both.values())) > 1]:
            mark = self.options.decimal or decimal_mark(found) or self.mark
            for cell in unclear:
                # Where commas or tabs part the cells, a lone point is a decimal point.
                if mark is None and ("," in cell or self.separator == ";"):
                    raise DataError(
                        f"{self.place(column, cells.index(cell))}: '{cell}' could be "
                        f"{found[cell]['.']:g} or {found[cell][',']:g}; set `decimal` to '.' or ','"
                    )
                values[cell] = found[cell][mark or "."]
        return np.array([values[c] for c in cells], float), np.array([c in words for c in cells])


def without_marks(values: np.ndarray, options: Reading) -> np.ndarray:
    """With NaN for the numbers that the user lists under `missing`."""
    marks = [number for mark in options.missing or () for number in readings(mark).values()]
    return np.where(np.isin(values, marks), np.nan, values) if marks else values


def _typed(column: np.ndarray) -> np.ndarray:
    kind = column.dtype.kind
    if kind == "f" and not np.isinf(column).any():
        return column
    if kind in "iu" and np.abs(column).max(initial=0) < 10**15:  # longer ones are identifiers
        return column
    cells = column.astype(str) if kind == "M" else column
    return np.array([as_cell(cell) for cell in cells.tolist()], object)


def as_cell(value: object) -> str | float:
    """A typed value as a cell."""
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, float):
        return "" if value != value else value
    return "" if value is None or (text := str(value)) in ("NaT", "<NA>") else text

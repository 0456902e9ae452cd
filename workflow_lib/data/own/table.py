"""A table's cells, and their conversion to text or numbers with errors that name the place."""

import difflib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from workflow_lib.data.own.cells import MISSING, decimal_mark, fold, listed, readings, tidy
from workflow_lib.data.own.texts import Texts
from workflow_lib.data.settings import DataError, Reading

Cells = np.ndarray | Texts  # (n,): float64, text, or objects that are text or floats


@dataclass
class Table:
    """Named columns. A column is given by its name, in any letter case, or by its index."""

    path: Path
    names: list[str]  # "" where the header has no name
    columns: list[Cells]
    lines: np.ndarray  # (n,): where each row stands in the file, from 1
    options: Reading = field(default_factory=Reading)
    notes: list[str] = field(default_factory=list)
    unit: str = "row"  # what `lines` counts
    separator: str | None = None

    @classmethod
    def of(cls, path: Path, columns: Mapping[str, ArrayLike], options: Reading) -> "Table":
        """From a format with types."""
        arrays: list[Cells] = [_typed(np.asarray(column)) for column in columns.values()]
        lines = np.arange(1, len(arrays[0]) + 1 if arrays else 1)
        return cls(path, [tidy(name) for name in columns], arrays, lines, options)

    def __len__(self) -> int:
        return len(self.lines)

    def take(self, rows: np.ndarray) -> "Table":
        if np.array_equal(rows, np.arange(len(self))):
            return replace(self)
        return replace(self, columns=[c[rows] for c in self.columns], lines=self.lines[rows])

    def has(self, name: str) -> bool:
        return fold(name) in map(fold, self.names)

    def find(self, column: str | int) -> int:
        if isinstance(column, int):
            return column
        exact, folded = tidy(column), fold(column)
        found = [i for i, name in enumerate(self.names) if name == exact]
        found = found or [i for i, name in enumerate(self.names) if name.casefold() == folded]
        if len(found) > 1:
            raise DataError(f"{self.path} has {len(found)} columns named '{column}'; rename one")
        if not found:
            close = difflib.get_close_matches(column, self.names, n=1)
            cure = f"did you mean '{close[0]}'?" if close else f"it has {listed(self.names, 20)}"
            raise DataError(f"{self.path} has no column '{column}'; {cure}")
        return found[0]

    def title(self, column: str | int) -> str:
        index = self.find(column)
        return self.names[index] or f"column {index + 1}"

    def place(self, column: str | int, row: int) -> str:
        return f"{self.path}, {self.unit} {self.lines[row]}, column '{self.title(column)}'"

    def text(self, column: str | int) -> list[str]:
        """Tidy text; "" for an empty cell or one of the user's marks. "NA" stays "NA"."""
        cells = self.columns[self.find(column)].tolist()
        marks = {fold(mark) for mark in self.options.missing or ()}
        texts = {cell: "" if fold(cell) in marks else tidy(cell) for cell in set(cells)}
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
        cells = self.columns[self.find(column)]
        values, words = self._plain(cells), np.zeros(len(cells), bool)
        if values is None:
            values, words = self._parse_each(column, cells.tolist())
        for mark in self.options.missing or ():
            values[np.isin(values, list(readings(mark).values()))] = np.nan
        return values, words

    def _plain(self, cells: Cells) -> np.ndarray | None:
        """The fast path, for a column of nothing but numbers that have one reading."""
        if not isinstance(cells, Texts):
            return None if cells.dtype == object else cells.copy()
        values = cells.numbers()
        unclear = values is not None and self._mark != "." and cells.two_readings()
        return None if unclear else values

    def _parse_each(self, column: str | int, cells: list) -> tuple[np.ndarray, np.ndarray]:
        marks = MISSING | {fold(mark) for mark in self.options.missing or ()}
        found = {cell: readings(cell) for cell in dict.fromkeys(cells)}
        values = {cell: next(iter(both.values()), np.nan) for cell, both in found.items()}
        words = {cell for cell, both in found.items() if not both and fold(cell) not in marks}
        if unclear := [c for c, both in found.items() if len(set(both.values())) > 1]:
            mark = self.options.decimal or decimal_mark(found) or self._mark
            for cell in unclear:
                # Where commas or tabs part the cells, a lone point is a decimal point.
                if mark is None and ("," in cell or self.separator == ";"):
                    raise DataError(
                        f"{self.place(column, cells.index(cell))}: '{cell}' could be "
                        f"{found[cell]['.']:g} or {found[cell][',']:g}; set `decimal` to '.' or ','"
                    )
                values[cell] = found[cell][mark or "."]
        return np.array([values[c] for c in cells], float), np.array([c in words for c in cells])

    @cached_property
    def _mark(self) -> str | None:
        """The table's decimal mark, from about 20,000 of its cells."""
        step = max(1, len(self) * len(self.columns) // 20_000)
        cells = {cell for c in self.columns if c.dtype == object for cell in c[::step].tolist()}
        return self.options.decimal or decimal_mark(cells)


def _typed(column: np.ndarray) -> np.ndarray:
    kind = column.dtype.kind
    if kind == "f":
        return column.astype(float)
    if kind in "iu" and np.abs(column).max(initial=0) < 10**15:  # longer ones are identifiers
        return column.astype(float)
    cells = column.astype(str) if kind == "M" else column
    return np.array([as_cell(cell) for cell in cells.tolist()], object)


def as_cell(value: object) -> str | float:
    """A typed value as a cell."""
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, float):
        return "" if value != value else value
    return "" if value is None or value == "NaT" else str(value)

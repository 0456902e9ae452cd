"""A text table's cells in bulk. As Python strings, one a cell, they take ten times the file."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute

BETWEEN = "\0"  # parts the cells of a `Line`; a file that holds it is refused as binary
_BLOCK = 2**16  # cells turned from rows into columns at once, which keeps them in the cache
_FEWEST_ROWS = 256  # of a block, which costs a call for each column
_ABSENT = ("", "NA", "NaN", "nan")  # the commonest of `cells.MISSING`
_TWO_READINGS = r"^[+-]?[1-9]\d{0,2}\.\d{3}$"


class Line(Sequence[str]):
    """A row's cells in one string, which is split only as far as it is read."""

    __slots__ = ("length", "text")

    def __init__(self, text: str) -> None:
        self.text, self.length = text, text.count(BETWEEN) + 1

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[str]:
        first, more, rest = self.text.partition(BETWEEN)
        yield first
        if more:
            yield from rest.split(BETWEEN)

    def __getitem__(self, index: Any) -> Any:
        return self.text.split(BETWEEN)[index]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Line) and self.text == other.text


class Texts:
    """A column of text, which stands in for an array of objects."""

    dtype = np.dtype(object)

    def __init__(self, cells: pa.ChunkedArray) -> None:
        self.cells = cells

    def __len__(self) -> int:
        return len(self.cells)

    def __iter__(self) -> Iterator[str]:
        return (cell.as_py() for cell in self.cells)

    def __getitem__(self, rows: np.ndarray | slice) -> "Texts":
        return Texts(self.cells.take(np.arange(len(self))[rows]))

    def tolist(self) -> list[str]:
        return self.cells.to_pylist()

    def numbers(self) -> np.ndarray | None:
        """Float64, if each cell is a finite number as Python writes it, or plainly absent (NaN)."""
        cells = self.cells
        if compute.any(absent := compute.is_in(cells, pa.array(_ABSENT))).as_py():
            cells = compute.if_else(absent, None, cells)
        try:
            cells[:10].cast(pa.float64())  # words fail here: a failing cast is slow
            values = cells.cast(pa.float64()).to_numpy().copy()
        except pa.ArrowInvalid:
            return None
        return values if np.isfinite(values).sum() + cells.null_count == len(values) else None

    def two_readings(self) -> bool:
        """Whether a cell is like "1.234". Compiling the pattern is slow, so a point is sought first."""
        return bool(
            compute.any(compute.match_substring(self.cells, ".")).as_py()
            and compute.any(compute.match_substring_regex(self.cells, _TWO_READINGS)).as_py()
        )


def columns_of(lines: Sequence[Line], width: int) -> list[Texts]:
    """Short lines are filled up with empty cells."""
    size, blocks = max(_FEWEST_ROWS, _BLOCK // width), []
    for first in range(0, len(lines), size):
        full = [line.text + BETWEEN * (width - len(line)) for line in lines[first : first + size]]
        cells = compute.split_pattern(pa.array(full, pa.string()), BETWEEN).flatten()
        blocks.append((cells.take(np.arange(len(cells)).reshape(-1, width).T.ravel()), len(full)))
    return [
        Texts(pa.chunked_array([cells.slice(index * rows, rows) for cells, rows in blocks]))
        for index in range(width)
    ]

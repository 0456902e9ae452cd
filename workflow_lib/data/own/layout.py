"""Finds the table in a grid of cells: its header, and what stands above and below it."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from workflow_lib.data.own.cells import MISSING, Cell, fold, is_number, listed, readings, tidy
from workflow_lib.data.own.limits import MAX_CELLS, check_size
from workflow_lib.data.own.table import Cells, Table
from workflow_lib.data.own.texts import Line, columns_of
from workflow_lib.data.settings import DataError, Reading

Rows = dict[int, Sequence[Cell]]  # by line number
TITLE_ROWS = 100  # at most
SUMMARIES = {"total", "totals", "sum", "mean", "average", "median", "sd", "std", "summe", "gesamt"}


def find_table(
    path: Path, rows: Rows, options: Reading, expect: Sequence[str], unit: str = "row"
) -> Table:
    """`expect` names columns that the header probably has. Text files count in `unit` "line"."""
    rows = {line: row for line, row in rows.items() if any(map(tidy, row))}
    if len(rows) < 2:
        raise DataError(f"{path} has no rows of data; it needs a header and a row for each sample")
    if options.header and options.header not in rows:
        raise DataError(f"{path}, {unit} {options.header} is empty; correct `header`")
    start, named = (
        _find_header(rows, expect)
        if options.header is None
        else (options.header or min(rows), options.header > 0)
    )
    header = [tidy(cell) for cell in rows[start]] if named else []
    body = {line: row for line, row in rows.items() if line >= start + named and row != rows[start]}
    body = body if named else {line: row for line, row in rows.items() if line >= start}
    skipped = [line for line in rows if line not in body and line != start]
    while len(body) > 1 and _is_footer(body, header, expect):
        skipped.append(body.popitem()[0])
    if not body:
        raise DataError(f"{path} has no rows below its header, {unit} {start}; check `header`")

    lengths = Counter(map(len, body.values()))
    usual = lengths.most_common(1)[0][0]
    if named and lengths.keys() == {len(header) + 1} and _is_row_names(body):
        header.insert(0, "")  # R's write.table gives row names no header cell
    width = len(header) or usual
    if unit == "line":
        _check_lengths(path, body, min(usual, _reach(header) or usual), width)
    width = max(width, *lengths)
    check_size(path, (len(body), width), MAX_CELLS)
    grid = _columns(list(body.values()), width)
    header += [""] * (width - len(header))
    used = [i for i in range(width) if header[i] or any(map(tidy, grid[i]))]
    names = [header[i] if named else str(count) for count, i in enumerate(used, 1)]
    notes = []
    if skipped:
        notes.append(f"Skipped as titles, totals or footnotes: {unit} {listed(sorted(skipped))}.")
    if not named and options.header is None:
        notes.append("No header was found, so the columns are named 1, 2, …; else set `header`.")
    columns = [grid[i] for i in used]
    return Table(path, names, columns, np.array(list(body)), options, notes, unit)


def _columns(rows: list[Sequence[Cell]], width: int) -> Sequence[Cells]:
    if lines := [row for row in rows if isinstance(row, Line)]:
        return columns_of(lines, width)
    grid = np.full((len(rows), width), "", object)
    for cells, row in zip(grid, rows, strict=True):
        cells[: len(row)] = row
    return list(grid.T)


def _filled(row: Sequence[Cell]) -> set[int]:
    return {i for i, cell in enumerate(row) if tidy(cell)}


def _reach(row: Sequence[Cell]) -> int:
    return max(_filled(row), default=-1) + 1


def _find_header(rows: Rows, expect: Sequence[str]) -> tuple[int, bool]:
    """The table's first line, and whether it is a header."""
    lines = list(rows)
    count = max(3, min(50, 20_000 // len(rows[lines[-1]])))
    sample = [rows[line] for line in lines[len(lines) // 2 :][:count]]
    filled = Counter(i for row in sample for i in _filled(row))
    used = {i for i, times in filled.items() if 2 * times > len(sample)}
    numeric = Counter(i for row in sample for i, cell in enumerate(row) if is_number(cell))
    numbers = {i for i in used if 2 * numeric[i] > filled[i]}

    def is_wide(line: int) -> bool:  # an index column may have no name
        return len(_filled(rows[line])) >= max(0.8 * (len(used) - 1), min(2, len(used)))

    def words(line: int) -> int:
        cells = (cell for i, cell in enumerate(rows[line]) if i in numbers)
        return sum(fold(cell) not in MISSING and not readings(cell) for cell in cells)

    wanted = {fold(name) for name in expect if not readings(name)}
    for line in lines[:TITLE_ROWS] if wanted else ():
        if wanted & set(map(fold, rows[line])) and is_wide(line):
            if line == lines[-1] or not wanted & set(map(fold, rows[lines[lines.index(line) + 1]])):
                return line, True
            if not numbers or words(line) == len(numbers):
                return line, True
    top = (
        n for n in lines[:TITLE_ROWS] if is_wide(n) or (numbers & _filled(rows[n]) and not words(n))
    )
    start = next(top, lines[0])
    for line in lines[lines.index(start) + 1 : TITLE_ROWS]:
        # The header is the last row above the numbers, unless that only holds units.
        if is_wide(line) and 2 * words(line) <= len(numbers):
            break
        names = [fold(cell) for cell in rows[line] if tidy(cell)]
        if len(set(names)) >= len(_filled(rows[start])):
            start = line
    if words(start) or not numbers:
        return start, True
    return start, _is_axis(rows[start], numbers) and not _is_axis(sample[-1], numbers)


def _is_axis(row: Sequence[Cell], numbers: set[int]) -> bool:
    """Whether a row of numbers names the columns: 0, 1, 2, … or many rising wavelengths."""
    found = (readings(cell) for i, cell in enumerate(row) if i in numbers)
    values = [min(both.values()) for both in found if both]
    counts = values in (list(range(len(values))), list(range(1, len(values) + 1)))
    return counts if len(values) < 10 else all(a < b for a, b in pairwise(values))


def _is_footer(body: Rows, header: list[str], expect: Sequence[str]) -> bool:
    """Whether the last row is a total, or a lone remark below a wider table."""
    first, last = next(iter(body.values())), next(reversed(body.values()))
    place = min(_filled(last))
    word = fold(last[place]).rstrip(":")
    labels = set(map(fold, header[place : place + 1])) & set(map(fold, expect))
    if word == "total" or (word in SUMMARIES and not labels):  # "average" may be a class
        return sum(row[place : place + 1] == [last[place]] for row in body.values()) == 1
    text = tidy(last[place])
    remark = " " in text or text.startswith(("#", "*"))
    return len(_filled(last)) == 1 and len(_filled(first)) > 2 and remark and not readings(text)


def _is_row_names(body: Rows) -> bool:
    distinct = len({next(iter(row)) for row in body.values()}) == len(body)
    return distinct and any(tidy(row[-1]) for row in body.values())


def _check_lengths(path: Path, body: Rows, least: int, most: int) -> None:
    """A row of another length has its values under the wrong names."""
    for line, row in body.items():
        if len(row) < least or (len(row) > most and any(map(tidy, row[most:]))):
            cure = (
                "the file may be cut short: complete or delete the line"
                if len(row) < least
                else "put quotes around cells that hold the separator, or set `separator`"
            )
            raise DataError(f"{path}, line {line} has {len(row)} cells, not {most}; {cure}")

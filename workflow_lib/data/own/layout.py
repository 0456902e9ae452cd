"""Finds the table in a grid of cells: its header, and what stands above and below it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice, pairwise
from pathlib import Path

import numpy as np

from workflow_lib.data.own.cells import (
    MISSING,
    Cell,
    decimal_mark,
    fold,
    is_number,
    listed,
    readings,
    tidy,
)
from workflow_lib.data.own.limits import MAX_CELLS, check_size
from workflow_lib.data.own.summaries import summary_words
from workflow_lib.data.own.table import Table
from workflow_lib.data.own.texts import BETWEEN, cells_of, numbers_of
from workflow_lib.data.settings import DataError, Reading

Row = str | list[Cell]  # a text file's row is one string, with BETWEEN between its cells
Rows = dict[int, Row]  # by line number
TITLE_ROWS = 100  # at most
ENDS = 100  # columns at either end of a wider table that show its layout


def find_table(
    path: Path,
    rows: Rows,
    options: Reading,
    expect: Sequence[str],
    unit: str = "row",
    separator: str | None = None,
) -> Table:
    """`expect` names columns that the header probably has. Text files count in `unit` "line"."""
    rows = {line: row for line, row in rows.items() if not _is_blank(row)}
    if len(rows) < 2:
        raise DataError(f"{path} has no rows of data; it needs a header and a row for each sample")
    if options.header and options.header not in rows:
        raise DataError(f"{path}, {unit} {options.header} is empty; correct `header`")
    start, named = (
        _find_header(rows, expect)
        if options.header is None
        else (options.header or min(rows), options.header > 0)
    )
    header, again = ([*map(tidy, _cells(rows[start]))], rows[start]) if named else ([], None)
    body = {line: row for line, row in rows.items() if line >= start and row != again}
    skipped = [*(rows.keys() - body.keys() - {start})] if len(rows) > len(body) + named else []
    while len(body) > 1 and (count := _footers(body, header, expect)):
        skipped += [body.popitem()[0] for _ in range(count)]
    if not body:
        raise DataError(f"{path} has no rows below its header, {unit} {start}; check `header`")

    sizes = [*map(length, body.values())]
    lengths = Counter(sizes)
    usual = lengths.most_common(1)[0][0]
    if named and lengths.keys() == {len(header) + 1} and _is_row_names(body):
        header.insert(0, "")  # R's write.table gives row names no header cell
    width = len(header) or usual
    if unit == "line" and lengths.keys() != {width}:
        least = min(usual, _reach(header) or usual)
        odd = zip(body.items(), sizes, strict=True)
        _check_lengths(
            path, dict(item for item, size in odd if not least <= size <= width), least, width
        )
    width = max(width, *lengths)
    check_size(path, (len(body), width), MAX_CELLS)
    header += [""] * (width - len(header))
    mark = options.decimal or decimal_mark(_some_cells(list(body.values())))
    # Where commas or tabs part the cells, a lone point is a decimal point.
    point = mark or (None if separator == ";" else ".")
    values, cells, raw = _columns([*body.values()], sizes, width, point)
    used = [
        i
        for i in range(width)
        if header[i]
        or (any(map(tidy, cells[i])) if i in cells else not np.isnan(values[:, i]).all())
    ]
    names = [header[i] if named else str(count) for count, i in enumerate(used, 1)]
    notes = []
    if skipped:
        notes.append(f"Skipped as titles, totals or footnotes: {unit} {listed(sorted(skipped))}.")
    if not named and options.header is None:
        notes.append("No header was found, so the columns are named 1, 2, …; else set `header`.")
    return Table(
        path,
        names,
        values if len(used) == width else values[:, used],
        {index: cells[place] for index, place in enumerate(used) if place in cells},
        np.array(list(body)),
        options,
        notes,
        unit,
        separator,
        raw,
        [*used, width],
        mark=mark,
        named=named,
    )


def _some_cells(rows: list[Row]) -> set[Cell]:
    """About 1,000 of the cells that could prove a decimal mark."""
    some = rows[:: max(1, len(rows) * min(length(rows[0]), 2 * ENDS) // 1000)]
    return {cell for row in some for cell in _ends(row) if isinstance(cell, str)}


def _columns(
    rows: list[Row], sizes: list[int], width: int, mark: str | None
) -> tuple[np.ndarray, dict[int, np.ndarray], np.ndarray | None]:
    """The `values`, `cells` and `raw` of a `Table`. Short rows are filled up with empty cells."""
    if isinstance(rows[0], str):
        lines = [f"{row}{BETWEEN * (width - size)}" for row, size in zip(rows, sizes, strict=True)]
        middle = lines[len(lines) // 2].split(BETWEEN)
        likely = np.array([cell[:1] in "0123456789+-.,N?n" for cell in middle])
        values, plain = numbers_of(lines, likely, mark)
        return (
            values,
            cells_of(lines, np.flatnonzero(~plain).tolist(), width),
            np.array(lines, object),
        )
    grid = np.full((len(rows), width), "", object)
    for cells, row in zip(grid, rows, strict=True):
        cells[: len(row)] = row
    return np.full(grid.shape, np.nan), dict(enumerate(grid.T)), None


def length(row: Row) -> int:
    return row.count(BETWEEN) + 1 if isinstance(row, str) else len(row)


def _cells(row: Row) -> Sequence[Cell]:
    return row.split(BETWEEN) if isinstance(row, str) else row


def _ends(row: Row) -> list[Cell]:
    """All the cells, or the first and last ENDS."""
    if isinstance(row, str) and len(row) > 100 * ENDS and length(row) > 2 * ENDS:
        return [*row.split(BETWEEN, ENDS)[:ENDS], *row.rsplit(BETWEEN, ENDS)[1:]]
    cells = list(_cells(row))
    return cells if len(cells) <= 2 * ENDS else cells[:ENDS] + cells[-ENDS:]


def _is_blank(row: Row) -> bool:
    return not (isinstance(row, str) and "'" < row[:1] <= "z") and not any(map(tidy, _cells(row)))


def _filled(row: Sequence[Cell]) -> set[int]:
    return {i for i, cell in enumerate(row) if tidy(cell)}


def _reach(row: list[str]) -> int:
    return next((i + 1 for i in reversed(range(len(row))) if tidy(row[i])), 0)


def _find_header(rows: Rows, expect: Sequence[str]) -> tuple[int, bool]:
    """The table's first line, and whether it is a header."""
    lines = list(rows)
    count = max(5, min(50, 600 // length(rows[lines[-1]])))
    sample = [_ends(rows[line]) for line in lines[len(lines) // 2 :][:count]]
    row = cache(lambda line: _ends(rows[line]))
    filled = Counter(i for cells in sample for i in _filled(cells))
    used = {i for i, times in filled.items() if 2 * times > len(sample)}
    numeric = Counter(i for cells in sample for i, cell in enumerate(cells) if is_number(cell))
    numbers = {i for i in used if 2 * numeric[i] > filled[i]}

    def is_wide(line: int) -> bool:  # an index column may have no name
        return len(_filled(row(line))) >= max(0.8 * (len(used) - 1), min(2, len(used)))

    def words(line: int) -> int:
        cells = (cell for i, cell in enumerate(row(line)) if i in numbers)
        return sum(fold(cell) not in MISSING and not readings(cell) for cell in cells)

    wanted = {fold(name) for name in expect if not readings(name)}
    for line in lines[:TITLE_ROWS] if wanted else ():
        if wanted & set(map(fold, row(line))) and is_wide(line):
            if line == lines[-1] or not wanted & set(map(fold, row(lines[lines.index(line) + 1]))):
                return line, True
            if not numbers or words(line) == len(numbers):
                return line, True
    top = (
        n for n in lines[:TITLE_ROWS] if is_wide(n) or (numbers & _filled(row(n)) and not words(n))
    )
    start = next(top, lines[0])
    for line in lines[lines.index(start) + 1 : TITLE_ROWS]:
        # The header is the last row above the numbers, unless that only holds units.
        if is_wide(line) and 2 * words(line) <= len(numbers):
            break
        names = [fold(cell) for cell in row(line) if tidy(cell)]
        if len(set(names)) >= len(_filled(row(start))):
            start = line
    if words(start):
        return start, True
    if not numbers:
        below = [line for line in lines if line > start and rows[line] != rows[start]][:300]
        return start, not _recurs(row(start), [*map(row, below)])
    return start, _is_axis(row(start), numbers) and not _is_axis(sample[-1], numbers)


def _recurs(row: list[Cell], below: list[list[Cell]]) -> bool:
    """Whether a row is a sample of categories: most of its words stand again in their columns."""
    again = [any(other[i : i + 1] == [cell] for other in below) for i, cell in enumerate(row)]
    return 2 * sum(again) > len(again)


def _is_axis(row: Sequence[Cell], numbers: set[int]) -> bool:
    """Whether a row of numbers names the columns: 0, 1, 2, … or many rising wavelengths."""
    found = (readings(cell) for i, cell in enumerate(row) if i in numbers)
    values = [min(both.values()) for both in found if both]
    counts = values in (list(range(len(values))), list(range(1, len(values) + 1)))
    return counts if len(values) < 10 else all(a < b for a, b in pairwise(values))


def _footers(body: Rows, header: list[str], expect: Sequence[str]) -> int:
    """How many of the last rows are named as summaries; else 1 for a remark below a wider table."""
    first, last = (_ends(next(rows)) for rows in (iter(body.values()), reversed(body.values())))
    place = min(_filled(last), default=0)
    is_label = bool(set(map(fold, header[place : place + 1])) & set(map(fold, expect)))

    def cells() -> Iterator[str]:
        return (fold([*_ends(row), *[""] * (place + 1)][place]) for row in reversed(body.values()))

    count = summary_words(islice(cells(), len(body) - 1), is_label)
    if count and set(islice(cells(), count)).isdisjoint(islice(cells(), count, None)):
        return count
    text = tidy(last[place])
    remark = " " in text or text.startswith(("#", "*", "`"))
    return len(_filled(last)) == 1 and len(_filled(first)) > 2 and remark and not readings(text)


def _is_row_names(body: Rows) -> bool:
    distinct = len({_ends(row)[0] for row in body.values()}) == len(body)
    return distinct and any(tidy(_ends(row)[-1]) for row in body.values())


def _check_lengths(path: Path, body: Rows, least: int, most: int) -> None:
    """A row of another length has its values under the wrong names."""
    for line, row in zip(body, map(_cells, body.values()), strict=True):
        if len(row) < least or (len(row) > most and any(map(tidy, row[most:]))):
            cure = (
                "the file may be cut short: complete or delete the line"
                if len(row) < least
                else "put quotes around cells that hold the separator, or set `separator`"
            )
            raise DataError(f"{path}, line {line} has {len(row)} cells, not {most}; {cure}")

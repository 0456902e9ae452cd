"""A text table's cells in bulk. As Python strings, one a cell, they take ten times the file."""

from collections.abc import Sequence
from operator import itemgetter

import numpy as np

BETWEEN = "\0"  # parts the cells of a row; a file that holds it is refused as binary
_BLOCK = 2**16  # cells converted at once, which keeps them in the cache
_ABSENT = ("", "NA", "NaN", "nan", "?")  # the commonest of `cells.MISSING`
# For each decimal mark, a table that turns it into a point, and any other into a word.
_MARKS = {
    ".": None,
    ",": bytes.maketrans(b",.", b".x"),
    None: bytes.maketrans(b".", b"x"),
}


def cells_of(lines: Sequence[str], indices: Sequence[int], width: int) -> dict[int, np.ndarray]:
    """Some columns, as arrays of text. Each line is split only near its two ends if it can be."""
    columns: dict[int, np.ndarray] = {}
    for back in (False, True):
        if some := [index for index in indices if (2 * index >= width) == back]:
            split = str.rsplit if back else str.split
            reach = width - min(some) if back else max(some) + 1
            places = [index - width * back for index in some]
            pick = itemgetter(*places)
            picked = [pick(split(line, BETWEEN, reach)) for line in lines]
            grid = np.array(picked, object).reshape(len(lines), -1)
            columns.update(zip(some, grid.T, strict=True))
    return columns


def numbers_of(
    lines: Sequence[str], likely: np.ndarray, mark: str | None
) -> tuple[np.ndarray, np.ndarray]:
    """Values (n, width), and a mask (width,) of the columns for which they hold.

    Those are the `likely` ones in which each cell is a finite number with the decimal `mark` and no
    other, or is plainly absent (NaN). Arrow converts a block of lines as one array of strings.
    """
    import pyarrow as pa
    from pyarrow import compute

    def converted(cells: pa.Array) -> np.ndarray | None:
        try:
            values = cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid:
            return None
        return values if np.isfinite(values).sum() + cells.null_count == len(cells) else None

    width, plain = len(likely), likely.copy()
    values, size, gaps = np.empty((len(lines), width)), max(1, _BLOCK // width), False
    for first in range(0, len(lines), size):
        block = values[first : first + size]
        raw = BETWEEN.join(["", *lines[first : first + size], ""]).encode()
        offsets = np.flatnonzero(np.frombuffer(raw, np.uint8) == 0).astype(np.int32)
        offsets -= np.arange(len(offsets), dtype=np.int32)
        text = raw.translate(_MARKS[mark], BETWEEN.encode())
        while True:  # each failure masks more cells: first the gaps, then whole columns
            valid = np.packbits(np.tile(plain, len(block)), bitorder="little")
            buffers = [pa.py_buffer(part) for part in (valid, offsets, text)]
            cells = pa.Array.from_buffers(pa.string(), block.size, buffers)
            if gaps:
                cells = compute.if_else(compute.is_in(cells, pa.array(_ABSENT)), None, cells)
            if (found := converted(cells)) is not None:
                break
            for index in np.flatnonzero(plain) if gaps else ():
                plain[index] = converted(cells[int(index) :: width]) is not None
            gaps = True
        block[:] = found.reshape(block.shape)
    return values, plain

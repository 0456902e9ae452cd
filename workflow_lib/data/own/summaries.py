"""Rows at a table's foot that summarise it, known by their names or by their values."""

import re
import warnings
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile

import numpy as np

from workflow_lib.data.own.cells import is_number, listed
from workflow_lib.data.own.table import Table
from workflow_lib.data.settings import DataError

MOST = 10  # rows of summaries
_TOTAL = re.compile(r"(grand )?totals?:?")
_CLEAR = re.compile(
    r"((grand )?totals?|sum|mean|average|avg|median|s\.?d|std?\.? ?(dev)?|standard deviation"
    r"|summe|gesamt|mittelwert)[.:]?"
)
_UNCLEAR = re.compile(
    r"(min(imum)?|max(imum)?|n|count|sem?|var(iance)?|cv|range|iqr|q[13]|\d\d%)[.:]?"
)


def summary_words(names: Iterable[str], are_labels: bool) -> int:
    """How many of the rows' `names`, from the last upwards, name a statistic.

    "Max" may be a person and "average" a class, so each counts only beside another such word.
    """
    run = list(takewhile(lambda name: _CLEAR.fullmatch(name) or _UNCLEAR.fullmatch(name), names))
    clear = any(map((_TOTAL if are_labels and len(set(run)) < 2 else _CLEAR).fullmatch, run))
    return len(run) if clear or len(set(run)) > 1 else 0


def without_summaries(table: Table) -> Table:
    """Less the last rows, if each is a statistic of those above and one a mean, sum or deviation."""
    columns = []
    for index in range(min(len(table.names), 12)):
        with suppress(DataError):  # the column may never be used
            if index not in table.cells or any(map(is_number, table.cells[index][:20])):
                columns.append(table.parse(index)[0])
    columns = [values for values in columns if np.isfinite(values).mean() > 0.5]
    if len(columns) < 3:
        return table
    x = np.column_stack(columns)
    with warnings.catch_warnings(action="ignore"):  # of columns without values
        counts = range(min(MOST, len(x) - 5), 0, -1) if _may_end_in_summaries(x) else ()
        count = next((count for count in counts if _summarise(x[-count:], x[:-count])), 0)
    if not count:
        return table
    lines = listed(table.lines[-count:].tolist())
    notes = [*table.notes, f"Skipped, as statistics of the rows above: {table.unit} {lines}."]
    return replace(table.take(np.arange(len(x) - count)), notes=notes)


def _may_end_in_summaries(x: np.ndarray) -> bool:
    """Whether a last row is roughly a mean, a deviation or a sum in most columns."""
    if len(x) < 200:
        return True
    tail, some = x[-MOST:], x[: -MOST : len(x) // 200]
    centre, spread = np.nanmean(some, 0), np.nanstd(some, 0)
    far = [np.abs(tail - near) > 0.5 * spread for near in (centre, spread)]
    far.append((np.nanmin(some, 0) < tail) & (tail < np.nanmax(some, 0)))
    return bool((np.mean(far, axis=2) < 0.4).any())


def _summarise(tail: np.ndarray, body: np.ndarray) -> bool:
    """A value must match to its last decimal, and that must be fine enough not to by chance."""
    spread = np.nanstd(body, 0)
    powers = 10.0 ** -np.arange(7)[:, None, None]
    step = np.where(np.abs(tail / powers - (tail / powers).round()) < 1e-6, powers, 1e-6).max(0)
    allowed = np.where(step < 0.1 * spread, 0.51 * step, 0) + 1e-6 * np.abs(tail)

    def matches(*statistics: np.ndarray) -> np.ndarray:
        close = (np.abs(tail - np.stack(statistics)[:, None]) <= allowed) & (spread > 0)
        given = (~np.isnan(tail) & (spread > 0)).sum(1)
        return (close.sum(2) >= np.maximum(3, given)).any(0)

    count = (~np.isnan(body)).sum(0)
    total, variance = np.nansum(body, 0), spread**2 * count / (count - 1)
    moments = matches(total / count, total, spread, np.sqrt(variance))
    if not moments.any():
        return False
    quantiles = np.nanquantile(body, [0, 0.25, 0.5, 0.75, 1], axis=0)
    return bool((moments | matches(count, variance, np.sqrt(variance / count), *quantiles)).all())

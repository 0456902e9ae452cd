"""What could make a score wrong: copies of the label, copies of rows, and wild cells."""

from collections.abc import Callable, Container
from dataclasses import replace

import numpy as np
from scipy import sparse

from workflow_lib.data.own.cells import listed
from workflow_lib.data.own.data import Data, dense
from workflow_lib.data.own.features import FEW_ROWS
from workflow_lib.data.own.likeness import linked
from workflow_lib.data.own.notes import Note
from workflow_lib.data.own.scaling import WILD_GAP, are_counts, tame_range
from workflow_lib.data.settings import DataError

CODES = [-99, *(sign * (10**digits - 1) for sign in (1, -1) for digits in range(3, 10))]
SCREENED = 128  # rows on which every column is tried first
ALL_BUT = 0.1  # of the changes of label that chance gives; for two classes, 2.5% of rows misplaced


def without_label_copies(data: Data, trusted: Container[str]) -> Data:
    """Leaves out the columns that recode the label, and names those that all but give it."""
    if data.y is None or len(data) < FEW_ROWS or not data.y.any() or data.kind != "table":
        return data
    y, owners, rng = data.y, data.owners, np.random.default_rng(0)
    shuffled = rng.permutation(len(y))  # so that equal values stand in no order of class
    turn = np.empty(len(y), int)
    for label in range(len(data.classes)):
        turn[shuffled[y[shuffled] == label]] = np.arange((y == label).sum())
    some = shuffled[turn[shuffled] < max(4, SCREENED // len(data.classes))]
    screened = data.x[some]
    blocks = (dense(screened[:, i : i + 1000]) for i in range(0, screened.shape[1], 1000))
    likely = np.concatenate([(_changes(x, y[some]) < 0.6) | _marks(x, y[some]) for x in blocks])
    categories = {place for place, column in enumerate(data.columns) if column.levels}
    copies, marks, telling = list[int](), {}, list[int]()
    for place in sorted({*owners[likely].tolist(), *categories}):
        values = dense(data.x[:, owners == place])
        values = values @ np.arange(1.0, values.shape[1] + 1)
        known = ~np.isnan(values)
        pairs = np.unique(np.column_stack([y, values])[known], axis=0)
        fixed = known.mean() > 0.3 and len(pairs) == len(set(pairs[:, 0])) > 1  # one value a class
        if fixed and data.columns[place].name not in trusted:
            if len(set(pairs[:, 1])) == len(pairs) and known.sum() >= 3 * len(pairs):
                copies.append(place)
                continue
            marks[place] = np.nan_to_num(values)
        if len(y) >= 30 and _changes(values[shuffled, None], y[shuffled])[0] <= ALL_BUT:
            steps = np.diff(values)  # a code that counts through a file sorted by class
            counts = (values % 1 == 0).all() and ((steps > 0).all() or (steps < 0).all())
            (copies if counts and data.columns[place].name not in trusted else telling).append(
                place
            )
    if marks and len(np.unique(np.column_stack([*marks.values()]), axis=0)) == len(data.classes):
        copies += marks  # together they spell it, as one 0/1 column for each class does
    if len(copies) == len(data.columns):
        raise DataError(f"{data.source} has no feature but copies of the label")
    if names := listed([data.columns[place].name for place in copies], 20):
        text = "Left out as copies of the label: {}. To use one all the same, list it under `keep`."
        data = data.noted(text.format(names))
    if names := listed([data.columns[place].name for place in telling if place not in copies]):
        text = (
            f"One column alone all but gives the label: {names}. If it was derived from the label, "
            "or is not known before the label is, list it under `ignore`."
        )
        data = data.noted(Note(text, finding=True))
    return data.without(copies)


def _marks(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """(features,): whether a column is 1 in just one class, and 0 in all others."""
    return (x == (y[:, None] == y[(x == 1).argmax(0)])).all(0)


def _changes(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """(features,): how often the label changes along each sorted column, over what chance gives.

    The changes that even a perfect column has, between its classes, are not counted.
    """
    labels = y.astype(np.int8)[np.argsort(np.ascontiguousarray(x.T), axis=1)]
    sizes = np.bincount(y)
    least, chance = len(sizes) - 1, len(y) - np.square(sizes).sum() / len(y)
    changes = (labels[:, 1:] != labels[:, :-1]).sum(1)
    return (changes - least) / (chance - least) if chance > 2 * least + 4 else np.ones(x.shape[1])


def with_copies(data: Data, first: np.ndarray) -> Data:
    """Joins the groups that share an identical sample: a copy must not test its original.

    `first` (n,) is each row's earliest copy.
    """
    if not (copies := int((first != np.arange(len(data))).sum())):
        return data
    joined = linked(data.groups, np.arange(len(data)), first)
    # In coarse data, such as a few yes-or-no answers, different subjects give equal rows.
    if np.bincount(joined).max() > max(np.bincount(data.groups).max() * 2, len(data) / 10):
        return data.noted(f"{copies:,} samples equal an earlier one; so many are taken for chance.")
    note = f"Samples that are copies of an earlier one: {copies:,}. Copies stay in one split."
    return replace(data, groups=joined).noted(note)


def with_remarks(data: Data, line: Callable[[int], str], trusted: Container[str]) -> Data:
    """Names a table's wild cells, gaps and constant columns. `line` names a row's place."""
    if data.kind != "table" or sparse.issparse(data.x):
        return data
    x, names = data.x, np.array([column.name for column in data.columns], object)[data.owners]
    low, high = np.fmin.reduce(x), np.fmax.reduce(x)
    if len(x) >= FEW_ROWS and len(far := _far_reaching(x, low, high)) and not are_counts(x):
        for feature in far[np.isin(low[far], CODES) | np.isin(high[far], CODES)]:
            if names[feature] not in trusted and (coded := _coded_gaps(x[:, feature])).any():
                x = x.copy() if x is data.x else x  # it may be the user's own array
                data = data.noted(
                    Note(
                        f"In '{names[feature]}', {coded.sum():,} cells hold a number such as 999, "
                        "far from all others, and were read as missing. Else list it under `keep`.",
                        f"The number: {x[coded, feature][0]:.0f}.",
                    )
                )
                x[coded, feature] = np.nan
        least, most = tame_range(tails := x[:, far])
        rows, features = np.nonzero((tails < least) | (tails > most))
        if cells := list(zip(rows.tolist(), far[features], strict=True)):
            places = "; ".join(f"{line(row)}, column '{names[i]}'" for row, i in cells[:5])
            text = (
                f"Far from the rest of its column: {places}"
                + f"; and {len(cells) - 5:,} more" * (len(cells) > 5)
                + ". The studies count each as the nearest other value of its column."
            )
            values = f"The values: {', '.join(f'{x[cell]:.10g}' for cell in cells[:5])}."
            data = data.noted(Note(text, values, finding=True))
    if (gaps := np.isnan(x)).any():
        owners = data.owners
        counts = (gaps.sum(0))[np.unique(owners, return_index=True)[1]]  # a category counts once
        data = data.noted(
            f"{counts.sum():,} values are missing, in {listed(dict.fromkeys(names[gaps.any(0)]))}. "
            "They are NaN in `x`; the studies fill them in from the training rows."
        )
    if (flat := low == high).any() and len(data) > 1:
        data = data.noted(f"Constant, so without effect: {listed(dict.fromkeys(names[flat]))}.")
    return replace(data, x=x)


def _far_reaching(x: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """The features whose range is far wider than that of most of their values."""
    some = np.sort(x[:: max(1, len(x) // 50)], axis=0)
    last = ((~np.isnan(some)).sum(0) - 1).clip(0)
    lower, upper = np.take_along_axis(some, np.stack([-(-last // 4), 3 * last // 4]), 0)
    return np.flatnonzero(high - low > (1 + WILD_GAP) * (upper - lower))


def _coded_gaps(values: np.ndarray) -> np.ndarray:
    """A mask of the cells with a code for "missing": all nines, repeated, and far from the rest."""
    for code in (np.nanmin(values), np.nanmax(values)):
        if code in CODES and (coded := values == code).sum() > 1:
            rest = values[~coded & ~np.isnan(values)]
            if len(rest) and np.abs(rest - code).min() > WILD_GAP * np.ptp(rest) > 0:
                return coded
    return np.zeros(len(values), bool)

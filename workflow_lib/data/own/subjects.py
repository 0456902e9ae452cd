"""Finds which rows come from one subject, so that no subject is both trained and tested on.

A subject's rows are more alike than other rows, or share a label. Those of one age, grade or site
may be too, but they are many, or are as like the rows of the next age or grade as each other.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from workflow_lib.data.own.data import Data
from workflow_lib.data.own.likeness import FEWEST_CLEAR, Sketch, linked, near_equal, serial_likeness
from workflow_lib.data.own.notes import Note
from workflow_lib.data.settings import DataError

FEW_GROUPS = 10  # fewer values are sites, batches or kinds, unless each has one label
MANY_ROWS = 30  # of a value; a subject seldom has more
MOSTLY_CLEAR = 0.3  # of the rows in near-equal sets, for these to overrule a column
PAIRS = 400  # of rows, at most, that are compared for a column
EXPECTED = 8  # pairs with two labels that chance must give, for their absence to count
NAME_START = "the start of the name"  # the title of a candidate that is no column
_CURE = "Set `group` to the column of subjects, or to false if the rows are independent"


class Evidence(IntEnum):
    """That a column names subjects, weakest first."""

    NONE = 0
    IDENTIFIER = 1  # by its name, it identifies something
    UNCLEAR = 2
    VALUES = 3
    PERSON = 4  # by its name, it identifies a person or an animal


@dataclass(frozen=True)
class Candidate:
    """A column whose values repeat."""

    title: str
    codes: np.ndarray  # (n,): the ranks of its values; -1 for a blank
    ordered: bool  # whether the values are numbers
    name: Evidence
    is_code: bool  # whether it can hardly be a measurement
    column: int | None  # its place in `Data.columns`, if it is a feature


def judge(found: Candidate, z: np.ndarray, y: np.ndarray | None) -> tuple[Evidence, float]:
    """The evidence, and the ratio of squared distances within a value and to the next value.

    `z` (n, features) holds the other features, less their class means.
    """
    rng = np.random.default_rng(0)
    rows = rng.permutation(np.flatnonzero(found.codes >= 0))
    rows = rows[found.codes[rows].argsort(kind="stable")]
    _, starts, sizes = np.unique(found.codes[rows], return_index=True, return_counts=True)
    if (count := len(sizes)) < 3 or sizes.max() < 2:
        return Evidence.NONE, 1
    level = np.repeat(np.arange(count), sizes)
    places = rng.permutation(np.flatnonzero(sizes[level] > 1))[:PAIRS]
    own = level[places]
    other = np.abs(own + rng.choice([-1, 1], len(own)))
    other[other == count] = count - 2
    first, same = rows[places], rows[starts[own] + (places - starts[own] + 1) % sizes[own]]
    beside = rows[starts[other] + rng.integers(sizes[other])]
    within, across = (np.square(z[first] - z[second]).sum(1) for second in (same, beside))
    signs = np.sign(across - within)
    sure = signs.sum() / np.sqrt(max(1, np.abs(signs).sum()))  # a sign test, in deviations
    ratio = float(np.median(within) / np.median(across)) if np.median(across) else 1.0
    alike, similar = sure >= 4 and ratio < 0.5, sure >= 5 and ratio < 0.8
    size = sizes[own].mean()  # as a row sees it, so one very common value makes it large
    even = size <= 3 * np.median(sizes[sizes > 1])
    small, many = size <= MANY_ROWS, count >= min(FEW_GROUPS, len(z) / 2)

    pure = nominal = leaning = exact = False
    if y is not None and count > y.max() + 1:
        pairs = min(len(first), len(rows) - count)  # that are independent
        chance = 1 - np.square(np.bincount(y[first]) / len(first)).sum()
        mixed, mixed_beside = np.mean(y[first] != y[same]), np.mean(y[first] != y[beside])
        leaning = pairs * chance >= EXPECTED and mixed <= chance / 2
        pure = leaning and mixed <= chance / 10
        exact = pure and bool((y[rows] == y[rows[starts[level]]]).all())
        jumps = mixed_beside >= max(chance / 2, EXPECTED / pairs)
        planned = exact and bool(np.mean(sizes == max(2, np.median(sizes))) > 0.8)
        nominal = count >= 2 * (y.max() + 1) and (not found.ordered or jumps or planned)

    if found.name == Evidence.PERSON and (many or pure or (alike and small)):
        return Evidence.PERSON, ratio
    if pure and (small or found.name) and (nominal or (similar and count >= 4)):
        return Evidence.VALUES, ratio
    if count >= FEW_GROUPS and ((alike and small) or (similar and size <= 10)):
        return Evidence.VALUES, ratio
    if found.name and many:
        return Evidence.IDENTIFIER, ratio
    if (exact and nominal) or (
        y is not None and alike and even and count >= (5 if leaning else 15)
    ):
        return Evidence.UNCLEAR, ratio
    return Evidence.NONE, ratio


def find_subjects(data: Data, candidates: Sequence[Candidate], first: np.ndarray) -> Data:
    """`data` with its groups joined by subject, and without a feature that is the subjects' code.

    `first` (n,) is each row's earliest copy. Copies are no evidence, as they agree in every column.
    """
    sketch = Sketch.of(data.x)
    sets, share = _near_sets(data, sketch, first)
    z = sketch.z
    if candidates and data.y is not None:
        z = z - _means(z, data.y)[data.y]
    owners = data.owners[sketch.features] if data.columns else sketch.features
    groups, chosen = data.groups, list[Candidate]()
    while True:  # visits may lie within subjects, and subjects within families
        judged = [
            (evidence, -round(ratio, 1), found.is_code, found.codes.max(), -place)
            for place, found, evidence, ratio in _judged(
                candidates, z, owners, data.y, groups, first
            )
            if found.title not in (earlier.title for earlier in chosen)
            and (evidence >= Evidence.VALUES or (evidence and not chosen and share < MOSTLY_CLEAR))
            and (evidence == Evidence.PERSON or share < MOSTLY_CLEAR or _holds(found.codes, sets))
        ]
        if not judged:
            break
        best = candidates[-max(judged)[-1]]
        if max(judged)[0] == Evidence.UNCLEAR and best.title != NAME_START:
            raise DataError(
                f"{data.source}: the rows that share a value of '{best.title}' have one label or "
                f"are much alike, so it may name subjects, and scores would be too high. {_CURE}; "
                "if it is a finer form of the label, also list it under `ignore`"
            )
        chosen.append(best)
        known = np.flatnonzero(best.codes >= 0)
        leaders = known[np.unique(best.codes[known], return_index=True)[1]]
        groups = linked(groups, known, leaders[best.codes[known]])
    if chosen:
        codes = [found.column for found in chosen if found.is_code and found.column is not None]
        codes = codes if len(codes) < len(data.columns) else []
        note = (
            f"The values of '{chosen[-1].title}' repeat as a subject's would, so rows that share "
            f"one stay in one split: {groups.max() + 1:,} groups.{' It is no feature.' * bool(codes)}"
            " To group by another column, set `group`; for no groups, set it to false."
        )
        return replace(data, groups=groups).without(codes).noted(Note(note, finding=True))
    leaders = np.unique(sets, return_index=True)[1][sets]
    if ((groups := linked(groups, np.arange(len(sets)), leaders)) == data.groups).all():
        leaders = np.sort(np.unique(groups, return_index=True)[1])
        if data.y is None or len(leaders) < 30 or sketch.graded.sum() < 5:
            return data
        if serial_likeness(sketch.smooth(leaders), data.y[leaders]) > 0.4:
            return data
    elif np.bincount(groups).max() <= max(2 * MANY_ROWS, np.bincount(data.groups).max()):
        note = (
            "Many rows are near-equal, as a subject's repeated samples are, so each such set stays "
            f"in one split: {groups.max() + 1:,} groups. To name the subjects yourself, set `group`; "
            "for no groups, set it to false."
        )
        return replace(data, groups=groups).noted(Note(note, finding=True))
    if data.y is None:
        return data
    raise DataError(
        f"{data.source}: many rows are far more like their neighbours than like the rest of their "
        f"class, as a subject's repeated samples are, so scores would be too high. {_CURE}"
    )


def _judged(
    candidates: Sequence[Candidate],
    z: np.ndarray,
    owners: np.ndarray,
    y: np.ndarray | None,
    groups: np.ndarray,
    first: np.ndarray,
) -> Iterator[tuple[int, Candidate, Evidence, float]]:
    """`judge` on one row of each group, for the columns that keep every group whole."""
    leaders = np.unique(groups, return_index=True)[1]
    for place, found in enumerate(candidates):
        if (found.codes != found.codes[leaders[groups]]).any():
            continue
        rows = leaders
        if not found.name:
            rows = rows[np.unique((first * len(z) + found.codes)[rows], return_index=True)[1]]
        others, labels = z[rows][:, owners != found.column], None if y is None else y[rows]
        yield place, found, *judge(replace(found, codes=found.codes[rows]), others, labels)


def _near_sets(data: Data, sketch: Sketch, first: np.ndarray) -> tuple[np.ndarray, float]:
    """`near_equal` for all rows, where its sets can be subjects and not classes or clusters."""
    distinct = np.flatnonzero(first == np.arange(len(first)))
    alone = np.arange(len(first)), 0.0
    if len(distinct) < 20 or sketch.graded.sum() < 3:
        return alone
    sets, share = near_equal(sketch.smooth(distinct))
    sizes = np.bincount(sets)
    fewest = 2 * FEW_GROUPS if data.y is None else max(6, 2 * len(data.classes))
    if share < FEWEST_CLEAR or (sizes > 1).sum() < fewest:
        return alone
    return sets[np.searchsorted(distinct, first)], share


def _holds(codes: np.ndarray, sets: np.ndarray) -> bool:
    """Whether nearly all `sets` have one value each."""
    return bool(np.mean(codes == codes[np.unique(sets, return_index=True)[1]][sets]) > 0.7)


def _means(z: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.stack([z[y == label].mean(0) for label in range(y.max() + 1)])

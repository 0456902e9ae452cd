"""What a shareable report may say of a user's rows. All else belongs in `SectionWriter.local`.

A summary (mean, share, count by class) needs `FEWEST` independent rows behind it. The levels of a
text column and the names of folders may be people's names, so they are never printed.
"""

from collections.abc import Sequence

import numpy as np

from workflow_lib.data.own.data import Data

FEWEST = 5
HIDDEN = f"under {FEWEST} independent rows"  # stands for a count that is too small to show


def large_enough(members: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    """A mask (count,) of the sets, such as clusters, that hold rows of `FEWEST` different groups.

    `members` (n,) is each row's set. One person's five visits are one group, so not enough.
    """
    sets = np.unique(np.column_stack([members, groups]), axis=0)[:, 0]
    return np.bincount(sets, minlength=count) >= FEWEST


def class_names(data: Data) -> list[str]:
    """`data.classes` for the report. A class of few groups, or a folder's name, gets a number."""
    if data.y is None:
        return []
    named = large_enough(data.y, data.groups, len(data.classes)) & (data.label != "folder")
    return [name if named[k] else f"class {k + 1}" for k, name in enumerate(data.classes)]


def feature_names(data: Data) -> list[str]:
    """`data.features` for the report: a text column's levels get numbers."""
    names: list[str] = []
    for column in data.columns:
        numbers = range(len(column.levels))[-len(column.features) :]
        names += [f"{column.name}=level {level + 1}" for level in numbers] or [column.name]
    return names


def renamed(data: Data) -> Sequence[tuple[str, str]]:
    """Pairs of a name in the report and the user's, where they differ: the key, for `local`."""
    shown, real = class_names(data) + feature_names(data), data.classes + data.features
    return [(ours, theirs) for ours, theirs in zip(shown, real, strict=True) if ours != theirs]

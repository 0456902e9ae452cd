"""A user's data set in the form that the comparison reads."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from workflow_lib.augmentation.dealing import completed
from workflow_lib.augmentation.provenance import LeakError
from workflow_lib.data.own.cells import listed
from workflow_lib.data.own.data import Data, dense
from workflow_lib.data.own.memory import features_like
from workflow_lib.data.own.notes import Note
from workflow_lib.data.settings import DataError
from workflow_lib.data.splits import Samples


def comparable(data: Data, least: int, most: int, seed: int) -> Data:
    """Without the classes of fewer than `least` groups, and with about `most` rows a class at most.

    The rows of a given test set are all kept.
    """
    if data.y is None:
        raise DataError(f"{data.source} has no labels; the verdict needs classes, so set `label`")
    sizes = {name: len(set(data.groups[data.y == c])) for c, name in enumerate(data.classes)}
    classes, notes = [name for name, size in sizes.items() if size >= least], list[str]()
    if len(classes) < 2:
        raise DataError(
            f"{data.source}: a verdict needs two classes of at least {least} independent samples "
            f"or groups each, but '{data.label}' has {dict(list(sizes.items())[:10])}; add samples, "
            "merge classes with `classes`, or check `group`"
        )
    if small := [name for name in sizes if name not in classes]:
        text = (
            f"Left out of the comparison, with fewer than {least} independent samples: "
            f"{len(small)} of the classes. To merge classes, set `classes`."
        )
        notes.append(Note(text, f"They are {listed(small)}."))
    order = np.random.default_rng(seed).permutation(data.groups.max() + 1)[data.groups]
    y = np.array([classes.index(name) if name in classes else -1 for name in data.labels or []])
    kept, free = y >= 0, np.ones(len(y), bool) if data.split is None else data.split == "train"
    for label in range(len(classes)):
        if len(own := np.sort(order[rows := free & (y == label)])) > most:
            # Whole groups, and enough of them.
            kept &= ~rows | (order <= max(own[most - 1], np.unique(own)[:least][-1]))
    if dropped := (y >= 0).sum() - kept.sum():
        notes.append(
            f"{dropped:,} random samples of large classes were not used, so the verdict is about "
            f"{most:,} samples a class; `most_per_class` sets this."
        )
    data = replace(data, y=y, classes=classes, notes=data.notes + notes).take(kept)
    return replace(data, x=dense(data.x))


def people_of(data: Data) -> pd.DataFrame:
    """The table that `deal` takes."""
    people = {"participant": data.names, "group": data.groups, "label": data.labels}
    return completed(pd.DataFrame(people | ({} if data.split is None else {"split": data.split})))


def made_elsewhere(x: Any, y: Any, data: Data) -> Samples:
    """Synthetic samples in the user's units, under the features and classes of `data`."""
    if data.split is None:
        raise LeakError(
            "samples that were made elsewhere may have been learned from any row, so they need a "
            "fixed test set that their generator never saw: give `test` or `split`"
        )
    x = dense(features_like(x, data.columns))
    if x.shape[1:] != data.x.shape[1:] or np.shape(y) != (len(x),):
        raise DataError(f"each synthetic sample needs a label, and the shape {data.x.shape[1:]}")
    places = {_label_key(name): place for place, name in enumerate(sorted(data.classes))}
    if unknown := sorted({str(label) for label in y if _label_key(label) not in places}):
        raise DataError(f"the synthetic samples have labels that the data lack: {listed(unknown)}")
    return Samples(x, np.array([places[_label_key(label)] for label in y]))


def _label_key(label: object) -> object:
    """As labels are read, `1` is `1.0` and `a` is `A`."""
    try:
        return float(str(label))
    except ValueError:
        return " ".join(str(label).casefold().split())

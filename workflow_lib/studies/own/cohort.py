"""A user's data set in the form that the augmentation comparison reads."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from workflow_lib.data.own.cells import listed
from workflow_lib.data.own.data import Data
from workflow_lib.data.own.scaling import Scaling
from workflow_lib.data.settings import DataError


def comparable(data: Data, least: int, most: int, seed: int) -> Data:
    """Without the classes of fewer than `least` groups, and with about `most` rows a class at most."""
    if data.y is None:
        raise DataError(f"{data.source} has no labels; the verdict needs classes, so set `label`")
    sizes = {name: len(set(data.groups[data.y == c])) for c, name in enumerate(data.classes)}
    classes, notes = [name for name, size in sizes.items() if size >= least], []
    if len(classes) < 2:
        raise DataError(
            f"{data.source}: a verdict needs two classes of at least {least} independent samples "
            f"or groups each, but '{data.label}' has {dict(list(sizes.items())[:10])}; add samples, "
            "merge classes with `classes`, or check `group`"
        )
    if small := listed(name for name in sizes if name not in classes):
        notes.append(
            f"Left out of the comparison, with fewer than {least} independent samples: class "
            f"{small}. To merge classes, set `classes`."
        )
    order = np.random.default_rng(seed).permutation(data.groups.max() + 1)[data.groups]
    y = np.array([classes.index(name) if name in classes else -1 for name in data.labels or []])
    kept = y >= 0
    for label in range(len(classes)):
        if len(own := np.sort(order[y == label])) > most:  # whole groups, and enough of them
            kept &= (y != label) | (order <= max(own[most - 1], np.unique(own)[least - 1]))
    if dropped := (y >= 0).sum() - kept.sum():
        notes.append(
            f"{dropped:,} random samples of large classes were not used, so the verdict is about "
            f"{most:,} samples a class; `most_per_class` sets this."
        )
    return replace(data, y=y, classes=classes, notes=data.notes + notes).take(kept)


def save_cohort(data: Data, folder: Path) -> None:
    """A table keeps its gaps and units, for each fold to scale; counts become log(1 + count).

    Images and volumes share one shift and factor, which no label enters.
    """
    scaling = Scaling.fit(data.x)
    x = scaling.transform(data.x) if data.kind != "table" else data.x
    np.save(folder / "x.npy", (np.log1p(x) if scaling.counts else x).astype(np.float32))
    people = pd.DataFrame({"participant": data.groups, "group": data.groups, "label": data.labels})
    people.to_csv(folder / "participants.csv", index=False)
    data.save(folder)
    scaling.save(folder)


def in_user_units(x: np.ndarray, folder: Path) -> np.ndarray:
    """Undo what `save_cohort` did to the samples of `folder`."""
    scaling = Scaling.load(folder)
    if x.ndim > 2:
        return scaling.inverse_transform(x)
    return np.expm1(x) if scaling.counts else x

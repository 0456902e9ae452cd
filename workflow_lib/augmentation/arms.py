"""The training set of each arm."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from workflow_lib.augmentation.settings import (
    BASELINE,
    BASIC,
    MIXES,
    REPEATED,
    WARPS,
    Arm,
    Changes,
)
from workflow_lib.augmentation.views import View, tensor
from workflow_lib.augmentation.warps import basic, warp
from workflow_lib.data.splits import Samples

CHUNK_VALUES = {"cpu": 2**20, "cuda": 2**25}  # read and warped at once


@dataclass(frozen=True)
class Part:
    """Some `rows` of `samples`, which may repeat. `change` is applied anew at every reading."""

    samples: Samples
    rows: np.ndarray
    change: Callable[[Tensor], Tensor] | None = None


class TrainingSet:
    """Parts laid end to end. Samples are read on demand, so a part may be a mapped file or a view."""

    def __init__(self, parts: Sequence[Part]) -> None:
        self.parts, self.shape = parts, parts[0].samples.x.shape[1:]
        self.y = np.concatenate([part.samples.y[part.rows] for part in parts])

    def __len__(self) -> int:
        return len(self.y)

    def read(self, rows: np.ndarray, device: torch.device) -> Tensor:
        x, start = torch.empty((len(rows), *self.shape), device=device), 0
        for part in self.parts:
            inside = np.flatnonzero((start <= rows) & (rows < start + len(part.rows)))
            if len(inside):
                values = tensor(part.samples.x[part.rows[rows[inside] - start]]).to(x)
                x[inside] = part.change(values) if part.change else values
            start += len(part.rows)
        return x

    def batches(self, rows: np.ndarray, size: int, device: torch.device) -> Iterator[Tensor]:
        """The samples at `rows`, `size` at a time. Small batches are read many at once."""
        chunk = size * max(1, CHUNK_VALUES[device.type] // (size * math.prod(self.shape)))
        for start in range(0, len(rows), chunk):
            yield from self.read(rows[start : start + chunk], device).split(size)


def per_class(samples: Samples, count: int) -> np.ndarray:
    """The first `count` rows of each class; a smaller class is repeated."""
    return np.concatenate(
        [np.resize(np.flatnonzero(samples.y == label), count) for label in np.unique(samples.y)]
    )


def mixes(train: Samples, count: int, seed: int) -> Samples:
    """`count` samples a class, each at a random place between two real ones of that class."""
    rng, first = np.random.default_rng(seed), per_class(train, count)
    second = np.concatenate(
        [rng.choice(np.flatnonzero(train.y == label), count) for label in np.unique(train.y)]
    )
    shares = torch.from_numpy(rng.random(len(first))).view(-1, *[1] * (len(train.x.shape) - 1))

    def read(rows: np.ndarray) -> Tensor:
        start, end = tensor(train.x[first[rows]]), tensor(train.x[second[rows]])
        return start.lerp(end, shares[rows].to(start))

    return View(read, np.arange(len(first)), train.x.shape[1:]).labelled(train.y[first])


def training_set(
    arm: Arm, train: Samples, synthetic: Mapping[str, Samples], changes: Changes, seed: int
) -> TrainingSet:
    """What a classifier learns from in `arm`, given the real `train` and each generator's output."""
    generator = torch.Generator().manual_seed(seed)
    warped = partial(warp, settings=changes.warps, generator=generator)
    parts = [Part(train, np.arange(len(train)))] if arm.real else []
    if arm.method == BASIC:  # a fixed set, `count` times the real one's size
        for _ in range(arm.count - 1):
            copy = basic(tensor(train.x), changes.basic, generator).cpu().numpy()
            parts.append(Part(Samples(copy, train.y), np.arange(len(train))))
    elif arm.method == REPEATED:
        parts.append(Part(train, per_class(train, arm.count)))
    elif arm.method == MIXES:
        mixed = mixes(train, arm.count, seed)
        parts.append(Part(mixed, np.arange(len(mixed))))
    elif arm.method == WARPS or arm.warped:
        parts.append(Part(train, per_class(train, arm.count), warped))
    if arm.method not in (BASELINE, BASIC, WARPS, REPEATED, MIXES):
        made = synthetic[arm.method]
        if (most := np.unique(made.y, return_counts=True)[1].min()) < arm.count:
            raise ValueError(f"{arm.method} made {most} samples a class, not {arm.count}")
        parts.append(Part(made, per_class(made, arm.count), warped if arm.warped else None))
    return TrainingSet(parts)

"""The training set of each arm."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from workflow_lib.augmentation.settings import (
    BASIC,
    MIXES,
    NO_GENERATOR,
    REPEATED,
    SMOTE,
    TRANSFORMS,
    WARPS,
    Arm,
    Changes,
)
from workflow_lib.augmentation.views import View, tensor
from workflow_lib.augmentation.warps import adapted, basic, scan_transforms, warp
from workflow_lib.data.splits import Samples
from workflow_lib.methods import MethodError

CHUNK_VALUES = {"cpu": 2**20, "cuda": 2**25}  # read and warped at once
SMOTE_NEIGHBOURS = 5


@dataclass(frozen=True)
class Part:
    """Some `rows` of `samples`, which may repeat. `change` is applied anew at every reading."""

    samples: Samples
    rows: np.ndarray
    change: Callable[[Tensor], Tensor] | None = None


class TrainingSet:
    """Parts laid end to end. Samples are read on demand, so a part may be a mapped file or a view.

    The first part holds the real samples, if `real`. If `pooled`, the others are real ones too,
    only moved, so the first part needs no share of its own.
    """

    def __init__(self, parts: Sequence[Part], real: bool = True, pooled: bool = False) -> None:
        self.parts, self.shape, self.pooled = parts, parts[0].samples.x.shape[1:], pooled
        self.y = np.concatenate([part.samples.y[part.rows] for part in parts])
        self.real = len(parts[0].rows) if real else 0  # their number

    def __len__(self) -> int:
        return len(self.y)

    def _raised(self, share: float | None) -> float:
        """`share`, if the real samples would have less in a pool; else 0."""
        return share if share and not self.pooled and 0 < self.real < share * len(self) else 0

    def masses(self, share: float | None) -> np.ndarray:
        """Each row's weight, summing to 1, if the real ones together have at least `share`."""
        if not (share := self._raised(share)):
            return np.full(len(self), 1 / len(self))
        sizes = np.array([self.real, len(self) - self.real])
        return np.repeat([share, 1 - share] / sizes, sizes)

    def order(
        self, steps: int, size: int, share: float | None, rng: np.random.Generator
    ) -> np.ndarray:
        """The rows of `steps` batches, in shuffled passes. Real ones fill at least `share` of each."""

        def passes(start: int, stop: int, width: int) -> np.ndarray:
            count = math.ceil(steps * width / (stop - start))
            rows = np.concatenate([rng.permutation(stop - start) for _ in range(count)])
            return start + rows[: steps * width].reshape(steps, width)

        if not (share := self._raised(share)):
            return passes(0, len(self), size).ravel()
        real = min(math.ceil(share * size), size - 1)
        return np.hstack(
            [passes(0, self.real, real), passes(self.real, len(self), size - real)]
        ).ravel()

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

    def view(self) -> View:
        read = partial(self.read, device=torch.device("cpu"))
        return View(read, np.arange(len(self)), self.shape)


def whole(samples: Samples) -> Part:
    return Part(samples, np.arange(len(samples)))


def per_class(samples: Samples, count: int) -> np.ndarray:
    """The first `count` rows of each class; a smaller class is repeated."""
    return np.concatenate(
        [np.resize(np.flatnonzero(samples.y == label), count) for label in np.unique(samples.y)]
    )


def first(samples: Samples, count: int) -> Samples:
    """At most `count` samples of each class."""
    return samples.take(np.unique(per_class(samples, count)))


def mixes(train: Samples, count: int, seed: int, neighbours: int | None = None) -> Samples:
    """`count` samples a class, each at a random place between two real ones of that class.

    With the second among the first's nearest `neighbours`, this is SMOTE (Chawla et al. 2002).
    """
    rng, pairs = np.random.default_rng(seed), []
    for label in np.unique(train.y):
        rows = np.flatnonzero(train.y == label)
        one, other = rng.integers(len(rows), size=(2, count))
        if neighbours:
            x = tensor(train.x[rows]).flatten(1)
            near = torch.cdist(x, x).fill_diagonal_(torch.inf).argsort(1).cpu().numpy()
            other = near[one, rng.integers(min(neighbours, len(rows) - 1), size=count)]
        pairs.append(rows[np.stack([one, other])])
    start, end = np.hstack(pairs)
    shares = torch.from_numpy(rng.random(len(start))).view(-1, *[1] * (len(train.x.shape) - 1))

    def read(rows: np.ndarray) -> Tensor:
        x = tensor(train.x[start[rows]])
        return x.lerp(tensor(train.x[end[rows]]), shares[rows].to(x))

    return View(read, np.arange(len(start)), train.x.shape[1:]).labelled(train.y[start])


def training_set(
    arm: Arm, train: Samples, synthetic: Mapping[str, Samples], changes: Changes, seed: int
) -> TrainingSet:
    """What a classifier learns from in `arm`, given the real `train` and each generator's output."""
    generator, method, warps = torch.Generator().manual_seed(seed), arm.method, changes.warps
    moved = method == WARPS or arm.warped
    if moved and warps.adapt:
        warps = adapted(warps, tensor(first(train, 32).x))
    warped = partial(warp, settings=warps, generator=generator)
    parts = [whole(train)] if arm.real else []
    if method == BASIC:  # a fixed set, `count` times the real one's size
        for _ in range(arm.count - 1):
            copy = basic(tensor(train.x), changes.basic, generator).cpu().numpy()
            parts.append(whole(Samples(copy, train.y)))
    elif method in (MIXES, SMOTE):
        neighbours = SMOTE_NEIGHBOURS if method == SMOTE else None
        parts.append(whole(mixes(train, arm.count, seed, neighbours)))
    elif method == TRANSFORMS:
        transform = scan_transforms(train.x.shape[1:], changes.transforms, seed)
        parts.append(Part(train, per_class(train, arm.count), transform))
    elif moved or method == REPEATED:
        parts.append(Part(train, per_class(train, arm.count), warped if moved else None))
    if method not in NO_GENERATOR:
        if (made := synthetic.get(method)) is None:
            raise MethodError("its generator gave no samples")
        if (most := np.unique(made.y, return_counts=True)[1].min()) < arm.count:
            raise ValueError(f"{method} made {most} samples a class, not {arm.count}")
        rows = per_class(made, arm.count) if arm.count else np.arange(len(made))
        parts.append(Part(made, rows, warped if arm.warped else None))
    return TrainingSet(parts, arm.real, pooled=moved or method == BASIC)

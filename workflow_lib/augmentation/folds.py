"""One fold's samples. A cohort's are read from its mapped file on demand."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from workflow_lib.augmentation.dealing import SMALL, TRAIN, Deal
from workflow_lib.augmentation.settings import Size
from workflow_lib.augmentation.views import View
from workflow_lib.data.own.scaling import Scaling
from workflow_lib.data.splits import Samples
from workflow_lib.settings import Settings


def mapped(folder: Path, full: bool = False) -> np.ndarray:
    return np.load(folder / ("x_full.npy" if full else "x.npy"), mmap_mode="r")


@dataclass(frozen=True)
class Fold:
    """`parts` (n,) places each row of `x`. `size` says which training set is in use."""

    x: np.ndarray
    deal: Deal
    repeat: int
    index: int
    parts: np.ndarray
    size: Size = "full"
    home: Path | None = None  # the cohort's folder, which may hold it at full resolution too
    external: Path | None = None  # a second cohort's, only for testing

    @property
    def y(self) -> np.ndarray:
        return self.deal.y

    @property
    def seed(self) -> int:
        """Of all that is fitted in this fold, so that its arms start alike."""
        sequence = np.random.SeedSequence([self.deal.seeds[self.repeat], self.index])
        return int(sequence.generate_state(1)[0] >> 1)

    def rows(self, part: int) -> np.ndarray:
        if part != TRAIN:
            return np.flatnonzero(self.parts == part)
        return np.flatnonzero(self.parts >= (SMALL if self.size == "small" else TRAIN))

    @property
    def stored(self) -> np.ndarray:
        """The training samples as they are stored, by which generators' records know them."""
        return View.of(self.x)[self.rows(TRAIN)]

    @cached_property
    def scaling(self) -> Scaling | None:
        return Scaling.fit(self.x[self.rows(TRAIN)]) if self.deal.standardise else None

    def scaled(self, x: np.ndarray) -> np.ndarray:
        """Any samples `x`, as this fold's models take them."""
        return self.scaling.transform(x) if self.scaling else x

    def samples(self, part: int | list[int], device: torch.device | None = None) -> Samples:
        """One split, or several. They are held on `device`, if that is a GPU with room for them."""
        rows = np.concatenate([self.rows(own) for own in np.atleast_1d(part)])
        view = View.of(self.scaled(self.x[rows])) if self.scaling else View.of(self.x)[rows]
        return (view.kept(device) if device else view).labelled(self.y[rows])


def folds_of(x: np.ndarray, deal: Deal, repeat: int, size: Size = "full") -> list[Fold]:
    """A repeat's folds; none if a class is too small for a small training set within the full one."""
    folds = [Fold(x, deal, repeat, *fold, size) for fold in enumerate(deal.parts[repeat])]
    whole = all(len(set(fold.y[fold.rows(TRAIN)])) == len(deal.classes) for fold in folds)
    return folds if whole else []


class Place(Settings):
    """Where a job finds one repeat's folds."""

    cohort: Path
    deal: Path
    external: Path | None = None
    repeat: int = 0
    size: Size = "full"

    def folds(self) -> list[Fold]:
        folds = folds_of(mapped(self.cohort), Deal.load(self.deal), self.repeat, self.size)
        return [replace(fold, home=self.cohort, external=self.external) for fold in folds]

"""One fold's samples, read from a cohort's mapped files on demand."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from workflow_lib.augmentation.cohorts.dealing import SMALL, TRAIN, Deal
from workflow_lib.augmentation.cohorts.settings import Size
from workflow_lib.augmentation.views import View
from workflow_lib.data.splits import Samples


def mapped(folder: Path, full: bool = False) -> np.ndarray:
    return np.load(folder / ("x_full.npy" if full else "x.npy"), mmap_mode="r")


@dataclass(frozen=True)
class Fold:
    """`parts` (n,) places each row of `x`. `size` says which training set is in use."""

    x: np.ndarray
    y: np.ndarray
    parts: np.ndarray
    size: Size
    standardise: bool

    def rows(self, part: int) -> np.ndarray:
        if part != TRAIN:
            return np.flatnonzero(self.parts == part)
        return np.flatnonzero(self.parts >= (SMALL if self.size == "small" else TRAIN))

    @property
    def stored(self) -> np.ndarray:
        """The training samples as they are stored, by which generators' records know them."""
        return View.of(self.x)[self.rows(TRAIN)]

    @cached_property
    def scaling(self) -> tuple[np.ndarray, np.ndarray]:
        """Each column's mean and standard deviation over the known values of training rows."""
        known = np.ma.masked_invalid(self.x[self.rows(TRAIN)].astype(np.float64))
        scale = known.std(0).filled(0)
        return known.mean(0).filled(0), np.where(scale > 0, scale, 1)

    def view(self, x: np.ndarray) -> View:
        """Any samples `x`, as this fold's models take them."""
        if not self.standardise:
            return View.of(x)
        centre, scale = self.scaling

        def read(rows: np.ndarray) -> torch.Tensor:
            return torch.from_numpy(np.nan_to_num((x[rows] - centre) / scale)).float()

        return replace(View.of(x), source=read)

    def samples(self, part: int, device: torch.device | None = None) -> Samples:
        """A split. It is held on `device`, if that is a GPU with room for it."""
        view = self.view(self.x)[rows := self.rows(part)]
        return (view.kept(device) if device else view).labelled(self.y[rows])


def load_folds(cohort: Path, deal: Path, repeat: int, size: Size) -> list[Fold]:
    """A repeat's folds; none if a class is too small for a small training set within the full one."""
    dealt, x = Deal.load(deal), mapped(cohort)
    folds = [
        Fold(x, dealt.y, parts, size, bool(dealt.standardise)) for parts in dealt.parts[repeat]
    ]
    whole = all(len(set(fold.y[fold.rows(TRAIN)])) == len(dealt.classes) for fold in folds)
    return folds if whole else []

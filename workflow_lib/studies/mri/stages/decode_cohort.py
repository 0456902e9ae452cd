"""Decode some of the first fold's synthetic samples, in the units of the data."""

from pathlib import Path

import numpy as np
import torch

from workflow_lib.augmentation.cohorts.dealing import TRAIN
from workflow_lib.augmentation.cohorts.folds import load_folds
from workflow_lib.augmentation.cohorts.generators import first, load_synthetic
from workflow_lib.augmentation.views import copy_into
from workflow_lib.evaluation.neighbours import nearest


def main(out: Path, cohort: Path, deal: Path, generator: Path, count: int) -> None:
    """Writes x.npy, y.npy, and nearest.npy: the cohort's row of each one's nearest training sample."""
    if (generator / "failure.txt").exists():
        return
    fold = load_folds(cohort, deal, 0, "full")[0]
    made = first(load_synthetic(generator, 0, torch.device("cpu")).samples, count)
    x = np.lib.format.open_memmap(out / "x.npy", "w+", np.float32, made.x.shape)
    copy_into(torch.from_numpy(x), made.x)
    np.save(out / "nearest.npy", fold.rows(TRAIN)[nearest(x, fold.samples(TRAIN).x)[1]])
    if fold.standardise:
        x[:] = fold.scaling[0] + fold.scaling[1] * x
    x.flush()
    np.save(out / "y.npy", made.y)

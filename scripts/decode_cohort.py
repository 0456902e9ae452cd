"""Write some of the first fold's synthetic samples, in the units of the data."""

from pathlib import Path

import numpy as np
import torch

from workflow_lib.augmentation.arms import first
from workflow_lib.augmentation.dealing import TRAIN
from workflow_lib.augmentation.folds import Place
from workflow_lib.augmentation.generators import stored
from workflow_lib.augmentation.views import copy_into
from workflow_lib.evaluation.neighbours import nearest


def main(out: Path, place: Place, generator: Path, count: int) -> None:
    """Writes x.npy, y.npy, and nearest.npy: the cohort's row of each one's nearest training sample."""
    for synthetic in stored({"": generator}, 0).values():  # none if the generator failed
        fold, made = place.folds()[0], first(synthetic.samples, count)
        if fold.scaling:
            np.save(out / "x.npy", fold.scaling.inverse_transform(np.asarray(made.x)))
        else:
            x = np.lib.format.open_memmap(out / "x.npy", "w+", np.float32, made.x.shape)
            copy_into(torch.from_numpy(x), made.x)
            x.flush()
        np.save(out / "nearest.npy", fold.rows(TRAIN)[nearest(made.x, fold.samples(TRAIN).x)[1]])
        np.save(out / "y.npy", made.y)

"""Draw one repeat's training, validation and test samples."""

from pathlib import Path

import numpy as np

from workflow_lib.augmentation.draws import draw
from workflow_lib.augmentation.settings import DrawSettings
from workflow_lib.data.splits import Splits


def main(out: Path, data: Path, settings: DrawSettings, seed: int) -> None:
    x, deal = draw(Splits.load(data), settings, seed)
    np.save(out / "x.npy", x)
    deal.save(out)

"""Draw one repeat's training, validation and test samples."""

from pathlib import Path

from workflow_lib.data.splits import Splits
from workflow_lib.evaluation.augmentation.draws import draw
from workflow_lib.evaluation.augmentation.settings import DrawSettings


def main(out: Path, data: Path, settings: DrawSettings, seed: int) -> None:
    draw(Splits.load(data), settings, seed).save(out)

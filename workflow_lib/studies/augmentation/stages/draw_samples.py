"""Draw one repeat's training, validation and test samples."""

from pathlib import Path

from workflow_lib.augmentation.draws import draw
from workflow_lib.augmentation.settings import DrawSettings
from workflow_lib.data.splits import Splits


def main(out: Path, data: Path, settings: DrawSettings, seed: int) -> None:
    draw(Splits.load(data), settings, seed).save(out)

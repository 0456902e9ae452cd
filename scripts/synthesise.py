"""Fit one generator a class to a draw's training split, and sample each."""

from pathlib import Path

from workflow_lib.evaluation.augmentation.draws import Draw
from workflow_lib.evaluation.augmentation.generators import synthesise
from workflow_lib.evaluation.augmentation.settings import AutoencoderSettings, MorphSettings
from workflow_lib.runtime import resolve_device
from workflow_lib.settings import Device


def main(
    out: Path,
    draw: Path,
    settings: AutoencoderSettings | MorphSettings,
    count: int,
    seed: int,
    device: Device,
) -> None:
    train = Draw.load_split(draw, "train")
    synthesise(train, count, settings, seed, resolve_device(device)).save(out)

"""Fit one generator a class to a draw's training split, and sample each."""

from pathlib import Path

from workflow_lib.augmentation.draws import Draw
from workflow_lib.augmentation.generators import synthesise
from workflow_lib.augmentation.settings import AutoencoderSettings, MorphSettings
from workflow_lib.models.settings import SamplingSettings
from workflow_lib.runtime import resolve_device
from workflow_lib.settings import Device


def main(
    out: Path,
    draw: Path,
    settings: AutoencoderSettings | MorphSettings,
    count: int,
    seed: int,
    device: Device,
    sampler: str | None = None,
    sampling: SamplingSettings | None = None,
    files: dict[str, Path] | None = None,
) -> None:
    train = Draw.load_split(draw, "train")
    way = None if sampler is None else ((files or {}).get("sampler", sampler), sampling)
    synthesise(train, count, settings, seed, resolve_device(device), way, files).save(out)

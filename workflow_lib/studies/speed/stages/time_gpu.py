"""Time training steps on the device, beside their baselines."""

from pathlib import Path

import torch

from workflow_lib.augmentation.folds import Place
from workflow_lib.augmentation.settings import NetworkSettings
from workflow_lib.evaluation.rows import Rows
from workflow_lib.models.settings import ModelSettings
from workflow_lib.runtime import resolve_device
from workflow_lib.settings import Context, Device
from workflow_lib.studies.speed import gpu_timing

Shape = tuple[int, ...]


def main(
    out: Path,
    classifiers: dict[str, tuple[NetworkSettings, Shape]],
    stacks: dict[str, tuple[ModelSettings, Shape, int]],
    rhvae: tuple[Shape, int, int],
    cohort: Path,
    deal: Path,
    training: NetworkSettings,
    seeds: list[int],
    steps: int,
    context: Context,
    device: Device,
) -> None:
    """A stack has its model, its batch's shape and its size; `rhvae` a width in the middle."""
    target = resolve_device(device)
    rows = Rows(context, target)
    for name, (settings, shape) in classifiers.items():
        gpu_timing.time_classifier(rows, name, settings, shape, steps, target)
    for task, (parts, shape, size) in stacks.items():
        gpu_timing.time_stack(rows, task, parts, torch.rand(shape, device=target), size, steps)
    batch, width, size = rhvae
    gpu_timing.time_rhvae_stack(rows, torch.rand(batch, device=target), width, size, steps)
    for repeat, seed in enumerate(seeds):
        fold = Place(cohort=cohort, deal=deal, repeat=repeat).folds()[0]
        gpu_timing.compare_accuracy(rows, fold, training, seed, target)
    rows.save(out)

"""Fit a generator to each class in each fold of a repeat, and sample its latents."""

from pathlib import Path

import torch

from workflow_lib.augmentation.cohorts.folds import load_folds
from workflow_lib.augmentation.cohorts.generators import fit_generators
from workflow_lib.augmentation.cohorts.settings import Size
from workflow_lib.augmentation.settings import AutoencoderSettings
from workflow_lib.evaluation.rows import Rows
from workflow_lib.runtime import resolve_device
from workflow_lib.settings import Context, Device


def main(
    out: Path,
    cohort: Path,
    deal: Path,
    repeat: int,
    size: Size,
    method: str,
    settings: AutoencoderSettings,
    count: int,
    context: Context,
    device: Device,
    resume: Path,
) -> None:
    target = resolve_device(device)
    rows, seed = Rows(context, target), int(context["seed"])
    if folds := load_folds(cohort, deal, repeat, size):
        try:
            rows.add(method, fit_generators(out, folds, settings, count, seed, target, resume))
        except (FloatingPointError, torch.linalg.LinAlgError) as error:
            (out / "failure.txt").write_text(str(error), encoding="utf-8")
            rows.fail(method, str(error))
    rows.save(out)

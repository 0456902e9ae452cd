"""Fit LAND and Gaussian mixtures to one model's codes, and score them on the test split."""

from pathlib import Path

import torch

from workflow_lib.data.splits import Splits
from workflow_lib.evaluation.rows import Rows
from workflow_lib.models.latent_space import LatentSpace
from workflow_lib.settings import Context
from workflow_lib.studies.land.mixtures import compare
from workflow_lib.studies.land.settings import Fit, MixtureSettings


def main(
    out: Path,
    data: Path,
    metrics: Path,
    fits: list[Fit],
    settings: MixtureSettings,
    context: Context,
    drawn: bool,
) -> None:
    space, rows = LatentSpace.load(metrics, torch.float32), Rows(context)
    compare(out, rows, space, Splits.load(data).test, fits, settings, int(context["seed"]), drawn)
    rows.save(out)

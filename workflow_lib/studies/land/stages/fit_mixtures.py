"""Fit LAND and Gaussian mixtures to one model's codes, and score them on the test split."""

from pathlib import Path

import torch

from workflow_lib.data.splits import Splits
from workflow_lib.evaluation.rows import Rows
from workflow_lib.models.latent_space import LatentSpace
from workflow_lib.settings import Context
from workflow_lib.studies.land.mixtures import compare
from workflow_lib.studies.land.settings import LAND, TIMING, Fit, MixtureSettings
from workflow_lib.studies.land.timing import time_on_scipy


def main(
    out: Path,
    data: Path,
    metrics: Path,
    fits: list[Fit],
    settings: MixtureSettings,
    context: Context,
    drawn: bool,
    own: dict[str, Path] | None = None,
    scipy_share: float = 0,
    scipy_tolerance: float = 0.1,
) -> None:
    """`own` are the files of the user's metrics. SciPy solves a share of the paper's fit again."""
    space, rows = LatentSpace.load(metrics, torch.float32), Rows(context)
    test, seed = Splits.load(data).test, int(context["seed"])
    fitted = compare(out, rows, space, test, fits, settings, seed, drawn, own)
    if scipy_share and (land := fitted.get(LAND)):
        exact = LatentSpace.load(metrics).metrics["conformal"]
        seconds = land.measures["seconds"]
        rows.add(
            TIMING, time_on_scipy(seconds, land.rounds, exact, scipy_share, scipy_tolerance, seed)
        )
    rows.save(out)

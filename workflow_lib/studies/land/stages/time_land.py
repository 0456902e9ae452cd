"""Time a LAND fit under the conformal metric, and a sample of its geodesics on SciPy's solver."""

from pathlib import Path

import torch

from workflow_lib.evaluation.rows import Rows
from workflow_lib.models.latent_space import LatentSpace
from workflow_lib.settings import Context
from workflow_lib.studies.land.mixtures import count_components, training_points
from workflow_lib.studies.land.settings import MixtureSettings
from workflow_lib.studies.land.timing import recorded_fit, time_on_scipy


def main(
    out: Path,
    metrics: Path,
    settings: MixtureSettings,
    share: float,
    tolerance: float,
    context: Context,
) -> None:
    space, rows, seed = (
        LatentSpace.load(metrics, torch.float32),
        Rows(context),
        int(context["seed"]),
    )
    metric, exact = (s.metrics["conformal"] for s in (space, LatentSpace.load(metrics)))
    points = training_points(space.codes, settings.centres, seed)
    components = count_components(space, settings, seed)
    fit = recorded_fit(metric, points, components, settings, seed)
    rows.add("timing", time_on_scipy(*fit, exact, share, tolerance, seed))
    rows.save(out)

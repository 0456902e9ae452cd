"""A LAND mixture beside a GMM, on the codes of a user's data set."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from workflow_lib.analysis.estimator import LatentGeometry
from workflow_lib.data.own.data import Data
from workflow_lib.data.splits import Samples
from workflow_lib.evaluation.rows import Rows
from workflow_lib.models.latent_space import LatentSpace
from workflow_lib.settings import Context
from workflow_lib.studies.land.mixtures import compare
from workflow_lib.studies.land.settings import GMM_ALL, LAND_CLUSTERS, LAND_FITTED, MixtureSettings


def main(
    out: Path, data: Path, fit: Path, settings: MixtureSettings, drawn: bool, context: Context
) -> None:
    own, fitted = Data.load(data), LatentGeometry.load(fit / "model")
    rows = Rows({**context, "d": fitted.codes_.shape[1]})
    found, y = fitted.fit_, np.zeros(len(own), int) if own.y is None else own.y
    space = replace(LatentSpace.load(fit / "model", torch.float32), labels=y[found.shown])
    test = Samples(found.points, y).take(found.held_out)
    settings = settings.model_copy(update={"components": settings.components or fitted.n_clusters_})
    fits = [GMM_ALL, LAND_FITTED, LAND_CLUSTERS]
    compare(out, rows, space, test, fits, settings, int(context["seed"]), drawn)
    rows.save(out)

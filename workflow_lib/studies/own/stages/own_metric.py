"""Clusters, distances and geodesics of a fitted `LatentGeometry` under a user's metric."""

from pathlib import Path

from workflow_lib.analysis.estimator import LatentGeometry
from workflow_lib.data.own.data import Data
from workflow_lib.evaluation.rows import Rows
from workflow_lib.methods import own_code
from workflow_lib.settings import Context
from workflow_lib.studies.own import scoring
from workflow_lib.studies.own.settings import DistanceSettings
from workflow_lib.studies.shared.own_metric import load_metric


def main(
    out: Path,
    data: Path,
    fit: Path,
    name: str,
    file: Path,
    distances: DistanceSettings | None,
    context: Context,
) -> None:
    space, rows = LatentGeometry.load(fit / "model"), Rows(context)
    metric = load_metric(file, space.latent_space(), int(context["seed"]))
    with own_code(file):
        clusters = scoring.add_medoids(rows, space, Data.load(data), name, metric)
        if distances:
            scoring.save_geometry(out, space, metric, distances)
    clusters.to_csv(out / "clusters.csv", index=False)
    rows.save(out)

"""Rows and local files from a fitted `LatentGeometry`, which does all of the analysis."""

from pathlib import Path

import numpy as np
import pandas as pd
import torch
from sklearn.metrics import adjusted_rand_score

from workflow_lib.analysis.estimator import LatentGeometry, MetricLike
from workflow_lib.data.own.data import Data
from workflow_lib.evaluation.magnification import log10_magnification, plane_grid
from workflow_lib.evaluation.rows import Rows
from workflow_lib.report.tables import write_csv
from workflow_lib.studies.own.settings import DistanceSettings

PATHS, STOPS = 12, 21  # that are drawn, at most; points on each


def add_comparison(rows: Rows, table: pd.DataFrame, **factors: object) -> None:
    """A table of `LatentGeometry.compare`."""
    for method, measures in table.iterrows():
        rows.add(str(method), measures.to_dict(), **factors)


def add_medoids(
    rows: Rows, space: LatentGeometry, data: Data, name: str, metric: MetricLike
) -> pd.DataFrame:
    """Score k-medoids under a metric as `compare` scores the others; returns each row's cluster."""
    method, labels = f"k-medoids, {name} metric", space.medoid_clusters(metric=metric)
    measures = {
        "clusters": labels.max() + 1,
        "ARI with ours": adjusted_rand_score(labels, space.labels_),
    }
    if data.y is not None:
        given = space.medoid_clusters(len(data.classes), metric)
        measures["ARI with the classes"] = adjusted_rand_score(data.y, labels)
        measures["ARI, given their number"] = adjusted_rand_score(data.y, given)
    rows.add(method, measures)
    return pd.DataFrame({method: labels})


def save_geometry(
    out: Path, space: LatentGeometry, metric: MetricLike, settings: DistanceSettings
) -> dict[str, np.ndarray]:
    """Write `distances.csv`, and `geodesics.npz` for a figure; returns the latter's arrays."""
    codes, names = space.codes_, np.array(space.names_, object)
    order = np.random.default_rng(0).permutation(len(codes))
    most = settings.grid_rows if codes.shape[1] == 2 else settings.solver_rows
    measured = np.sort(pd.unique(np.concatenate([space.centres_, order]))[:most])
    between = space.distances(measured, metric).astype(np.float32)
    table = pd.DataFrame(between, names[measured], names[measured])
    write_csv(table.reset_index(names="", allow_duplicates=True), out / "distances.csv")
    ends = space.neighbouring_centres() if space.n_clusters_ > 1 else order[:6].reshape(-1, 2)
    paths = [space.path(a, b, STOPS, metric) for a, b in ends[:PATHS]]
    curves = np.stack([path.codes for path in paths])
    arrays = {"measured": measured, "ends": ends[:PATHS], "codes": curves}
    arrays["converged"] = np.array([path.converged for path in paths])
    arrays["curves"] = space.place(np.concatenate(curves)).reshape(len(paths), STOPS, 2)
    if codes.shape[1] == 2:
        grid = plane_grid(torch.tensor(codes))
        arrays |= {
            "grid": grid.numpy(),
            "field": log10_magnification(space.metric(metric), grid),
        }
    np.savez(out / "geodesics.npz", allow_pickle=False, **arrays)
    return arrays

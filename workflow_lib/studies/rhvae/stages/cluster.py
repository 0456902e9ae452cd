"""Cluster an RHVAE's codes by k-medoids, under straight and under geodesic distances."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from workflow_lib.evaluation.clusters import grid_excess, matched, matched_f1
from workflow_lib.evaluation.rows import Rows
from workflow_lib.geometry import grid_distances, k_medoids
from workflow_lib.models.storage import load_codes, load_model
from workflow_lib.settings import Context


def main(out: Path, model: Path, resolution: int, context: Context) -> None:
    metric, (_, labels) = load_model(model).metric(torch.float64), load_codes(model)
    codes, rows = metric.centroids, Rows(context)
    generator = torch.Generator().manual_seed(int(context["seed"]))
    found = grid_distances(metric, codes, resolution)
    arrays: dict[str, Any] = {"codes": codes, "labels": labels, "grid": found.grid}
    for method, distances in (("straight", torch.cdist(codes, codes)), ("geodesic", found.between)):
        medoids, clusters, _ = k_medoids(distances, len(set(labels)), generator=generator)
        rows.add(method, {"F1": 100 * matched_f1(labels, clusters.numpy())})
        arrays |= {
            f"{method} medoids": medoids,
            f"{method} clusters": matched(labels, clusters.numpy()),
        }
    rows.add("geodesic", {"grid excess": grid_excess(metric, codes, found.between, generator)})
    rows.save(out)
    maps = found.maps[arrays["geodesic medoids"]]
    np.savez(out / "arrays.npz", allow_pickle=False, maps=maps, **arrays)

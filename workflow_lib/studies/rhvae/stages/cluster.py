"""Cluster an RHVAE's codes by k-medoids, under straight and under geodesic distances."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from workflow_lib.evaluation.clusters import grid_excess, matched, matched_f1
from workflow_lib.evaluation.rows import Rows
from workflow_lib.geometry import grid_distances, k_medoids
from workflow_lib.methods import own_code
from workflow_lib.models.latent_space import LatentSpace
from workflow_lib.models.storage import load_codes, load_model
from workflow_lib.settings import Context
from workflow_lib.studies.shared.own_metric import load_metric


def main(out: Path, model: Path, resolution: int, context: Context, own: dict[str, Path]) -> None:
    """`own` holds the files of the user's metrics, by name."""
    vae, (_, labels) = load_model(model), load_codes(model)
    metric = vae.metric(torch.float64)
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
    space = LatentSpace(vae.double(), codes, labels, {"RHVAE": metric})
    for name, file in own.items():
        with rows.attempt(name), own_code(file):
            seed = int(context["seed"])
            distances = grid_distances(load_metric(file, space, seed), codes, resolution).between
            clusters = k_medoids(
                distances, len(set(labels)), generator=generator.manual_seed(seed)
            ).labels
            rows.add(name, {"F1": 100 * matched_f1(labels, clusters.numpy())})
    rows.save(out)
    maps = found.maps[arrays["geodesic medoids"]]
    np.savez(out / "arrays.npz", allow_pickle=False, maps=maps, **arrays)

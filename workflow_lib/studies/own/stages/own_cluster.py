"""Geodesics, distances, LAND against GMM, and clusters on the embedding of a user's data set."""

from pathlib import Path

import numpy as np
import torch

from workflow_lib.data.splits import Splits
from workflow_lib.evaluation.rows import Rows
from workflow_lib.models.latent_space import LatentSpace
from workflow_lib.settings import Context
from workflow_lib.studies.land.mixtures import agreement, compare
from workflow_lib.studies.land.settings import GMM_ALL, LAND_ALL, MixtureSettings
from workflow_lib.studies.own import clustering
from workflow_lib.studies.own.settings import DistanceSettings

NAMES = {GMM_ALL: "GMM", LAND_ALL: "LAND"}


def main(
    out: Path,
    embedding: Path,
    mixture: MixtureSettings,
    distances: DistanceSettings,
    context: Context,
    drawn: bool,
) -> None:
    seed, rows, everything = int(context["seed"]), Rows(context), np.load(embedding / "all.npz")
    space, test = LatentSpace.load(embedding, torch.float32), Splits.load(embedding).test
    k = clustering.count_clusters(space, everything["y"], mixture, seed)
    mixture = mixture.model_copy(update={"components": k})
    mixtures = compare(out, rows, space, test, list(NAMES), mixture, seed, drawn)
    fitted = {NAMES[fit]: one for fit, one in mixtures.items()} if drawn else {}

    space, codes = LatentSpace.load(embedding), torch.from_numpy(everything["codes"]).double()
    found = clustering.measure(space, codes, distances, seed)
    rows.add(clustering.GEODESIC, found.checks)
    clusters, medoids = clustering.cluster(found, codes, everything["x"], fitted, k, seed)
    for method, labels in clusters.items():
        scores = agreement(everything["y"], labels) | {"clusters": len(set(labels))}
        rows.add(method, {f"{name} on all rows": value for name, value in scores.items()})
    rows.save(out)
    np.savez(out / "clusters.npz", allow_pickle=False, **clusters)
    if drawn:
        arrays = clustering.exhibits(space, codes, medoids, seed)
        np.savez(
            out / "geometry.npz",
            allow_pickle=False,
            rows=found.rows,
            distances=found.between,
            **arrays,
        )

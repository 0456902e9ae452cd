"""Geodesic distances among a user's rows, and their clusters by each method."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import torch
from sklearn.cluster import KMeans
from torch import Tensor

from workflow_lib import geometry
from workflow_lib.evaluation.clusters import grid_excess
from workflow_lib.evaluation.magnification import log10_magnification, plane_grid
from workflow_lib.evaluation.neighbours import nearest
from workflow_lib.models.latent_space import LatentSpace
from workflow_lib.studies.land.mixtures import Mixture, count_components
from workflow_lib.studies.land.settings import MixtureSettings
from workflow_lib.studies.own.settings import DistanceSettings

GEODESIC, STRAIGHT, PLAIN = "k-medoids, geodesic", "k-medoids, straight", "k-means, without a VAE"
SMALLEST_CLASS = 3  # a smaller one gets no cluster of its own
PATHS, RANDOM_PATHS, STOPS = 10, 10, 41  # between medoids, between random rows; points on each


@dataclass(frozen=True)
class Distances:
    """Among some rows, with what is known of their accuracy."""

    rows: np.ndarray  # (m,), rising
    between: Tensor  # (m, m)
    checks: dict[str, float]


def count_clusters(space: LatentSpace, y: np.ndarray, settings: MixtureSettings, seed: int) -> int:
    if settings.components is None and y.any():
        return max(2, int((np.bincount(y) >= SMALLEST_CLASS).sum()))
    return count_components(space, settings, seed)


def measure(space: LatentSpace, codes: Tensor, settings: DistanceSettings, seed: int) -> Distances:
    """In a plane a grid gives all pairs at once, and the solver checks a few of them."""
    metric, plane = space.metrics["conformal"], codes.shape[1] == 2
    most = settings.grid_rows if plane else settings.solver_rows
    rows = np.sort(np.random.default_rng(seed).permutation(len(codes))[:most])
    if plane:
        between = geometry.grid_distances(metric, codes[rows], settings.resolution).between
        generator = torch.Generator().manual_seed(seed)
        checks = {"grid excess": grid_excess(metric, codes[rows], between, generator)}
    else:
        between, converged = geometry.pairwise_distances(
            metric, codes[rows], codes=space.codes, tolerance=1e-2
        )
        checks = {"unconverged pairs": 1 - converged.double().mean().item()}
    return Distances(rows, (between + between.T) / 2, checks)


def cluster(
    found: Distances,
    codes: Tensor,
    x: np.ndarray,
    mixtures: Mapping[str, Mixture],
    k: int,
    seed: int,
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Each method's clusters (n,), numbered from the largest, and the geodesic medoids' rows (k,).

    A row that was not measured takes the cluster of the measured row with the nearest code.
    """
    points, generator = codes[found.rows], torch.Generator().manual_seed(seed)
    k = min(k, len(points))
    geodesic, straight = (
        geometry.k_medoids(distances, k, generator=generator)
        for distances in (found.between, torch.cdist(points, points))
    )
    measured = {GEODESIC: geodesic.labels.numpy(), STRAIGHT: straight.labels.numpy()}
    for name, mixture in mixtures.items():
        measured[name] = mixture.evaluate(points.float())[0].argmax(1)
    closest = nearest(codes, points)[1]
    clusters = {name: labels[closest] for name, labels in measured.items()}
    clusters[PLAIN] = KMeans(k, n_init=10, random_state=seed).fit(x[found.rows]).predict(x)
    orders = {n: (-np.bincount(c, minlength=k)).argsort(kind="stable") for n, c in clusters.items()}
    ranked = {name: orders[name].argsort()[labels] for name, labels in clusters.items()}
    return ranked, found.rows[geodesic.medoids.numpy()[orders[GEODESIC]]]


def exhibits(space: LatentSpace, codes: Tensor, medoids: np.ndarray, seed: int) -> dict[str, Any]:
    """Geodesics between medoids and between random rows, decoded; in a plane, the metric too."""
    metric, rng = space.metrics["conformal"], np.random.default_rng(seed)
    pairs = list(combinations(medoids, 2))[:PATHS]
    ends = np.array(pairs + [rng.choice(len(codes), 2, False) for _ in range(RANDOM_PATHS)])
    paths = geometry.geodesic(metric, codes[ends[:, 0]], codes[ends[:, 1]], codes=space.codes)
    curves = paths.points(torch.linspace(0, 1, STOPS))
    arrays = {
        "medoids": medoids,
        "ends": ends,
        "curves": curves,
        "decoded": space.model.decode(curves),
        "converged": paths.converged,
    }
    if codes.shape[1] == 2:
        grid = plane_grid(codes)
        arrays |= {"grid": grid, "field": log10_magnification(metric, grid)}
    return arrays

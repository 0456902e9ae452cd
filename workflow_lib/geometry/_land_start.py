"""Where a LAND fit starts: a Gaussian mixture, or clusters that the metric sets apart."""

import warnings
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from workflow_lib.geometry._batches import as_cloud
from workflow_lib.geometry._land import LandMixture
from workflow_lib.geometry._land_logs import Solver, require_reached, solve_from
from workflow_lib.geometry._metrics import Metric
from workflow_lib.geometry._neighbours import NeighbourGraph
from workflow_lib.geometry._rays import Guide, moments

if TYPE_CHECKING:
    from sklearn.mixture import GaussianMixture

BROAD = 0.3  # the first nodes also cover other components' points within reach, with this weight
NEAR = 0.1  # a mean starts at the lowest √det M among this share of its component's points
WEAKEST = 1e-3  # of an edge's weight beside the median: a weaker one would cut off single points


def fit_gaussians(points: Tensor, components: int, seed: int = 0) -> "GaussianMixture":
    """The Gaussian mixture that `fit_land` starts from: the best of five runs of scikit-learn's."""
    from sklearn.mixture import GaussianMixture

    cloud = as_cloud("points", points).double().cpu().numpy()
    return GaussianMixture(
        components,
        tol=1e-4,
        reg_covar=1e-6 * cloud.var(0).mean(),
        max_iter=500,
        n_init=5,
        random_state=seed,
    ).fit(cloud)


def cut_clusters(metric: Metric, points: Tensor, count: int, seed: int = 0) -> Tensor:
    """Labels (n,) of `count` spectral clusters, whose borders run where the metric is large.

    An edge of the neighbour graph weighs (Euclidean length / Riemannian length)ᵈ, which under a
    conformal metric is 1 / √det M.
    """
    from sklearn.cluster import spectral_clustering

    distinct, inverse = points.unique(dim=0, return_inverse=True)
    edges, z = NeighbourGraph(metric, distinct).edges.tocoo(), distinct.double().cpu().numpy()
    ease = np.log(np.linalg.norm(z[edges.row] - z[edges.col], axis=1) / edges.data)
    edges.data = np.exp(z.shape[1] * (ease - np.median(ease))).clip(WEAKEST, 1 / WEAKEST)
    with warnings.catch_warnings(action="ignore"):  # parts that nothing joins are clusters too
        labels = spectral_clustering(edges.tocsr(), n_clusters=count, random_state=seed)
    return torch.as_tensor(labels).to(inverse)[inverse]


def start(
    metric: Metric, solver: Solver, exponent: float, points: Tensor, shares: Tensor
) -> LandMixture:
    """Components with these `shares` (K, n) in the points, and the second moments of their Logs."""
    means = (shares @ points.double() / shares.sum(1, True)).to(points)
    for k, mean in enumerate(means):  # a Euclidean mean may lie on a ridge of the metric
        near = (points - mean).norm(dim=1).argsort()[: 1 + int(NEAR * shares[k].sum())]
        candidates = torch.cat([mean[None], points[near]])
        means[k] = candidates[metric.log_magnification(candidates).nan_to_num(torch.inf).argmin()]
    ends = points.expand(len(shares), -1, -1)
    logs = solve_from(solver, means, ends).log.view_as(ends)
    require_reached(logs)
    unknown = torch.full_like(shares[:, 0], torch.nan)
    covariances = moments(shares, logs.nan_to_num(0, 0, 0))
    exponents = -0.5 * ((logs.double() @ covariances.inverse()) * logs).sum(2)
    reached = (exponents / 4).exp().nan_to_num(0)  # within about twice the component's width
    spreads = moments(shares + BROAD * reached, ends - means[:, None])
    guides = list(map(Guide, spreads, ends, exponents))
    return LandMixture(
        metric, solver, exponent, shares.mean(1), means, covariances, guides, unknown, unknown
    )

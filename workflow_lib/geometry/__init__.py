"""Riemannian geometry on ℝᵈ for batched torch tensors. It needs nothing else of latentbench."""

from workflow_lib.geometry._along import distance, transport
from workflow_lib.geometry._centroids import CentroidField, CentroidMetric
from workflow_lib.geometry._curvature import curvature
from workflow_lib.geometry._distances import (
    DistanceMap,
    Distances,
    Estimate,
    distance_map,
    normal_coordinates,
    pairwise_distances,
)
from workflow_lib.geometry._exp import exp
from workflow_lib.geometry._from_codes import decoder_metric, density_metric
from workflow_lib.geometry._geodesic import Geodesics, geodesic
from workflow_lib.geometry._graph import LatentGraph
from workflow_lib.geometry._grid import GridDistances, grid_distances
from workflow_lib.geometry._kernels import (
    LocalCovarianceMetric,
    RBFConformalMetric,
    TensorMixtureMetric,
)
from workflow_lib.geometry._land import LandMixture
from workflow_lib.geometry._land_fit import fit_land
from workflow_lib.geometry._land_start import fit_gaussians
from workflow_lib.geometry._latent import DecoderMetric, DensityMetric, PriorMetric
from workflow_lib.geometry._likelihood import MetricFit, fit_metric
from workflow_lib.geometry._mean import ConvergenceWarning, frechet_mean
from workflow_lib.geometry._medoids import Medoids, k_medoids
from workflow_lib.geometry._metrics import ConformalMetric, MatrixMetric, Metric, PullbackMetric
from workflow_lib.geometry._neighbours import NeighbourGraph
from workflow_lib.geometry._networks import RBFDeviation, TanhNetwork
from workflow_lib.geometry._sampling import Draws, run_chains, sample

__all__ = [
    "CentroidField",
    "CentroidMetric",
    "ConformalMetric",
    "ConvergenceWarning",
    "DecoderMetric",
    "DensityMetric",
    "DistanceMap",
    "Distances",
    "Draws",
    "Estimate",
    "Geodesics",
    "GridDistances",
    "LandMixture",
    "LatentGraph",
    "LocalCovarianceMetric",
    "MatrixMetric",
    "Medoids",
    "Metric",
    "MetricFit",
    "NeighbourGraph",
    "PriorMetric",
    "PullbackMetric",
    "RBFConformalMetric",
    "RBFDeviation",
    "TanhNetwork",
    "TensorMixtureMetric",
    "curvature",
    "decoder_metric",
    "density_metric",
    "distance",
    "distance_map",
    "exp",
    "fit_gaussians",
    "fit_land",
    "fit_metric",
    "frechet_mean",
    "geodesic",
    "grid_distances",
    "k_medoids",
    "normal_coordinates",
    "pairwise_distances",
    "run_chains",
    "sample",
    "transport",
]

"""Riemannian geometry on ℝᵈ for batched torch tensors. It needs nothing else of latentbench."""

from workflow_lib.geometry._exp import exp
from workflow_lib.geometry._geodesic import Geodesics, geodesic
from workflow_lib.geometry._graph import LatentGraph
from workflow_lib.geometry._latent import DecoderMetric, PriorMetric
from workflow_lib.geometry._metrics import ConformalMetric, MatrixMetric, Metric, PullbackMetric
from workflow_lib.geometry._networks import RBFDeviation, TanhNetwork

__all__ = [
    "ConformalMetric",
    "DecoderMetric",
    "Geodesics",
    "LatentGraph",
    "MatrixMetric",
    "Metric",
    "PriorMetric",
    "PullbackMetric",
    "RBFDeviation",
    "TanhNetwork",
    "exp",
    "geodesic",
]

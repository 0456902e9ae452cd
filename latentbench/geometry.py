"""Riemannian geometry on ℝᵈ for batched torch tensors: metrics, geodesics, distances, LAND."""

from workflow_lib.geometry import *  # noqa: F403
from workflow_lib.geometry import __all__ as __all__

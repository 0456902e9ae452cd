"""The curvature of a two-dimensional latent space."""

import torch
from torch import Tensor

from workflow_lib.geometry._batches import as_batches, chunked, dot, plain
from workflow_lib.geometry._derivatives import hessians
from workflow_lib.geometry._metrics import ConformalMetric, Metric, PullbackMetric, solve


@plain()
def curvature(metric: Metric, points: Tensor) -> Tensor:
    """The Gaussian curvature (n,) at `points` (n, 2): 1 on the unit sphere, and 0 where it is flat."""
    (points,) = as_batches(points=points)
    if points.shape[1] != 2:
        raise ValueError(f"curvature needs points of shape (n, 2), not {tuple(points.shape)}")
    metric.examine(points[:, None].expand(-1, 2, -1))
    if metric.kinked:
        raise ValueError(
            "this metric's curvature lies in its kinks, so it has no value at a point. Use a "
            "smooth activation, such as SiLU or tanh, in place of ReLU"
        )
    return chunked(lambda part: [_curvature(metric, part)], 8 * metric.width(points[:1]), points)[0]


def _curvature(metric: Metric, points: Tensor) -> Tensor:
    """K = [⟨h₁₁, h₂₂⟩ − ⟨h₁₂, h₁₂⟩ − (the same of their tangent parts)] / det M (Gauss).

    For any metric the first difference is ∂₁₂M₁₂ − (∂₂₂M₁₁ + ∂₁₁M₂₂) / 2, and the tangent parts
    are the Christoffel symbols.
    """
    if isinstance(metric, ConformalMetric):
        log_scale, _, bend = metric.log_scale_derivatives(points, order=2)
        return -(bend[:, 0, 0] + bend[:, 1, 1]) * torch.exp(-2 * log_scale)
    if isinstance(metric, PullbackMetric):
        _, jacobian, _, along = metric.jet(points)
        directions = points.new_tensor([[1, 0], [0, 1], [1, 1]])[:, None].expand(-1, *points.shape)
        h11, h22, both = map(along, directions)
        matrix, h12 = jacobian @ jacobian.mT, (both - h11 - h22) / 2
        whole = dot(h11, h22) - dot(h12, h12)
        g11, g12, g22 = (dot(jacobian, h[:, None]) for h in (h11, h12, h22))
    else:
        matrix = metric.matrix(points)
        (_, e, ee), (_, f, ff), (_, g, gg) = (
            hessians(lambda z, i=i, j=j: metric.matrix(z)[:, i, j], points)
            for i, j in ((0, 0), (0, 1), (1, 1))
        )
        whole = ff[:, 0, 1] - (ee[:, 1, 1] + gg[:, 0, 0]) / 2
        g11 = torch.stack([e[:, 0] / 2, f[:, 0] - e[:, 1] / 2], 1)
        g12 = torch.stack([e[:, 1], g[:, 0]], 1) / 2
        g22 = torch.stack([f[:, 1] - g[:, 0] / 2, g[:, 1] / 2], 1)
    tangent = dot(g11, solve(matrix, g22)) - dot(g12, solve(matrix, g12))
    return (whole - tangent) / matrix.det()

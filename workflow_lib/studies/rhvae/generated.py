"""How real a model's samples and interpolations look, measured against held-out images."""

import torch
from torch import Tensor

from workflow_lib.evaluation.clusters import random_pairs
from workflow_lib.evaluation.neighbours import nearest
from workflow_lib.geometry import Metric, geodesic

FRAMES = 12  # of an interpolation, with its ends


def image_measures(images: Tensor, train: Tensor, held_out: Tensor) -> dict[str, float]:
    """Mean distances in pixel space. Blur can lower them, so greyness is measured too."""
    return {
        "to held-out": nearest(images, held_out)[0].mean().item(),
        "from held-out": nearest(held_out, images)[0].mean().item(),
        "to training": nearest(images, train)[0].mean().item(),
        "grey pixels": ((images - 0.5).abs() < 0.3).float().mean().item(),
    }


def interpolations(
    metric: Metric, codes: Tensor, count: int, generator: torch.Generator
) -> tuple[dict[str, Tensor], Tensor]:
    """Straight and geodesic paths (count, FRAMES, d), farthest ends first; and which converged."""
    start, end = codes[random_pairs(codes, count, generator)]
    order = (end - start).norm(dim=1).argsort(descending=True)
    start, end, times = start[order], end[order], torch.linspace(0, 1, FRAMES, dtype=codes.dtype)
    curves = geodesic(metric, start, end, tolerance=1e-2, codes=codes)
    straight = torch.lerp(start[:, None], end[:, None], times[:, None])
    return {"straight": straight, "geodesic": curves.points(times)}, curves.converged

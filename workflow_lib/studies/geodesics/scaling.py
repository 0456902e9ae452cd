"""How the geodesic solver's time and memory grow with the batch."""

import resource
import sys

import torch
from torch import Tensor

from workflow_lib import geometry
from workflow_lib.evaluation.timing import clock


def measure_batch(
    metric: geometry.Metric, codes: Tensor, count: int, seed: int
) -> dict[str, float]:
    """Join `count` random pairs of `codes`. Memory is the process's peak, or the GPU's."""
    rows = torch.randint(len(codes), (2, count), generator=torch.Generator().manual_seed(seed))
    start, end = codes[rows]
    warm_up = 1000 if codes.is_cuda else 10  # a GPU loads each kernel on first use
    geometry.geodesic(metric, start[:warm_up], end[:warm_up])
    began = clock(codes.device)
    failed = int((~geometry.geodesic(metric, start, end).converged).sum())
    seconds = clock(codes.device) - began
    resident = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    peak = torch.cuda.max_memory_allocated() if codes.is_cuda else resident
    return {
        "seconds": seconds,
        "ms a pair": 1000 * seconds / count,
        "peak MB": peak / 1e6,
        "not converged": failed,
    }

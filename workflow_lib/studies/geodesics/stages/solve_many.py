"""Time and memory of one large batch of conformal geodesics."""

import resource
import sys
from pathlib import Path

import torch

from workflow_lib.evaluation.rows import Rows
from workflow_lib.evaluation.settings import OURS
from workflow_lib.evaluation.timing import timed
from workflow_lib.geometry import geodesic
from workflow_lib.models.latent_space import LatentSpace
from workflow_lib.runtime import resolve_device
from workflow_lib.settings import Context, Device


def main(out: Path, metrics: Path, count: int, context: Context, device: Device) -> None:
    """Join `count` random pairs of codes. Memory is the process's peak, or the GPU's."""
    space = LatentSpace.load(metrics, torch.float32, resolve_device(device))
    metric, codes, rows = space.metrics["conformal"], space.codes, Rows(context, space.codes.device)
    generator = torch.Generator().manual_seed(int(context["seed"]))
    start, end = codes[torch.randint(len(codes), (2, count), generator=generator)]
    warm_up = 1000 if codes.is_cuda else 10  # a GPU loads each kernel on first use
    geodesic(metric, start[:warm_up], end[:warm_up])
    paths, seconds = timed(lambda: geodesic(metric, start, end), codes.device)
    unit = 1 if sys.platform == "darwin" else 1024
    resident = unit * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    measures = {
        "seconds": seconds,
        "ms a pair": 1000 * seconds / count,
        "peak MB": (torch.cuda.max_memory_allocated() if codes.is_cuda else resident) / 1e6,
        "not converged": int((~paths.converged).sum()),
    }
    rows.add(OURS, measures, metric="conformal", batch=count)
    rows.save(out)

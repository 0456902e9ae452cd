"""Time and memory of one large batch of conformal geodesics."""

from pathlib import Path

import torch

from workflow_lib.evaluation.rows import Rows
from workflow_lib.evaluation.settings import OURS
from workflow_lib.models.latent_space import LatentSpace
from workflow_lib.runtime import resolve_device
from workflow_lib.settings import Context, Device
from workflow_lib.studies.geodesics.scaling import measure_batch


def main(out: Path, metrics: Path, count: int, context: Context, device: Device) -> None:
    space = LatentSpace.load(metrics, torch.float32, resolve_device(device))
    rows = Rows(context, space.codes.device)
    measures = measure_batch(space.metrics["conformal"], space.codes, count, int(context["seed"]))
    rows.add(OURS, measures, metric="conformal", batch=count)
    rows.save(out)

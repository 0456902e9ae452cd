"""Train some models of the family, each with every seed."""

from pathlib import Path

import torch

from workflow_lib.evaluation.rows import Rows
from workflow_lib.models.settings import TrainingSettings
from workflow_lib.runtime import resolve_device
from workflow_lib.settings import Context, Device
from workflow_lib.studies.family.judge import load_splits
from workflow_lib.studies.family.settings import Member
from workflow_lib.studies.family.training import train_members


def main(
    out: Path,
    data: Path,
    development: bool,
    members: list[Member],
    training: TrainingSettings,
    centres: int,
    seeds: list[int],
    context: Context,
    device: Device,
    resume: Path,
) -> None:
    x = torch.from_numpy(load_splits(data, development).train.x).to(resolve_device(device))
    rows = Rows(context, x.device)
    train_members(rows, members, x, training, centres, seeds, out, resume)
    rows.save(out)

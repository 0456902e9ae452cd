"""Time the RHVAE's training step and sampler, beside pythae's."""

from itertools import product
from pathlib import Path

import torch

from workflow_lib.data.splits import Splits
from workflow_lib.evaluation.rows import Rows
from workflow_lib.models.settings import TrainingSettings
from workflow_lib.models.trainer import train
from workflow_lib.settings import Context
from workflow_lib.studies.speed.step_timing import find_peer, rhvae, time_sampling, time_steps


def main(
    out: Path,
    data: Path,
    context: Context,
    latent_dims: list[int],
    batch_sizes: list[int],
    hidden: int,
    steps: int,
    epochs: int,
    samples: int,
) -> None:
    torch.set_num_threads(1)
    rows, seed = Rows(context), int(context["seed"])
    peer = find_peer(rows)
    torch.manual_seed(seed)
    images = torch.from_numpy(Splits.load(data).train.x)
    x = images[torch.randperm(len(images))]
    for d, size in product(latent_dims, batch_sizes):
        time_steps(rows, x[:size], d, hidden, steps, seed, peer)
    model = rhvae(x, max(latent_dims), hidden, "published", seed)
    train(model, x, TrainingSettings(optimiser="adam", epochs=epochs, batch_size=len(x)), seed)
    time_sampling(rows, model, samples, seed, peer)
    rows.save(out)

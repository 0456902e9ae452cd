"""Train one VAE on the training split; store it with its codes and losses."""

from pathlib import Path

import numpy as np
import torch

from workflow_lib.checkpoints import Checkpoint
from workflow_lib.data.splits import Splits
from workflow_lib.models.settings import ModelSettings, TrainingSettings
from workflow_lib.models.storage import save_codes, save_model
from workflow_lib.models.trainer import train
from workflow_lib.models.vae import VAE
from workflow_lib.runtime import resolve_device
from workflow_lib.settings import Device


def main(
    out: Path,
    data: Path,
    parts: ModelSettings,
    training: TrainingSettings,
    seed: int,
    device: Device,
    resume: Path,
) -> None:
    samples = Splits.load(data).train
    model = VAE(parts, samples.x.shape[1:], seed)
    x = torch.from_numpy(samples.x).to(resolve_device(device))
    losses = train(model, x, training, seed, Checkpoint(resume / "training"))
    np.save(out / "losses.npy", losses)
    save_codes(model, samples, out)
    save_model(model, out)

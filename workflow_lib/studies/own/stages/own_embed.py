"""Embed a user's data set. The folder loads as a `LatentSpace`, as `Inputs` and as `Splits`."""

from pathlib import Path

import numpy as np
import torch

from workflow_lib.checkpoints import Checkpoint
from workflow_lib.data.own.data import Data
from workflow_lib.data.settings import told
from workflow_lib.data.splits import Samples, Splits
from workflow_lib.evaluation.rows import Rows
from workflow_lib.runtime import resolve_device
from workflow_lib.settings import Context, Device
from workflow_lib.studies.own.embedding import Inputs, fidelity, fit_vae, hold_out, save_space
from workflow_lib.studies.own.settings import EmbeddingSettings


def main(
    out: Path,
    data: Path,
    settings: EmbeddingSettings,
    context: Context,
    device: Device,
    resume: Path,
) -> None:
    own, seed, target = Data.load(data), int(context["seed"]), resolve_device(device)
    rng = np.random.default_rng(seed)
    with told(f"{own.source}: "):
        held_out = hold_out(own, settings.held_out, rng)
        inputs = Inputs.fit(own.x[~held_out], settings.components, rng)
    samples = Samples(inputs.transform(own.x), np.zeros(len(own), int) if own.y is None else own.y)
    splits = Splits(samples.take(~held_out), samples.take(held_out))
    model = fit_vae(splits.train.x, settings, seed, target, Checkpoint(resume / "training"))
    codes, rows = model.codes(torch.from_numpy(samples.x)), Rows(context, target)
    for method, measures in fidelity(samples.x, held_out, model).items():
        rows.add(method, measures)
    np.savez(out / "all.npz", x=samples.x, y=samples.y, codes=codes, held_out=held_out)
    for part in (inputs, splits, rows):
        part.save(out)
    save_space(out, model, splits.train, seed)

"""One generator for each fold and class. Only latents are stored, and decoded on demand."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from workflow_lib.augmentation.arms import per_class
from workflow_lib.augmentation.cohorts.dealing import TRAIN, VALIDATION
from workflow_lib.augmentation.cohorts.folds import Fold
from workflow_lib.augmentation.generators import Record, Synthetic, latents_of
from workflow_lib.augmentation.memorisation import memorisation
from workflow_lib.augmentation.provenance import digests
from workflow_lib.augmentation.settings import AutoencoderSettings
from workflow_lib.augmentation.views import View, copy_into
from workflow_lib.checkpoints import Checkpoint
from workflow_lib.data.splits import Samples
from workflow_lib.models.storage import load_model, save_model
from workflow_lib.models.trainer import train_stack
from workflow_lib.models.vae import VAE

COMPARED = 30  # samples a class in the memorisation measure


def _gathered(x: np.ndarray, device: torch.device | None, scratch: Path) -> Tensor:
    """`x` as one tensor: on `device`, or else mapped from a `scratch` file."""
    if device is None:
        whole = torch.from_numpy(np.lib.format.open_memmap(scratch, "w+", np.float32, x.shape))
    else:
        whole = torch.empty(x.shape, device=device)
    copy_into(whole, x)
    return whole


def fit_generators(
    out: Path,
    folds: Sequence[Fold],
    settings: AutoencoderSettings,
    count: int,
    seed: int,
    device: torch.device,
    resume: Path,
) -> dict[str, float]:
    """Write each fold's models, `count` latents a class and record; return their diagnostics."""
    trains = [fold.samples(TRAIN) for fold in folds]
    classes = [train.x[train.y == label] for train in trains for label in np.unique(train.y)]
    together = View.of(folds[0].x)[np.concatenate([fold.rows(TRAIN) for fold in folds])]
    home = device if together.fits(device) else None
    xs = [_gathered(x, home, resume / f"{index}.npy") for index, x in enumerate(classes)]
    seeds = np.random.SeedSequence(seed).generate_state(len(xs)).tolist()
    models = [VAE(settings.model, xs[0].shape[1:], own) for own in seeds]
    # A stack copies its samples, so mapped ones are stacked only if the settings ask for it.
    stack = settings.training.stack or (len(xs) if home else 1)
    training = settings.training.model_copy(update={"stack": stack})
    checkpoint = Checkpoint(resume / f"training-{stack}")  # a retry may find less room on the GPU
    losses = train_stack(models, xs, training, seeds, device=device, checkpoint=checkpoint)

    diagnostics, each = [], len(xs) // len(folds)
    for index, (model, x) in enumerate(zip(models, xs, strict=True)):
        latents, sampling = latents_of(model, x, count, seeds[index])
        (folder := out / str(index // each) / str(index % each)).mkdir(parents=True)
        save_model(model, folder)
        np.save(folder / "latents.npy", latents.cpu().numpy())
        diagnostics.append(sampling | {"epochs": len(losses[index]), "loss": min(losses[index])})
    for index, (fold, train) in enumerate(zip(folds, trains, strict=True)):
        record = Record(seen=sorted(digests(fold.stored)))
        (out / str(index) / "record.json").write_text(record.model_dump_json(), encoding="utf-8")
        made, unseen = load_synthetic(out, index, device).samples, fold.samples(VALIDATION)
        diagnostics.append(memorisation(first(made, COMPARED), train, first(unseen, COMPARED)))
    table = pd.DataFrame(diagnostics)
    return {name: table[name].agg("max" if name == "R-hat" else "mean") for name in table}


def first(samples: Samples, count: int) -> Samples:
    """At most `count` samples of each class."""
    return samples.take(np.unique(per_class(samples, count)))


def load_synthetic(folder: Path, fold: int, device: torch.device) -> Synthetic:
    """A fold's synthetic samples, as a view that decodes them on `device`."""
    folder = folder / str(fold)
    places = sorted((path for path in folder.iterdir() if path.is_dir()), key=lambda p: int(p.name))
    models = [load_model(place).to(device) for place in places]
    latents = np.stack([np.load(place / "latents.npy") for place in places])
    z, y = (
        torch.from_numpy(latents).flatten(0, 1).to(device),
        np.indices(latents.shape[:2])[0].ravel(),
    )

    @torch.no_grad()
    def decode(rows: np.ndarray) -> Tensor:
        x = torch.empty((len(rows), *models[0].shape), device=device)
        for label in np.unique(y[rows]):
            own = np.flatnonzero(y[rows] == label)
            x[own] = models[label].decode(z[rows[own]])
        return x

    samples = View(decode, np.arange(len(y)), models[0].shape).labelled(y)
    return Synthetic(samples, Record.model_validate_json((folder / "record.json").read_bytes()))

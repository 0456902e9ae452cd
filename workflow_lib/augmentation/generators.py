"""Synthetic samples for each fold, with a record of what their generators saw."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from workflow_lib.augmentation.dealing import TEST, TRAIN
from workflow_lib.augmentation.folds import Fold
from workflow_lib.augmentation.morphs import morphs
from workflow_lib.augmentation.provenance import LeakError, digests
from workflow_lib.augmentation.settings import AutoencoderSettings, MorphSettings
from workflow_lib.augmentation.users import Own, own_samples
from workflow_lib.augmentation.views import View, copy_into, tensor
from workflow_lib.checkpoints import Checkpoint
from workflow_lib.data.splits import Samples
from workflow_lib.evaluation.health import active_dimensions, health
from workflow_lib.evaluation.rows import Rows
from workflow_lib.models.own import build_model, guarded, training_for
from workflow_lib.models.samplers import decoded, draw_latents
from workflow_lib.models.storage import load_model, save_model
from workflow_lib.models.trainer import train_stack
from workflow_lib.models.vae import VAE

COMPARED = 100  # samples a class in the measures of health
HELD_VALUES = 2**24  # more are kept as latents, and decoded on demand


@dataclass(frozen=True)
class Synthetic:
    """One fold's samples. Within a class they are independent, so the first n are a sample."""

    samples: Samples
    seen: set[str]  # digests of the samples that the generators were fitted to
    models: Sequence[VAE] = ()  # one a class, if `samples` are decoded on demand
    latents: Tensor | None = None  # then (classes, count, d)

    @classmethod
    def of(cls, models: Sequence[VAE], latents: Tensor, seen: set[str]) -> "Synthetic":
        z, y = latents.flatten(0, 1), np.indices(latents.shape[:2])[0].ravel()

        @torch.no_grad()
        def decode(rows: np.ndarray) -> Tensor:
            x = torch.empty((len(rows), *models[0].shape), device=z.device)
            for label in np.unique(y[rows]):
                own = np.flatnonzero(y[rows] == label)
                x[own] = decoded(models[label], z[rows[own]], int(rows[own[0]])).to(x)
            return x

        view = View(decode, np.arange(len(y)), models[0].shape)
        if np.prod(view.shape) > HELD_VALUES and not models[0].own:
            return cls(view.labelled(y), seen, models, latents)
        copy_into(x := torch.empty(view.shape), view)
        return cls(Samples(x.numpy(), y), seen)

    def save(self, folder: Path) -> None:
        folder.mkdir()
        np.save(folder / "seen.npy", sorted(self.seen))
        if self.latents is None:
            for name, values in vars(self.samples).items():
                np.save(folder / f"{name}.npy", values)
            return
        np.save(folder / "latents.npy", self.latents.cpu().numpy())
        for label, model in enumerate(self.models):
            (folder / str(label)).mkdir()
            save_model(model, folder / str(label))

    @classmethod
    def load(cls, folder: Path, device: torch.device | str = "cpu") -> "Synthetic":
        seen = set(np.load(folder / "seen.npy").tolist())
        if (folder / "x.npy").exists():
            x, y = np.load(folder / "x.npy", mmap_mode="r"), np.load(folder / "y.npy")
            return cls(View.of(x).labelled(y), seen)
        latents = torch.from_numpy(np.load(folder / "latents.npy")).to(device)
        models = [load_model(folder / str(label)).to(device) for label in range(len(latents))]
        return cls.of(models, latents, seen)


def stored(
    folders: Mapping[str, Path], fold: int, device: torch.device | str = "cpu"
) -> dict[str, Synthetic]:
    """A fold's samples from the folders of generators' jobs. One that failed has none."""
    places = {name: folder / str(fold) for name, folder in folders.items()}
    return {name: Synthetic.load(path, device) for name, path in places.items() if path.is_dir()}


def _gathered(x: np.ndarray, device: torch.device, scratch: Path | None) -> Tensor:
    """`x` as one tensor: mapped from a `scratch` file if there is one, and else on `device`."""
    if scratch:
        whole = torch.from_numpy(np.lib.format.open_memmap(scratch, "w+", np.float32, x.shape))
    else:
        whole = torch.empty(x.shape, device=device)
    copy_into(whole, x)
    return whole


def _autoencode(
    folds: Sequence[Fold],
    settings: AutoencoderSettings,
    files: Mapping[str, Path],
    count: int,
    device: torch.device,
    resume: Path | None,
) -> tuple[list[Synthetic], list[dict[str, float]]]:
    """One model for each fold and class, and how training and sampling fared for each."""
    trains, each = [fold.samples(TRAIN) for fold in folds], len(folds[0].deal.classes)
    classes = [train.x[train.y == label] for train in trains for label in range(each)]
    together = View.of(folds[0].x)[np.concatenate([fold.rows(TRAIN) for fold in folds])]
    held = not resume or np.prod(together.shape) <= HELD_VALUES or together.fits(device)
    xs = [
        _gathered(x, device, None if held or not resume else resume / f"{index}.npy")
        for index, x in enumerate(classes)
    ]
    seeds = [fold.seed + label for fold in folds for label in range(each)]
    models = [
        build_model(settings.model, x.shape[1:], seed, files)
        for x, seed in zip(xs, seeds, strict=True)
    ]
    # A stack copies its samples, so mapped ones are stacked only if the settings ask for it.
    training = training_for(models[0], settings.training)
    training = training.model_copy(update={"stack": training.stack or (None if held else 1)})
    alike, losses = defaultdict(list), dict[int, list[float]]()
    for index, x in enumerate(xs):  # a column may be constant in one fold only
        alike[x.shape[1:]].append(index)
    for own in alike.values():
        # A retry may find less room on the GPU.
        checkpoint = Checkpoint(resume / f"training-{own[0]}-{held}") if resume else None
        stack = [models[i] for i in own], [xs[i] for i in own], training, [seeds[i] for i in own]
        losses |= zip(own, train_stack(*stack, device=device, checkpoint=checkpoint), strict=True)
    latents, fared, sampler = [], [], files.get("sampler", settings.sampler)
    for index, (model, x, seed) in enumerate(zip(models, xs, seeds, strict=True)):
        # Sampling gets a stream of its own, apart from that of training.
        z, measures = draw_latents(model, x, count, sampler, seed + each, settings.sampling)
        latents.append(z)
        measures["active dimensions"] = active_dimensions(model, x)
        fared.append(measures | {"epochs": len(losses[index]), "loss": min(losses[index])})
    parts = [slice(start, start + each) for start in range(0, len(xs), each)]
    return [
        Synthetic.of(models[part], torch.stack(latents[part]), digests(fold.stored))
        for fold, part in zip(folds, parts, strict=True)
    ], fared


def _made_in(
    fold: Fold, recipe: MorphSettings | Samples | Own, count: int, device: torch.device
) -> Synthetic:
    train = fold.samples(TRAIN)
    if isinstance(recipe, MorphSettings):
        labels = np.unique(train.y)
        xs = (tensor(train.x[train.y == label]).to(device) for label in labels)
        made = [morphs(x, count, recipe, fold.seed + label) for label, x in enumerate(xs)]
        return Synthetic(
            Samples(torch.cat(made).numpy(), labels.repeat(count)), digests(fold.stored)
        )
    if isinstance(recipe, Samples):
        samples = Samples(fold.scaled(recipe.x), recipe.y)
    else:
        samples = own_samples(recipe, train, count, fold.seed)
    tested = digests(fold.samples(TEST).x) - digests(train.x)
    # A new sample can equal a real one by chance if it has few values, or if real ones do.
    allowed = len(tested) / 10 if np.prod(train.x.shape[1:]) < 10 else 0
    if len(digests(train.x)) == len(train) and len(digests(samples.x) & tested) > allowed:
        raise LeakError("a generator's samples repeat the test samples, so it has seen them")
    return Synthetic(samples, digests(fold.stored))


def synthesise(
    rows: Rows,
    method: str,
    folds: Sequence[Fold],
    recipe: AutoencoderSettings | MorphSettings | Samples | Own,
    count: int,
    device: torch.device,
    files: Mapping[str, Path] | None = None,
    resume: Path | None = None,
) -> list[Synthetic]:
    """`count` samples a class for each of a repeat's `folds`, from its training rows alone.

    The generators' health is added to `rows`. If they fail, so is the reason, and there are no
    samples. An autoencoder may be built from a user's `files`. `recipe` may also be the user's
    own generator, or samples that were made elsewhere.
    """
    with rows.attempt(method, classifier=""):
        if isinstance(recipe, AutoencoderSettings):
            with guarded(files := files or {}):
                made, fared = _autoencode(folds, recipe, files, count, device, resume)
        else:
            made, fared = [_made_in(fold, recipe, count, device) for fold in folds], []
        for fold, synthetic in zip(folds, made, strict=True):
            train, samples = fold.samples(TRAIN), synthetic.samples
            for label in np.unique(samples.y):
                own = samples.x[np.flatnonzero(samples.y == label)[:COMPARED]]
                fared.append(health(own, train.x[train.y == label]).measures())
        table = pd.DataFrame(fared)
        measures = {name: table[name].agg("max" if name == "R-hat" else "mean") for name in table}
        rows.add(method, measures, classifier="")
        return made
    return []

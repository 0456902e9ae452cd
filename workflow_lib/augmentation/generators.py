"""Synthetic samples from one generator a class, with a record of what the generators saw."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from workflow_lib.augmentation.morphs import morphs
from workflow_lib.augmentation.provenance import digests
from workflow_lib.augmentation.settings import AutoencoderSettings, MorphSettings
from workflow_lib.augmentation.warps import NotApplicableError
from workflow_lib.data.splits import Samples
from workflow_lib.methods import MethodError
from workflow_lib.models.own import Files, build_model, guarded, training_for
from workflow_lib.models.samplers import Sampled, draw_latents
from workflow_lib.models.settings import SamplingSettings
from workflow_lib.models.trainer import train_stack
from workflow_lib.models.vae import VAE
from workflow_lib.settings import Settings

# A sampler's name or a user's file, and its settings.
Sampling = tuple[str | Path, SamplingSettings | None]


class Record(Settings):
    """How synthetic samples came about."""

    seen: list[str]  # digests of the samples that the generators were fitted to
    diagnostics: dict[str, float] = {}
    failure: str = ""  # why there are no samples


@dataclass(frozen=True)
class Synthetic:
    """Within a class the samples are independent, so the first n are a sample of size n."""

    samples: Samples
    record: Record

    def save(self, folder: Path) -> None:
        for name, values in vars(self.samples).items():
            np.save(folder / f"{name}.npy", values)
        (folder / "record.json").write_text(self.record.model_dump_json(), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> "Synthetic":
        samples = Samples(np.load(folder / "x.npy", mmap_mode="r"), np.load(folder / "y.npy"))
        return cls(samples, Record.model_validate_json((folder / "record.json").read_bytes()))


@torch.no_grad()
def _decode(model: VAE, z: Tensor) -> Tensor:
    return torch.cat([model.decode(part).cpu() for part in z.split(model.chunk)])


def latents_of(
    model: VAE, x: Tensor, count: int, seed: int, sampling: Sampling | None = None
) -> Sampled:
    """`count` latent points for a model that was trained on `x` with `seed`, and diagnostics.

    By default they come from its learned metric if it has one, and else from its prior.
    """
    default = "geometry" if model.settings.posterior == "riemannian" else "prior"
    sampler, settings = sampling or (default, None)
    # Sampling gets a stream of its own, apart from that of training.
    return draw_latents(model, x, count, sampler, seed + 1, settings)


def _autoencode(
    xs: Sequence[Tensor],
    count: int,
    settings: AutoencoderSettings,
    seeds: Sequence[int],
    sampling: Sampling | None,
    files: Files,
) -> tuple[list[Tensor], dict[str, float]]:
    """Each class's samples, and how training and sampling fared over the classes."""
    models = [build_model(settings.model, xs[0].shape[1:], seed, files) for seed in seeds]
    losses = train_stack(models, xs, training_for(models[0], settings.training), seeds)
    diagnostics = {
        "epochs": np.mean(list(map(len, losses))),
        "loss": np.mean(list(map(min, losses))),
    }
    runs = zip(models, xs, seeds, strict=True)
    latents, fared = zip(*(latents_of(m, x, count, s, sampling) for m, x, s in runs), strict=True)
    if fared[0]:
        diagnostics["acceptance"] = np.mean([chains["acceptance"] for chains in fared])
        diagnostics["largest R-hat"] = np.max([chains["R-hat"] for chains in fared])
    return list(map(_decode, models, latents)), {k: float(v) for k, v in diagnostics.items()}


def synthesise(
    train: Samples,
    count: int,
    settings: AutoencoderSettings | MorphSettings,
    seed: int,
    device: torch.device,
    sampling: Sampling | None = None,
    files: Files | None = None,
) -> Synthetic:
    """Fit a generator to each class of `train` and draw `count` samples from each.

    An autoencoder may be built from a user's `files`, and be sampled in another way than its own.
    """
    labels, seen = np.unique(train.y), sorted(digests(train.x))
    xs = [torch.from_numpy(train.x[train.y == label]).to(device) for label in labels]
    seeds = np.random.SeedSequence(seed).generate_state(len(labels)).tolist()
    try:
        if isinstance(settings, MorphSettings):
            made = [morphs(x, count, settings, s) for x, s in zip(xs, seeds, strict=True)]
            diagnostics: dict[str, float] = {}
        else:
            with guarded(files := files or {}):
                made, diagnostics = _autoencode(xs, count, settings, seeds, sampling, files)
    except (FloatingPointError, MethodError, NotApplicableError, torch.linalg.LinAlgError) as error:
        return Synthetic(train.take(np.arange(0)), Record(seen=seen, failure=str(error)))
    samples = Samples(torch.cat(made).numpy(), labels.repeat(count))
    return Synthetic(samples, Record(seen=seen, diagnostics=diagnostics))

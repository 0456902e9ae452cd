"""Synthetic samples from one generator a class, with a record of what the generators saw."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from workflow_lib.data.splits import Samples
from workflow_lib.evaluation.augmentation.morphs import morphs
from workflow_lib.evaluation.augmentation.provenance import digests
from workflow_lib.evaluation.augmentation.settings import AutoencoderSettings, MorphSettings
from workflow_lib.evaluation.augmentation.warps import NotApplicableError
from workflow_lib.models.generation import metric_draws, sample_latents
from workflow_lib.models.trainer import train_stack
from workflow_lib.models.vae import VAE
from workflow_lib.settings import Settings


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


def _autoencode(
    xs: Sequence[Tensor], count: int, settings: AutoencoderSettings, seeds: Sequence[int]
) -> tuple[list[Tensor], dict[str, float]]:
    """Each class's samples, and how training and sampling fared over the classes."""
    models = [VAE(settings.model, xs[0].shape[1:], seed) for seed in seeds]
    losses = train_stack(models, xs, settings.training, seeds)
    diagnostics = {
        "epochs": np.mean(list(map(len, losses))),
        "loss": np.mean(list(map(min, losses))),
    }
    # Sampling gets streams of its own, apart from those of training.
    runs = [(model, seed + 1) for model, seed in zip(models, seeds, strict=True)]
    if settings.model.posterior == "riemannian":
        chains = [metric_draws(model, count, seed) for model, seed in runs]
        diagnostics["acceptance"] = np.mean([chain.acceptance for chain in chains])
        diagnostics["largest R-hat"] = np.max([chain.r_hat for chain in chains])
        latents = [chain.points.to(xs[0]) for chain in chains]
    else:
        latents = [sample_latents(model, count, "prior", seed) for model, seed in runs]
    return list(map(_decode, models, latents)), {k: float(v) for k, v in diagnostics.items()}


def synthesise(
    train: Samples,
    count: int,
    settings: AutoencoderSettings | MorphSettings,
    seed: int,
    device: torch.device,
) -> Synthetic:
    """Fit a generator to each class of `train` and draw `count` samples from each."""
    labels, seen = np.unique(train.y), sorted(digests(train.x))
    xs = [torch.from_numpy(train.x[train.y == label]).to(device) for label in labels]
    seeds = np.random.SeedSequence(seed).generate_state(len(labels)).tolist()
    try:
        if isinstance(settings, MorphSettings):
            made = [morphs(x, count, settings, s) for x, s in zip(xs, seeds, strict=True)]
            diagnostics: dict[str, float] = {}
        else:
            made, diagnostics = _autoencode(xs, count, settings, seeds)
    except (FloatingPointError, NotApplicableError, torch.linalg.LinAlgError) as error:
        return Synthetic(train.take(np.arange(0)), Record(seen=seen, failure=str(error)))
    samples = Samples(torch.cat(made).numpy(), labels.repeat(count))
    return Synthetic(samples, Record(seen=seen, diagnostics=diagnostics))

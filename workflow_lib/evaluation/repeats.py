"""The one train-and-save: several models, each from several seeds. A seed that fails is a row."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from workflow_lib.checkpoints import Checkpoint
from workflow_lib.data.splits import Samples, Splits
from workflow_lib.evaluation.rows import Rows
from workflow_lib.evaluation.timing import clock
from workflow_lib.methods import is_failure
from workflow_lib.models.own import build_model, guarded, training_for
from workflow_lib.models.settings import Member, TrainingSettings
from workflow_lib.models.storage import save_codes, save_model
from workflow_lib.models.trainer import train_stack
from workflow_lib.models.vae import VAE

INDEX = "models.json"
WARM_BETA = 0.2  # weight of the divergence in a warm-up
VALIDATION_SHARE = 6  # in development, every sixth training sample


def load_splits(folder: Path, development: bool) -> Splits:
    """In `development`, part of the training split stands in for the test split."""
    splits = Splits.load(folder)
    if not development:
        return splits
    held_out = np.arange(len(splits.train)) % VALIDATION_SHARE == 0
    return Splits(splits.train.take(~held_out), splits.train.take(held_out))


@dataclass(frozen=True)
class Fitter:
    """Trains on `samples`, with checkpoints in `resume`. An RHVAE keeps at most `centres`."""

    samples: Samples
    training: TrainingSettings
    device: torch.device
    resume: Path
    warm_up: int = 0  # first epochs with a weak divergence, so that every latent axis gets used
    centres: int | None = None

    def _warm(self, models: Sequence[VAE], x: Tensor, seeds: Sequence[int]) -> None:
        kept = [(model.settings, model.regulariser) for model in models]
        for model in models:
            model.settings = model.settings.model_copy(update={"beta": WARM_BETA})
            model.regulariser = None
        training = self.training.model_copy(update={"epochs": self.warm_up})
        train_stack(models, [x] * len(seeds), training, seeds)
        for model, parts in zip(models, kept, strict=True):
            model.settings, model.regulariser = parts

    def fit(self, member: Member, folders: dict[int, Path]) -> dict[int, dict[str, float]]:
        """Train one stack, and save each seed's model, codes and losses in its folder.

        Returns each seed's measures. Seconds are CPU time, or on a GPU a share of the wall time.
        """
        seeds, x = list(folders), torch.from_numpy(self.samples.x).to(self.device)
        checkpoint = Checkpoint(self.resume / f"{_name(member, seeds[0])}-{len(seeds)}")
        resumed = checkpoint.path.exists()
        with guarded(member.files):
            models = [build_model(member.settings, x.shape[1:], s, member.files) for s in seeds]
            training, start = training_for(models[0], self.training), clock(self.device)
            if self.warm_up and not resumed:
                self._warm(models, x, seeds)
            losses = train_stack(models, [x] * len(seeds), training, seeds, checkpoint=checkpoint)
            timing = (
                {} if resumed else {"training seconds": (clock(self.device) - start) / len(seeds)}
            )
            for model, seed, curve in zip(models, seeds, losses, strict=True):
                if self.centres:
                    model.set_centroids(
                        x[np.random.default_rng(seed).permutation(len(x))[: self.centres]]
                    )
                folders[seed].mkdir(exist_ok=True)
                np.save(folders[seed] / "losses.npy", curve)
                save_codes(model, self.samples, folders[seed])
                save_model(model, folders[seed])
        return {s: {"training loss": c[-1], **timing} for s, c in zip(seeds, losses, strict=True)}

    def fit_all(
        self, members: Sequence[Member], seeds: Sequence[int], out: Path, rows: Rows
    ) -> None:
        """Save each model in `out`/<name>-seed<seed>, and add its measures or its failure."""
        index: list[tuple[str, int, str]] = []

        def attempt(member: Member, seeds: Sequence[int]) -> None:
            try:
                found = self.fit(member, {seed: out / _name(member, seed) for seed in seeds})
            except Exception as error:
                if not is_failure(error):
                    raise
                if len(seeds) == 1:
                    rows.fail(member.name, str(error), seed=seeds[0])
                else:  # one seed's failure must not cost the others
                    for seed in seeds:
                        attempt(member, [seed])
                return
            for seed, measures in found.items():
                rows.add(member.name, measures, seed=seed)
                index.append((member.name, seed, _name(member, seed)))

        stacked = self.device.type == "cuda" or self.training.stack
        for member in members:
            for stack in [seeds] if stacked else [[seed] for seed in seeds]:
                attempt(member, stack)
        (out / INDEX).write_text(json.dumps(index), encoding="utf-8")


def _name(member: Member, seed: int) -> str:
    return re.sub(r"[^A-Za-z0-9_]+", "-", f"{member.name[:100]} seed{seed}").lstrip("-")


def trained(folder: Path) -> Iterator[tuple[str, int, Path]]:
    """The name, seed and folder of each model that `fit_all` saved in `folder`."""
    for name, seed, own in json.loads((folder / INDEX).read_bytes()):
        yield name, seed, folder / own

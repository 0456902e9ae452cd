"""Several kinds of VAE on one data set, each trained from several seeds as one stack."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import torch

from workflow_lib.checkpoints import Checkpoint
from workflow_lib.data.splits import Samples
from workflow_lib.evaluation.rows import Rows
from workflow_lib.evaluation.timing import clock
from workflow_lib.models.priors import VampPrior
from workflow_lib.models.settings import ModelSettings, TrainingSettings
from workflow_lib.models.storage import save_codes, save_model
from workflow_lib.models.trainer import train_stack
from workflow_lib.models.vae import VAE

WARM_BETA = 0.2  # weight of the divergence in a warm-up


def started(parts: ModelSettings, x: torch.Tensor, seed: int) -> VAE:
    """A new model. A VampPrior's pseudo-inputs start at random samples of `x`."""
    model = VAE(parts, x.shape[1:], seed)
    if isinstance(model.prior, VampPrior):
        rows = np.resize(np.random.default_rng(seed).permutation(len(x)), parts.pseudo_inputs)
        model.prior.pseudo_inputs.data.copy_(x[torch.from_numpy(rows)].flatten(1))
    return model


def _warm_up(
    models: Sequence[VAE], x: torch.Tensor, training: TrainingSettings, seeds: Sequence[int]
) -> None:
    """Train with a weak divergence, so that the models take up every latent dimension."""
    parts = models[0].settings.model_copy(update={"beta": WARM_BETA, "regulariser": "none"})
    warm = [started(parts, x, seed) for seed in seeds]
    train_stack(warm, [x] * len(seeds), training, seeds)
    for model, source in zip(models, warm, strict=True):
        model.load_state_dict(source.state_dict(), strict=False)


def train_repeats(
    out: Path,
    samples: Samples,
    kinds: Mapping[str, ModelSettings],
    training: TrainingSettings,
    seeds: Sequence[int],
    device: torch.device,
    rows: Rows,
    resume: Path,
    warm_up: int = 0,
) -> None:
    """Save each model, with its codes and losses, in `out`/<kind>/<seed>.

    `warm_up` epochs come first. "seconds an epoch" is for all the seeds together: CPU time, or
    wall time on a GPU. A resumed stack has none.
    """
    x = torch.from_numpy(samples.x).to(device)
    for name, parts in kinds.items():
        models = [started(parts, x, seed) for seed in seeds]
        checkpoint, began = Checkpoint(resume / name), clock(device)
        resumed = checkpoint.path.exists()
        try:
            if warm_up and not resumed:
                _warm_up(models, x, training.model_copy(update={"epochs": warm_up}), seeds)
            losses = train_stack(models, [x] * len(seeds), training, seeds, checkpoint=checkpoint)
        except FloatingPointError as error:
            rows.fail(name, str(error), seed=seeds[0])
            continue
        pace = (clock(device) - began) / (warm_up + max(map(len, losses)))
        for seed, model, curve in zip(seeds, models, losses, strict=True):
            (folder := out / name / str(seed)).mkdir(parents=True)
            np.save(folder / "losses.npy", curve)
            save_codes(model, samples, folder)
            save_model(model, folder)
            timing = {} if resumed else {"seconds an epoch": pace}
            rows.add(name, {"training loss": curve[-1], **timing}, seed=seed)


def trained(folder: Path) -> Iterator[tuple[str, int, Path]]:
    """The kind, seed and folder of each model that `train_repeats` saved in `folder`."""
    found = (path.parent for path in folder.glob("*/*/model.json"))
    yield from sorted((path.parent.name, int(path.name), path) for path in found)

"""Classifiers beside plain PyTorch, and the memory of a cohort study."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from workflow_lib.augmentation.arms import Part, TrainingSet
from workflow_lib.augmentation.classifiers import NETWORKS
from workflow_lib.augmentation.densenet import DenseNet
from workflow_lib.augmentation.fitting import WARM_UP, Fitted, fit_network
from workflow_lib.augmentation.settings import (
    Arm,
    AutoencoderSettings,
    Changes,
    NetworkSettings,
    SplitSettings,
    Trial,
)
from workflow_lib.data.splits import Samples, Splits
from workflow_lib.evaluation.rows import Rows
from workflow_lib.models.catalogue import compose
from workflow_lib.models.settings import TrainingSettings
from workflow_lib.studies.speed.cases import Build, Case, Inputs, Peer
from workflow_lib.studies.speed.plain_cnn import plain_cnn

CPU = torch.device("cpu")
PEER_STEPS = 25  # at most
VOLUME, SMALL_VOLUME = (42, 52, 45), (32, 40, 32)
SYNTHETIC = 2  # samples a class, for each scan of the cohort


def _volumes(x: np.ndarray, seed: int) -> Samples:
    """Fill `x` with noise, and brighten a corner that depends on the class."""
    rng, y = np.random.default_rng(seed), np.arange(len(x)) % 2
    for volume, label in zip(x, y, strict=True):
        volume[...] = 0.2 * rng.random(volume.shape, np.float32)
        volume[:: 1 - 2 * label][:12, :12, :12] += 0.8
    return Samples(x, y)


def _fitting(
    name: str, plain: Callable[..., nn.Module], data: Splits, settings: NetworkSettings, seed: int
) -> Case:
    """The baseline has the same schedule, with PyTorch's default memory layout and AdamW."""
    train, steps = data.train, min(settings.steps, PEER_STEPS)
    whole, labels = TrainingSet([Part(train, np.arange(len(train)))]), np.unique(train.y)

    def theirs() -> Fitted:
        torch.manual_seed(seed)
        network = plain(train.x.shape[1:], len(labels), settings)
        optimiser = torch.optim.AdamW(network.parameters(), weight_decay=settings.weight_decay)
        x, y = torch.from_numpy(train.x), torch.from_numpy(labels.searchsorted(train.y))
        for share in np.interp(range(1, steps + 1), [0, WARM_UP * steps, steps + 1], [0, 1, 0]):
            optimiser.param_groups[0]["lr"] = settings.learning_rate * share
            rows = torch.randperm(len(x))[: settings.batch_size]
            optimiser.zero_grad()
            smoothing = settings.label_smoothing
            functional.cross_entropy(
                network(x[rows]), y[rows], label_smoothing=smoothing
            ).backward()
            optimiser.step()
        return Fitted(network, labels, settings)

    return Case(
        lambda: fit_network(NETWORKS[name], whole, settings, seed, CPU),
        {"plain PyTorch": Peer(theirs, steps / settings.steps)},
        lambda predict: (predict(data.test.x) != data.test.y).mean(),
    )


def densenet(inputs: Inputs) -> Case:
    def plain(shape: tuple[int, ...], classes: int, settings: NetworkSettings) -> nn.Module:
        network = DenseNet(shape, classes, settings)
        network.layout = torch.contiguous_format
        return network.to(memory_format=network.layout)  # type: ignore[call-overload]

    settings = NetworkSettings(real_share=None, steps=inputs.size, batch_size=32)
    return _fitting("DenseNet", plain, inputs.images(2000, 200), settings, inputs.seed)


def cnn(inputs: Inputs) -> Case:
    """Conv5_FC3 on simulated volumes."""
    drawn = (_volumes(np.empty((16, *VOLUME), np.float32), inputs.seed + part) for part in (0, 1))
    # Batch normalisation starts from unit variance, and a short training would not leave it.
    parts = (Samples((part.x - part.x.mean()) / part.x.std(), part.y) for part in drawn)
    settings = NetworkSettings(real_share=None, steps=inputs.size, batch_size=4, learning_rate=1e-3)
    return _fitting("CNN", plain_cnn, Splits(*parts), settings, inputs.seed)


def cohort(inputs: Inputs) -> Case:
    """From a cohort's file to predictions: splits, RHVAEs, and an epoch on all real and synthetic scans.

    The networks are small, so that the memory is that of the scans.
    """
    import pandas as pd

    from workflow_lib.augmentation.dealing import TEST, deal, read_people
    from workflow_lib.augmentation.folds import folds_of, mapped
    from workflow_lib.augmentation.generators import synthesise
    from workflow_lib.augmentation.scoring import Scorer

    home, seed, size, count = inputs.scratch, inputs.seed, inputs.size, SYNTHETIC * inputs.size
    stored = np.lib.format.open_memmap(home / "x.npy", "w+", np.float32, (size, *SMALL_VOLUME))
    people = pd.DataFrame({"participant": range(size), "label": _volumes(stored, seed).y})
    people.to_csv(home / "participants.csv", index=False)
    splits = SplitSettings(protocol="held-out", test_per_class=size // 10, small=None)
    generator = AutoencoderSettings(
        model=compose("RHVAE", hidden=(8,), likelihood="bernoulli", offset=True),
        training=TrainingSettings(optimiser="adam", epochs=1, batch_size=32, learning_rate=1e-5),
        sampler="geometry",
    )
    network = NetworkSettings(epochs=1, batch_size=32, hidden=16, learning_rate=1e-4)
    arms = (Arm(method="RHVAE", count=count),)
    trial = Trial(name="MLP", classifier="MLP", network=network, arms=arms)

    def ours() -> np.ndarray:
        resume, rows, x = Path(tempfile.mkdtemp(dir=home)), Rows({}), mapped(home)
        (fold,) = folds_of(x, deal(read_people(home), x, splits, [seed]), 0)
        (made,) = synthesise(rows, "RHVAE", [fold], generator, count, CPU, resume=resume)
        (outcome,) = Scorer(fold, {"RHVAE": made}, Changes(), CPU).score(rows, [trial])
        return outcome.scores["test"].argmax(1) != fold.y[fold.rows(TEST)]

    return Case(ours, {}, np.mean)


CASES: dict[str, Build] = {"DenseNet": densenet, "3D CNN": cnn, "cohort study": cohort}

"""Training steps on a GPU, beside plain PyTorch's and pythae's on the same card."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor

from workflow_lib.augmentation.arms import Part, TrainingSet
from workflow_lib.augmentation.classifiers import NETWORKS
from workflow_lib.augmentation.dealing import TEST, TRAIN
from workflow_lib.augmentation.fitting import Stepper, balanced_accuracy, fit_network
from workflow_lib.augmentation.folds import Fold
from workflow_lib.augmentation.settings import NetworkSettings
from workflow_lib.evaluation.rows import Rows
from workflow_lib.evaluation.settings import OURS
from workflow_lib.evaluation.timing import clock
from workflow_lib.models.settings import ModelSettings
from workflow_lib.models.vae import VAE
from workflow_lib.studies.speed.plain_cnn import plain_cnn
from workflow_lib.studies.speed.step_timing import add_times, find_peer, our_step, rhvae

PLAIN = "plain float32 PyTorch"


def time_classifier(
    rows: Rows,
    name: str,
    settings: NetworkSettings,
    shape: tuple[int, ...],
    count: int,
    device: torch.device,
) -> None:
    """A step of the network `name`. The plain side has no graph, no bfloat16 and no tuning."""
    x = torch.rand(settings.batch_size, *shape, device=device)
    y = torch.arange(len(x), device=device) % 2

    def call(fast: bool) -> Callable[[], object]:
        build = plain_cnn if name == "CNN" and not fast else NETWORKS[name]
        own = settings.model_copy(update={"fast": fast})
        step = Stepper(build(shape, 2, own).to(device), own)
        tuned = partial(torch.backends.cudnn.flags, enabled=True, benchmark=fast)

        def run() -> None:
            with tuned():
                step(x, y, 1e-4)

        return run

    add_times(rows, {OURS: call(True), PLAIN: call(False)}, count, device, task=name)


def compare_accuracy(
    rows: Rows, fold: Fold, settings: NetworkSettings, seed: int, device: torch.device
) -> None:
    """Whole trainings of our CNN with and without its fast path."""
    train, test = fold.samples(TRAIN, device), fold.samples(TEST, device)
    data = TrainingSet([Part(train, np.arange(len(train)))])
    for method, fast in ((OURS, True), (PLAIN, False)):
        start, own = clock(device), settings.model_copy(update={"fast": fast})
        predict = fit_network(NETWORKS["CNN"], data, own, seed, device)
        measures = {"seconds": clock(device) - start}
        measures["balanced accuracy"] = balanced_accuracy(predict(test.x), test.y)
        rows.add(method, measures, task="CNN training", seed=seed)


def time_rhvae_stack(rows: Rows, x: Tensor, hidden: int, stack: int, count: int) -> None:
    """The published RHVAE, alone and in a stack. pythae trains one model at a time."""
    peer = find_peer(rows)
    for size in (1, stack):
        models = [rhvae(x, 2, hidden, "published", seed).to(x.device) for seed in range(size)]
        calls: dict[str, Callable[[], object]] = {}
        if peer is not None:
            calls["pythae"] = partial(peer("RHVAE", models[0], fused=True).step, x)
        calls[OURS] = our_step(models, x)
        add_times(rows, calls, count, x.device, size, task=f"RHVAE, stack of {size}")


def time_stack(
    rows: Rows, task: str, parts: ModelSettings, x: Tensor, stack: int, count: int
) -> None:
    """A step of `stack` seeds of one model."""
    models = [VAE(parts, x.shape[1:], seed) for seed in range(stack)]
    with torch.backends.cudnn.flags(enabled=True, benchmark=True):
        add_times(rows, {OURS: our_step(models, x)}, count, x.device, stack, task=task)

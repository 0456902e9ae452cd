"""The training loop of every neural classifier."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.modules.batchnorm import _BatchNorm

from workflow_lib.augmentation.arms import TrainingSet
from workflow_lib.augmentation.settings import NetworkSettings
from workflow_lib.augmentation.views import View, tensor
from workflow_lib.checkpoints import Checkpoint, State, moments, prefixed, restore_moments, under
from workflow_lib.data.splits import Samples
from workflow_lib.models.centring import Centring
from workflow_lib.models.replay import Replayed
from workflow_lib.runtime import progress

Build = Callable[[tuple[int, ...], int, NetworkSettings], nn.Module]  # shape, classes, settings
CENTRING_SAMPLES, NORMALISING_SAMPLES = 64, 256
WARM_UP = 0.2  # share of the steps in which the learning rate rises


@dataclass(frozen=True)
class Fitted:
    """A trained network, as a function from samples (n, ...) to labels (n,)."""

    network: nn.Module
    labels: np.ndarray
    settings: NetworkSettings

    @torch.no_grad()
    def logits(self, x: np.ndarray | View) -> Tensor:
        device, size = next(self.network.parameters()).device, 2 * self.settings.batch_size
        self.network.eval()
        with _precision(self.settings, x.shape[1:], device):
            parts = (tensor(x[start : start + size]).to(device) for start in range(0, len(x), size))
            logits = torch.cat([self.network(part).float() for part in parts])
        if not logits.isfinite().all():
            raise FloatingPointError("the classifier diverged; lower its learning_rate")
        return logits

    def scores(self, x: np.ndarray) -> np.ndarray:
        return self.logits(x).cpu().numpy()

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self.labels[self.logits(x).argmax(1).cpu().numpy()]


def balanced_accuracy(predicted: np.ndarray, y: np.ndarray) -> float:
    """The mean over classes of each one's accuracy, in percent."""
    right = 100.0 * (predicted == y)
    return float(np.mean([right[y == label].mean() for label in np.unique(y)]))


def _precision(
    settings: NetworkSettings, shape: tuple[int, ...], device: torch.device
) -> torch.autocast:
    """Tables keep float32: their values need the digits, and their networks are small.

    So do cards before Ampere, where bfloat16 is emulated and convolutions leave cuDNN.
    """
    reduced = settings.fast and device.type == "cuda" and len(shape) > 1
    reduced = reduced and torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.autocast(device.type, torch.bfloat16, reduced, cache_enabled=False)


class Stepper:
    """AdamW steps on the cross-entropy; `weights` (classes,) weigh the classes."""

    def __init__(
        self, network: nn.Module, settings: NetworkSettings, weights: Tensor | None = None
    ) -> None:
        device = next(network.parameters()).device
        graphed = settings.fast and device.type == "cuda"
        # A graph reads its learning rate from a tensor.
        self.rate = torch.tensor(settings.learning_rate, device=device) if graphed else None
        self.optimiser = optimiser = torch.optim.AdamW(
            network.parameters(),
            settings.learning_rate if self.rate is None else self.rate,
            weight_decay=settings.weight_decay,
            fused=True,
            capturable=graphed,
        )

        # No method: a reference back to `self` would keep the graph's memory until a collection.
        def step(x: Tensor, y: Tensor) -> Tensor:
            optimiser.zero_grad()
            with _precision(settings, x.shape[1:], x.device):
                logits = network(x)
            losses = functional.cross_entropy(
                logits.float(), y, reduction="none", label_smoothing=settings.label_smoothing
            )
            loss = (losses if weights is None else losses * weights[y]).mean()
            loss.backward()
            optimiser.step()
            return loss.detach()

        self._run = Replayed(step) if graphed else step

    def __call__(self, x: Tensor, y: Tensor, rate: float) -> Tensor:
        if self.rate is None:
            self.optimiser.param_groups[0]["lr"] = rate
        else:
            self.rate.fill_(rate)
        return self._run(x, y)


def fit_network(
    build: Build,
    data: TrainingSet,
    settings: NetworkSettings,
    seed: int,
    device: torch.device,
    validation: Samples | None = None,
    checkpoint: Checkpoint | None = None,
) -> Fitted:
    """Train on full batches: `settings.steps` whatever the size of `data`, unless it sets `epochs`.

    The first weights depend on `seed` alone, so the arms of a repeat start alike. With
    `settings.checks`, the weights that score best on `validation` are kept; of equals, the last.
    """
    labels, targets = np.unique(data.y, return_inverse=True)
    size, rng = settings.batch_size, np.random.default_rng(seed)
    steps = math.ceil(settings.epochs * len(data) / size) if settings.epochs else settings.steps
    order = data.order(steps, size, settings.real_share, rng)
    sizes = np.bincount(targets, data.masses(settings.real_share))
    fair = settings.real_share is not None and data.real
    normalising = rng.permutation(data.real)[:NORMALISING_SAMPLES] if fair else np.arange(0)
    rates = np.interp(np.arange(steps) + 1, [0, WARM_UP * steps, steps + 1], [0, 1, 0])
    rates = settings.learning_rate * (rates if settings.cycle else np.ones(steps))
    checks = set(np.linspace(0, steps, settings.checks + 1)[1:].round().astype(int).tolist())
    weights = torch.tensor(sizes.mean() / sizes, dtype=torch.float32, device=device)
    answers = torch.from_numpy(targets[order]).to(device).view(steps, size)
    task = repr((settings, seed, len(data), data.shape))
    saved = checkpoint.load(task) if checkpoint else {}
    streams = getattr(torch, "cuda" if device.type == "cuda" else "random")  # of the dropout

    with (
        torch.random.fork_rng([device] if device.type == "cuda" else []),
        torch.backends.cudnn.flags(enabled=True, benchmark=settings.fast),
    ):
        torch.manual_seed(seed)
        network = build(data.shape, len(labels), settings).to(device)
        for layer in network.modules():
            if isinstance(layer, Centring):  # on the real samples, if the arm has them
                rows = np.linspace(0, len(data.parts[0].rows) - 1, CENTRING_SAMPLES)
                layer.fit(data.read(np.unique(rows.astype(int)), device))
        fitted = Fitted(network, labels, settings)
        step = Stepper(network, settings, weights if settings.balanced else None)
        done, best, best_score = saved.get("done", 0), under("best", saved), saved.get("score", 0)
        if saved:
            network.load_state_dict(under("network", saved))
            restore_moments(step.optimiser, network.parameters(), saved)
        if device.type in saved:  # a job may resume on another kind of device
            streams.set_rng_state(saved[device.type])
        # Batches already used are read again, since warps draw from a stream as they are read.
        batches = islice(data.batches(order, size, device), done, None)
        for index, x in zip(progress(range(done, steps), "classifier steps"), batches, strict=True):
            step(x, answers[index], float(rates[index]))
            checked = validation is not None and index + 1 in checks
            if checked or index + 1 == steps:
                _normalise(network, data, normalising, size, device)
            if validation is not None and checked:
                if (score := balanced_accuracy(fitted(validation.x), validation.y)) >= best_score:
                    best, best_score = _copy(network), score
                network.train()
            if checkpoint and checkpoint.due():
                state = {
                    "done": index + 1,
                    "score": best_score,
                    device.type: streams.get_rng_state(),
                }
                state |= prefixed("network", network.state_dict()) | prefixed("best", best)
                checkpoint.save(task, state | moments(step.optimiser, network.parameters()))
    if best:
        network.load_state_dict(best)
    network.zero_grad()
    return fitted


@torch.no_grad()
def _normalise(
    network: nn.Module, data: TrainingSet, rows: np.ndarray, size: int, device: torch.device
) -> None:
    """Give batch normalisation the statistics of `rows`, in place of a running mean's."""
    norms = [layer for layer in network.modules() if isinstance(layer, _BatchNorm)]
    if not (norms and len(rows)):
        return
    momenta = [norm.momentum for norm in norms]
    for index, part in enumerate(np.array_split(rows, math.ceil(len(rows) / (4 * size)))):
        for norm in norms:
            norm.momentum = 1 / (index + 1)
        network(data.read(part, device))
    for norm, momentum in zip(norms, momenta, strict=True):
        norm.momentum = momentum


def _copy(network: nn.Module) -> State:
    return {name: value.clone() for name, value in network.state_dict().items()}

"""The one training loop, for one model or for a stack of like models."""

import math
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from workflow_lib.models.settings import TrainingSettings
from workflow_lib.models.stepping import GraphedStep, Step, stacked_step
from workflow_lib.models.vae import VAE
from workflow_lib.runtime import progress


def train(model: VAE, x: Tensor, settings: TrainingSettings, seed: int) -> list[float]:
    """Fit `model` in place to samples `x` (n, ...), on their device; return each epoch's loss."""
    return train_stack([model], [x], settings, [seed])[0]


def train_stack(
    models: Sequence[VAE], xs: Sequence[Tensor], settings: TrainingSettings, seeds: Sequence[int]
) -> list[list[float]]:
    """Fit each of `models` to its own samples, `settings.stack` of them in one step.

    The models must have equal settings and shapes; their numbers of samples may differ. Each has
    its own random stream, epochs, clipping and stopping, so up to rounding it ends as it would
    alone. Returns each model's loss in each of its epochs.
    """
    _check(models, xs, seeds)
    runs = [_Run(*run, settings) for run in zip(models, xs, seeds, strict=True)]
    size = settings.stack or (len(runs) if xs[0].is_cuda else 1)
    for first in range(0, len(runs), size):
        _train_together(runs[first : first + size], settings)
    return [run.losses for run in runs]


def _check(models: Sequence[VAE], xs: Sequence[Tensor], seeds: Sequence[int]) -> None:
    if not len(set(models)) == len(models) == len(xs) == len(seeds) > 0:
        raise ValueError("a stack needs distinct models, each with its samples and its seed")
    if len({(model.settings, model.shape) for model in models}) > 1:
        raise ValueError("the models of a stack must have equal settings and shapes")
    for model, x in zip(models, xs, strict=True):
        if not len(x) or x.shape[1:] != model.shape:
            raise ValueError(f"the model needs samples of shape {model.shape}, not {x.shape}")
        low, high = x.aminmax()
        if not (high - low).isfinite():
            raise ValueError("the samples must be finite")
        if model.settings.likelihood == "bernoulli" and (low < 0 or high > 1):
            raise ValueError("a Bernoulli likelihood needs samples in [0, 1]")


class _Run:
    """One model's way through its epochs. Its stream is on the CPU, so is the same on any device."""

    def __init__(self, model: VAE, x: Tensor, seed: int, settings: TrainingSettings) -> None:
        self.model, self.x, self.seed, self.settings = model, x, seed, settings
        self.generator = torch.Generator().manual_seed(seed)
        self.batches = self._batches()
        self.losses: list[float] = []
        self.total, self.seen, self.finished = 0.0, 0, False
        self.best_epoch, self.best_loss = 0, math.inf
        self.best_weights: list[Tensor] = []

    def _batches(self) -> Iterator[tuple[Tensor, Tensor]]:
        """Each step's rows and noise."""
        while True:
            order = torch.randperm(len(self.x), generator=self.generator)
            for rows in order.split(self.settings.batch_size):
                yield rows, self.model.noise(len(rows), self.generator)

    def record(self, loss: float, samples: int) -> None:
        """Account for a step, and finish after the last epoch or on a plateau."""
        epoch, patience = len(self.losses) + 1, self.settings.patience
        if not math.isfinite(loss):
            raise FloatingPointError(
                f"training diverged in epoch {epoch} (seed {self.seed}); lower learning_rate or "
                "the flow's step_size, or set clip_norm"
            )
        self.total, self.seen = self.total + loss * samples, self.seen + samples
        if self.seen < len(self.x):
            return
        self.losses.append(self.total / self.seen)
        self.total, self.seen = 0.0, 0
        if patience and self.losses[-1] < self.best_loss:
            self.best_epoch, self.best_loss = epoch, self.losses[-1]
            self.best_weights = [p.detach().clone() for p in self.model.parameters()]
        if epoch == self.settings.epochs or (patience and epoch - self.best_epoch >= patience):
            self._finish()

    @torch.no_grad()
    def _finish(self) -> None:
        for parameter, best in zip(self.model.parameters(), self.best_weights, strict=False):
            parameter.copy_(best)
        self.model.zero_grad()
        self.model.eval().set_centroids(self.x)
        self.best_weights, self.finished = [], True


def _train_together(runs: list[_Run], settings: TrainingSettings) -> None:
    x = runs[0].x if len(runs) == 1 else torch.cat([run.x for run in runs])
    sizes = [len(run.x) for run in runs]
    offsets = {run: sum(sizes[:index]) for index, run in enumerate(runs)}
    graphed = settings.cuda_graph and x.is_cuda
    parameters = [p for run in runs for p in run.model.to(x).train().requires_grad_().parameters()]
    optimiser = torch.optim.Adam(parameters, settings.learning_rate, fused=True, capturable=graphed)
    most_steps = settings.epochs * math.ceil(max(sizes) / settings.batch_size)
    step: Step | None = None
    for _ in progress(range(most_steps), "training steps"):
        if step is None:
            step = stacked_step([run.model for run in runs], optimiser, settings.clip_norm)
            step = GraphedStep(step) if graphed else step
        rows, noises = zip(*(next(run.batches) for run in runs), strict=True)
        counts = [len(part) for part in rows]
        width = min(max(sizes), settings.batch_size) if graphed else max(counts)
        # Padding repeats a model's own samples, so it is as finite as they are.
        index = [_cycled(part, width) + offsets[run] for run, part in zip(runs, rows, strict=True)]
        noise = torch.stack([_cycled(part, width) for part in noises])
        present = torch.arange(width) < torch.tensor(counts)[:, None]
        batch = x.index_select(0, torch.cat(index).to(x.device)).unflatten(0, present.shape)
        losses = step(batch, noise.to(x), present.to(x))
        for run, loss, count in zip(runs, losses.tolist(), counts, strict=True):
            run.record(loss, count)
        if any(run.finished for run in runs):
            runs, step = [run for run in runs if not run.finished], None
        if not runs:
            return


def _cycled(rows: Tensor, length: int) -> Tensor:
    return rows if len(rows) == length else rows[torch.arange(length) % len(rows)]

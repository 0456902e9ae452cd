"""The one training loop, for one model or for a stack of like models."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from workflow_lib.checkpoints import Checkpoint, State, moments, prefixed, restore_moments, under
from workflow_lib.models.replay import Replayed, send
from workflow_lib.models.settings import TrainingSettings
from workflow_lib.models.stepping import stacked_step
from workflow_lib.models.vae import VAE
from workflow_lib.runtime import progress


def train(
    model: VAE,
    x: Tensor,
    settings: TrainingSettings,
    seed: int,
    checkpoint: Checkpoint | None = None,
) -> list[float]:
    """Fit `model` in place to samples `x` (n, ...), on their device; return each epoch's loss."""
    return train_stack([model], [x], settings, [seed], checkpoint=checkpoint)[0]


def train_stack(
    models: Sequence[VAE],
    xs: Sequence[Tensor],
    settings: TrainingSettings,
    seeds: Sequence[int],
    *,
    device: torch.device | None = None,
    checkpoint: Checkpoint | None = None,
) -> list[list[float]]:
    """Fit each of `models` to its own samples, `settings.stack` of them in one step.

    The models must have equal settings and shapes; their numbers of samples may differ. Each has
    its own random stream, epochs, clipping and stopping, so up to rounding it ends as it would
    alone. Returns each model's loss in each of its epochs.

    Training runs where the samples are, or else on `device`, to which each batch is then sent.
    A call that is repeated with the same `checkpoint` goes on from there, to the same numbers.
    """
    _check(models, xs, seeds)
    device = device or xs[0].device
    runs = [_Run(*run, settings) for run in zip(models, xs, seeds, strict=True)]
    task = repr((models[0].settings, settings, list(seeds), [tuple(x.shape) for x in xs]))
    saved = checkpoint.load(task) if checkpoint else {}
    for index, run in enumerate(runs):
        run.model.to(device, run.x.dtype)
        run.model.centre(run.x)
        run.restore(under(index, saved))

    def pause(optimiser: torch.optim.Optimizer) -> None:
        if checkpoint and checkpoint.due():
            states = (prefixed(index, run.state(optimiser)) for index, run in enumerate(runs))
            checkpoint.save(task, {k: v for state in states for k, v in state.items()})

    size = settings.stack or (len(runs) if device.type == "cuda" else 1)
    for first in range(0, len(runs), size):
        if unfinished := [run for run in runs[first : first + size] if not run.finished]:
            with torch.backends.cudnn.flags(enabled=True, benchmark=settings.cuda_graph):
                _train_together(unfinished, settings, device, pause)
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

    COUNTERS = ("losses", "total", "seen", "finished", "best_epoch", "best_loss")

    def __init__(self, model: VAE, x: Tensor, seed: int, settings: TrainingSettings) -> None:
        self.model, self.x, self.seed, self.settings = model, x, seed, settings
        self.generator = torch.Generator().manual_seed(seed)
        self.waiting = torch.arange(0)  # the rows that this epoch has not used yet
        self.losses: list[float] = []
        self.total, self.seen, self.finished = 0.0, 0, False
        self.best_epoch, self.best_loss, self.best_weights = 0, math.inf, torch.empty(0)
        self.saved: State = {}

    def batch(self) -> tuple[Tensor, Tensor]:
        """The next step's rows and noise."""
        if not len(self.waiting):
            self.waiting = torch.randperm(len(self.x), generator=self.generator)
        rows, self.waiting = self.waiting.tensor_split([self.settings.batch_size])
        return rows, self.model.noise(len(rows), self.generator)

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
            self.best_weights = self._weights()
        if epoch == self.settings.epochs or (patience and epoch - self.best_epoch >= patience):
            self._finish()

    def state(self, optimiser: torch.optim.Optimizer) -> State:
        """All that `restore` needs; nothing before the first step."""
        if not (self.losses or self.seen):
            return {}
        state = {name: getattr(self, name) for name in (*self.COUNTERS, "best_weights", "waiting")}
        state |= {"weights": self._weights(), "stream": self.generator.get_state()}
        return state | moments(optimiser, self.model.parameters())

    def restore(self, state: State) -> None:
        if state:
            for name in (*self.COUNTERS, "best_weights", "waiting"):
                setattr(self, name, state[name])
            self._set_weights(state["weights"])
            self.generator.set_state(state["stream"])
            self.saved = state
        if self.finished:
            self._finish()

    @torch.no_grad()
    def _weights(self) -> Tensor:
        return torch.cat([parameter.flatten() for parameter in self.model.parameters()])

    @torch.no_grad()
    def _set_weights(self, weights: Tensor) -> None:
        parameters = list(self.model.parameters())
        parts = weights.split([parameter.numel() for parameter in parameters])
        for parameter, part in zip(parameters, parts, strict=True):
            parameter.copy_(part.view(parameter.shape))

    def _finish(self) -> None:
        if len(self.best_weights):
            self._set_weights(self.best_weights)
        self.model.zero_grad()
        self.model.eval().set_centroids(self.x)
        self.best_weights, self.finished = torch.empty(0), True


def _train_together(
    runs: list[_Run],
    settings: TrainingSettings,
    device: torch.device,
    pause: Callable[[torch.optim.Optimizer], None],
) -> None:
    """Losses are read only when an epoch ends, so a GPU works while the next batch is drawn."""
    distinct = {id(run.x): run.x for run in runs}  # seeds often share their samples
    x = runs[0].x if len(distinct) == 1 else torch.cat(list(distinct.values()))
    sizes = [len(part) for part in distinct.values()]
    offsets = {key: sum(sizes[:index]) for index, key in enumerate(distinct)}
    graphed = settings.cuda_graph and device.type == "cuda"
    parameters = [p for run in runs for p in run.model.train().requires_grad_().parameters()]
    optimiser = torch.optim.Adam(parameters, settings.learning_rate, fused=True, capturable=graphed)
    for run in runs:
        restore_moments(optimiser, run.model.parameters(), run.saved)
    most_steps = settings.epochs * math.ceil(max(sizes) / settings.batch_size)
    step: Callable[..., Tensor] | None = None
    pending: list[tuple[Tensor, list[int]]] = []
    for _ in progress(range(most_steps), "training steps"):
        if step is None:
            step = stacked_step([run.model for run in runs], optimiser, settings.clip_norm)
            step = Replayed(step) if graphed else step
        rows, noises = zip(*(run.batch() for run in runs), strict=True)
        counts = [len(part) for part in rows]
        width = min(max(sizes), settings.batch_size) if graphed else max(counts)
        # Padding repeats a model's own samples, so it is as finite as they are.
        index = [_cycled(p, width) + offsets[id(run.x)] for run, p in zip(runs, rows, strict=True)]
        noise = torch.stack([_cycled(part, width) for part in noises]).to(x.dtype)
        present = (torch.arange(width) < torch.tensor(counts)[:, None]).to(x.dtype)
        batch = x.index_select(0, send(torch.cat(index), x.device)).unflatten(0, present.shape)
        pending.append((step(*(send(part, device) for part in (batch, noise, present))), counts))
        if all(len(run.waiting) for run in runs):
            continue
        read = torch.stack([losses for losses, _ in pending]).tolist()
        for losses, (_, counts) in zip(read, pending, strict=True):
            for run, loss, count in zip(runs, losses, counts, strict=True):
                run.record(loss, count)
        pending.clear()
        pause(optimiser)
        if any(run.finished for run in runs):
            runs, step = [run for run in runs if not run.finished], None
        if not runs:
            return


def _cycled(rows: Tensor, length: int) -> Tensor:
    return rows if len(rows) == length else rows[torch.arange(length) % len(rows)]

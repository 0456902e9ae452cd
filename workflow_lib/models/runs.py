"""One model's way through its epochs: its batches, its losses, when it stops and what it keeps."""

import math
from itertools import pairwise
from statistics import median

import torch
from torch import Tensor

from workflow_lib.checkpoints import State
from workflow_lib.models.settings import TrainingSettings
from workflow_lib.models.vae import VAE

MOST_HELD_OUT = 1000  # rows
CHECK_GROWTH = 1.1  # held-out rows are scored whenever the epochs have grown by this factor


class Run:
    """A model and its samples. Its stream is on the CPU, and so is the same on any device."""

    FIELDS = (
        *("losses", "start", "total", "seen", "step", "finished", "waiting"),
        *("checked", "best_epoch", "best_loss", "best_weights"),
    )

    def __init__(self, model: VAE, x: Tensor, seed: int, settings: TrainingSettings) -> None:
        self.model, self.samples, self.seed, self.settings = model, x, seed, settings
        self.x = model.modelled(x)
        self.generator = torch.Generator().manual_seed(seed)
        held = min(MOST_HELD_OUT, int(settings.held_out_share(model.settings) * len(x)))
        order = torch.randperm(len(x), generator=self.generator) if held else torch.arange(len(x))
        self.held_out, self.rows = order.tensor_split([held])
        if model.basis is not None and not held:  # it starts as a fit, which training must beat
            self.held_out = self.rows[:MOST_HELD_OUT]
        self.steps = settings.epochs * math.ceil(len(self.rows) / settings.batch_size)
        self.patience = settings.patience or (
            max(10, settings.epochs // 5) if len(self.held_out) else None
        )
        self.waiting = torch.arange(0)  # the rows that this epoch has not used yet
        self.losses: list[float] = []
        self.start = 0.0  # the first batch's loss
        self.total, self.seen, self.step, self.finished = 0.0, 0, 0, False
        self.checked, self.best_epoch, self.best_loss = 0, 0, math.inf
        self.best_weights = torch.empty(0)
        self.moments: State = {}  # the optimiser's, while no optimiser holds them

    def batch(self) -> tuple[Tensor, Tensor]:
        """The next step's rows and noise."""
        if not len(self.waiting):
            self.waiting = self.rows[torch.randperm(len(self.rows), generator=self.generator)]
        rows, self.waiting = self.waiting.tensor_split([self.settings.batch_size])
        return rows, self.model.noise(len(rows), self.generator)

    def record(self, loss: float, samples: int) -> None:
        """Account for a step, and finish after the last epoch or on a plateau."""
        epoch = len(self.losses) + 1
        if not math.isfinite(loss):
            raise self._diverged(f"in epoch {epoch}")
        self.start, self.step = self.start if self.step else loss, self.step + 1
        self.total, self.seen = self.total + loss * samples, self.seen + samples
        if self.seen < len(self.rows):
            return
        self.losses.append(self.total / self.seen)
        self.total, self.seen, last = 0.0, 0, epoch == self.settings.epochs
        if len(self.held_out):
            if not last and epoch < CHECK_GROWTH * self.checked:
                return
            self.checked = epoch
            self._keep_if_best(self._held_out_loss())
        elif self.patience:
            self._keep_if_best(self.losses[-1])
        if last or (self.patience and epoch - self.best_epoch >= self.patience):
            self._refuse_ruin()
            self._finish()

    def _keep_if_best(self, loss: float) -> None:
        if loss < self.best_loss:
            self.best_epoch, self.best_loss = len(self.losses), loss
            self.best_weights = self._weights()

    @torch.no_grad()
    def _held_out_loss(self) -> float:
        """With the same noise each time, and in batches like those of training."""
        like, generator = next(self.model.parameters()), torch.Generator().manual_seed(self.seed)
        size, total = self.settings.batch_size, 0.0
        rows = self.held_out.repeat(max(1, min(8, size // len(self.held_out))))
        self.model.eval()
        for part in rows.split(size):
            x, noise = self.x[part].to(like), self.model.noise(len(part), generator).to(like)
            total += self.model(x, noise, x.new_ones(len(x))).item() * len(x)
        self.model.train()
        return total / len(rows)

    def _diverged(self, when: str) -> FloatingPointError:
        cure = "learning_rate" + ("" if self.model.flow is None else " or the flow's step_size")
        return FloatingPointError(f"training diverged {when} (seed {self.seed}); lower {cure}")

    def _refuse_ruin(self) -> None:
        """A run is ruined if it blew up and never recovered, or has lost much of what it learned."""
        if self.model.basis is not None or (self.patience and self.best_epoch > self.patience):
            return  # it keeps a fit, or the best weights of a long run, whatever came after
        least, last = min(self.start, *self.losses), self.losses[-1]
        size = max(abs(least), self.x[0].numel())
        start = min(self.start, least + 3 * size)  # a flow's first batch may itself be a spike
        scale = max(abs(start), size)
        spikes = [epoch for epoch, loss in enumerate(self.losses) if loss > start + 2 * scale]
        blew_up = bool(spikes) and not self._recovered(spikes[-1], scale)
        learned = start - least > 0.25 * scale  # or else the losses may be mere noise
        if last - least > (0.02 if blew_up else 0.5 if learned else 1) * scale:
            raise self._diverged(f"from a loss of {least:.4g} to {last:.4g}")

    def _recovered(self, spike: int, scale: float) -> bool:
        """Whether a loss after that epoch is as low as before, within the noise of either."""
        before, after = self.losses[:spike], self.losses[spike + 1 :]
        steps = [abs(second - first) for first, second in pairwise(before)]
        noise = 3 * median(steps) if len(steps) >= 20 else 0
        level = min([self.start + 0.25 * scale, *before])  # one batch is a rough measure
        return min(after, default=math.inf) <= level + 0.02 * scale + noise

    def state(self) -> State:
        """All that `restore` needs; nothing before the first step."""
        if not self.step:
            return {}
        state = {name: getattr(self, name) for name in self.FIELDS} | self.moments
        return state | {"weights": self._weights(), "stream": self.generator.get_state()}

    def restore(self, state: State) -> None:
        """Go on from `state`, or start if that is empty."""
        if state:
            for name in self.FIELDS:
                setattr(self, name, state[name])
            self._set_weights(state["weights"])
            self.generator.set_state(state["stream"])
            self.moments = {k: v for k, v in state.items() if k.startswith("optimiser/")}
        elif self.model.basis is not None:
            self._keep_if_best(self._held_out_loss())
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
        if not self._weights().isfinite().all():
            raise self._diverged("in its last step")
        self.model.eval().set_centroids(self.samples)
        self.best_weights, self.finished = torch.empty(0), True

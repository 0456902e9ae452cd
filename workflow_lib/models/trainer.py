"""The one training loop, for one model or for a stack of like models."""

from collections.abc import Callable, Sequence
from itertools import groupby, islice

import numpy as np
import torch
from torch import Tensor

from workflow_lib.checkpoints import Checkpoint, prefixed, under
from workflow_lib.models.optimiser import Optimiser
from workflow_lib.models.products import fast_products
from workflow_lib.models.replay import Replayed, send
from workflow_lib.models.runs import Run
from workflow_lib.models.settings import TrainingSettings
from workflow_lib.models.stepping import stacked_step
from workflow_lib.models.vae import VAE, as_samples
from workflow_lib.runtime import progress


def train(
    model: VAE,
    x: Tensor | np.ndarray,
    settings: TrainingSettings,
    seed: int,
    checkpoint: Checkpoint | None = None,
) -> list[float]:
    """Fit `model` in place to samples `x` (n, ...), on their device; return each epoch's loss."""
    return train_stack([model], [x], settings, [seed], checkpoint=checkpoint)[0]


def train_stack(
    models: Sequence[VAE],
    xs: Sequence[Tensor | np.ndarray],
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
    converted = {id(x): as_samples(x) for x in xs}  # seeds often share their samples
    samples = [converted[id(x)] for x in xs]
    _check(models, samples, seeds)
    device = device or samples[0].device
    for model, x in zip(models, samples, strict=True):
        model.to(device, x.dtype).centre(x, at_mean=settings.optimiser == "soap")
    runs = [Run(*run, settings) for run in zip(models, samples, seeds, strict=True)]
    task = repr((models[0].settings, settings, list(seeds), [tuple(x.shape) for x in samples]))
    saved = checkpoint.load(task) if checkpoint else {}
    for index, run in enumerate(runs):
        run.restore(under(index, saved))

    def pause(remember: Callable[[], None]) -> None:
        if checkpoint and checkpoint.due():
            remember()
            states = (prefixed(index, run.state()) for index, run in enumerate(runs))
            checkpoint.save(task, {k: v for state in states for k, v in state.items()})

    size = settings.stack or (len(runs) if device.type == "cuda" else 1)
    rows = min(settings.batch_size, max(map(len, samples)))
    products = fast_products(models[0], rows)
    with torch.backends.cudnn.flags(enabled=True, benchmark=settings.cuda_graph), products:
        for _, alike in groupby(runs, lambda run: run.model.rescaled):
            while stack := list(islice(alike, size)):
                while unfinished := [run for run in stack if not run.finished]:
                    optimiser = Optimiser([run.model for run in unfinished], settings)
                    try:
                        _train_until_one_ends(unfinished, optimiser, device, pause)
                    finally:
                        optimiser.release()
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
            raise ValueError(
                f"a Bernoulli likelihood needs samples in [0, 1], not from {low:g} to {high:g}; "
                "scale them, or choose the likelihood `fitted`"
            )


@torch.enable_grad()
def _train_until_one_ends(
    runs: list[Run],
    optimiser: Optimiser,
    device: torch.device,
    pause: Callable[[Callable[[], None]], None],
) -> None:
    """Losses are read only when an epoch ends, so a GPU works while the next batch is drawn."""
    settings, distinct = optimiser.settings, {id(run.x): run.x for run in runs}
    x = runs[0].x if len(distinct) == 1 else torch.cat(list(distinct.values()))
    sizes = [len(part) for part in distinct.values()]
    offsets = {key: sum(sizes[:index]) for index, key in enumerate(distinct)}
    graphed = settings.cuda_graph and device.type == "cuda"
    for place, run in enumerate(runs):
        optimiser.restore(place, run.moments)

    def remember() -> None:
        for place, run in enumerate(runs):
            run.moments = {} if run.finished else optimiser.state(place)

    step = stacked_step([run.model.train().requires_grad_() for run in runs], optimiser)
    step = Replayed(step) if graphed else step
    totals = [run.steps for run in runs]
    pending: list[tuple[Tensor, list[int]]] = []
    for number in progress(range(runs[0].step + 1, min(totals) + 1), "training steps"):
        rows, noises = zip(*(run.batch() for run in runs), strict=True)
        counts = [len(part) for part in rows]
        width = min(max(sizes), settings.batch_size) if graphed else max(counts)
        # Padding repeats a model's own samples, so it is as finite as they are.
        index = [_cycled(p, width) + offsets[id(run.x)] for run, p in zip(runs, rows, strict=True)]
        noise = torch.stack([_cycled(part, width) for part in noises]).to(x.dtype)
        present = (torch.arange(width) < torch.tensor(counts)[:, None]).to(x.dtype)
        batch = x.index_select(0, send(torch.cat(index), x.device)).unflatten(0, present.shape)
        inputs = (optimiser.rates(number, totals), batch, noise, present)
        pending.append((step(*(send(part, device) for part in inputs)), counts))
        optimiser.adapt(number)
        if all(len(run.waiting) for run in runs):
            continue
        read = torch.stack([losses for losses, _ in pending]).tolist()
        for losses, (_, counts) in zip(read, pending, strict=True):
            for run, loss, count in zip(runs, losses, counts, strict=True):
                run.record(loss, count)
        pending.clear()
        pause(remember)
        if any(run.finished for run in runs):
            break
    remember()


def _cycled(rows: Tensor, length: int) -> Tensor:
    return rows if len(rows) == length else rows[torch.arange(length) % len(rows)]

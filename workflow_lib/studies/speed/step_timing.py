"""The time of a training step and of the RHVAE's sampler, beside pythae's if that is at hand."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Literal

import torch
from torch import Tensor

from workflow_lib.evaluation.neighbours import nearest
from workflow_lib.evaluation.rows import Rows
from workflow_lib.evaluation.settings import OURS
from workflow_lib.evaluation.timing import clock, median_seconds
from workflow_lib.models.generation import sample_latents
from workflow_lib.models.optimiser import Optimiser
from workflow_lib.models.products import fast_products
from workflow_lib.models.replay import Replayed
from workflow_lib.models.settings import ADAM, ModelSettings
from workflow_lib.models.stepping import stacked_step
from workflow_lib.models.vae import VAE

if TYPE_CHECKING:
    from workflow_lib.studies.speed.pythae_peer import Counterpart


def find_peer(rows: Rows) -> "type[Counterpart] | None":
    """pythae's side of the comparison; if that is not installed, a `not run` row is added."""
    if find_spec("pythae") is None:
        rows.fail("pythae", "not installed (`make peers`)")
        return None
    from workflow_lib.studies.speed.pythae_peer import Counterpart

    return Counterpart


def rhvae(
    x: Tensor, d: int, hidden: int, objective: Literal["exact", "published"], seed: int
) -> VAE:
    parts = ModelSettings(
        latent_dim=d,
        hidden=(hidden,),
        activation="relu",
        likelihood="bernoulli",
        posterior="riemannian",
        objective=objective,
    )
    return VAE(parts, x.shape[1:], seed)


def our_step(models: Sequence[VAE], x: Tensor) -> Callable[[], object]:
    """One Adam step of all `models` on the batch `x`, as the trainer takes it."""
    optimiser = Optimiser([model.to(x.device) for model in models], ADAM)
    step = stacked_step(models, optimiser)
    noise = torch.stack([model.noise(len(x), torch.default_generator) for model in models]).to(x)
    rates = optimiser.rates(1000, [1000] * len(models)).to(x)
    batch = (
        x.expand(len(models), *x.shape),
        noise,
        torch.ones_like(x[None].flatten(2)[..., 0]).expand(len(models), -1),
    )
    if x.is_cuda:
        return partial(Replayed(step), rates, *batch)

    def on_cpu() -> None:
        with fast_products(models[0], len(x)):
            step(rates, *batch)

    return on_cpu


def add_times(
    rows: Rows,
    calls: Mapping[str, Callable[[], object]],
    count: int,
    device: torch.device | None = None,
    models: int = 1,
    **factors: object,
) -> None:
    """Add each call's median time. Ours serves so many `models`; a GPU first captures its graph."""
    warm_up = Replayed.WARM_UP + 2 if device and device.type == "cuda" else 1
    for method, seconds in median_seconds(calls, count, device, warm_up).items():
        rows.add(method, {"ms": 1000 * seconds / (models if method == OURS else 1)}, **factors)


def _disagreement(model: VAE, peer: "Counterpart", x: Tensor, seed: int) -> dict[str, float]:
    """Relative differences of the two losses and gradients, with equal weights and noise."""
    torch.manual_seed(seed)
    ours, theirs = model.loss(x, torch.Generator().manual_seed(seed)), peer.losses(x).loss
    mine, other = (
        torch.cat([g.flatten() for g in torch.autograd.grad(loss, list(owner.parameters()))])
        for loss, owner in ((ours, model), (theirs, peer.weights))
    )
    return {
        "loss difference": (ours / theirs - 1).abs().item(),
        "gradient difference": ((mine - other).norm() / other.norm()).item(),
    }


def time_steps(
    rows: Rows,
    x: Tensor,
    d: int,
    hidden: int,
    steps: int,
    seed: int,
    peer: "type[Counterpart] | None",
) -> None:
    """Add each implementation's time for a step on the batch `x`, from freshly drawn weights."""
    factors = {"task": "training", "d": d, "size": len(x)}
    published, exact = rhvae(x, d, hidden, "published", seed), rhvae(x, d, hidden, "exact", seed)
    calls = {"published": our_step([published], x), "exact": our_step([exact], x)}
    if peer is not None:
        counterpart = peer("RHVAE", published, fused=True)
        rows.add("published", _disagreement(published, counterpart, x, seed), **factors)
        calls["pythae"] = partial(counterpart.step, x)
    add_times(rows, calls, steps, None, 1, **factors)


def time_sampling(
    rows: Rows, model: VAE, n: int, seed: int, peer: "type[Counterpart] | None"
) -> None:
    """Add each sampler's time for `n` draws at its default settings, and how far they moved."""
    samplers: dict[str, Callable[[int], Tensor]] = {
        "latentbench": lambda count: sample_latents(model, count, "metric", seed)
    }
    if peer is not None:
        samplers["pythae"] = peer("RHVAE", model).sampler()
    centroids = model.metric().centroids
    for method, sampler in samplers.items():
        start = clock()
        points = sampler(n)
        seconds = clock() - start
        measures = {
            "ms": 1000 * seconds,
            "distance to a centroid": nearest(points.detach(), centroids)[0].mean().item(),
            "equal to a centroid": (points[:, None] == centroids).all(2).any(1).sum().item() / n,
        }
        rows.add(method, measures, task="sampling", d=centroids.shape[1], size=n)

"""CPU time of the RHVAE's training step and sampler, beside pythae's if that is at hand."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Literal

import torch
from torch import Tensor

from workflow_lib.evaluation.neighbours import nearest
from workflow_lib.evaluation.rows import Rows
from workflow_lib.evaluation.timing import median_seconds
from workflow_lib.models.generation import sample_latents
from workflow_lib.models.optimiser import Optimiser
from workflow_lib.models.replay import Replayed
from workflow_lib.models.settings import ModelSettings, TrainingSettings
from workflow_lib.models.stepping import stacked_step
from workflow_lib.models.vae import VAE

if TYPE_CHECKING:
    from workflow_lib.studies.speed.pythae_peer import Peer

ADAM = TrainingSettings(optimiser="adam")


def find_peer(rows: Rows) -> "type[Peer] | None":
    """pythae's side of the comparison; if that is not installed, a `not run` row is added."""
    if find_spec("pythae") is None:
        rows.fail("pythae", "not installed (`make peers`)")
        return None
    from workflow_lib.studies.speed.pythae_peer import Peer

    return Peer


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
    return partial(Replayed(step) if x.is_cuda else step, rates, *batch)


def peer_step(peer: "Peer", x: Tensor) -> Callable[[], object]:
    optimiser = torch.optim.Adam(peer.weights.parameters(), fused=True)

    def step() -> None:
        optimiser.zero_grad()
        peer.loss(x).backward()
        optimiser.step()

    return step


def _disagreement(model: VAE, peer: "Peer", x: Tensor, seed: int) -> dict[str, float]:
    """Relative differences of the two losses and gradients, with equal weights and noise."""
    torch.manual_seed(seed)
    ours, theirs = model.loss(x, torch.Generator().manual_seed(seed)), peer.loss(x)
    mine, other = (
        torch.cat([g.flatten() for g in torch.autograd.grad(loss, list(owner.parameters()))])
        for loss, owner in ((ours, model), (theirs, peer.weights))
    )
    return {
        "loss difference": (ours / theirs - 1).abs().item(),
        "gradient difference": ((mine - other).norm() / other.norm()).item(),
    }


def time_steps(
    rows: Rows, x: Tensor, d: int, hidden: int, steps: int, seed: int, peer: "type[Peer] | None"
) -> None:
    """Add each implementation's time for a step on the batch `x`, from freshly drawn weights."""
    factors = {"task": "training", "d": d, "size": len(x)}
    published, exact = rhvae(x, d, hidden, "published", seed), rhvae(x, d, hidden, "exact", seed)
    calls = {"published": our_step([published], x), "exact": our_step([exact], x)}
    if peer is not None:
        counterpart = peer(published)
        rows.add("published", _disagreement(published, counterpart, x, seed), **factors)
        calls["pythae"] = peer_step(counterpart, x)
    for method, seconds in median_seconds(calls, steps).items():
        rows.add(method, {"ms": 1000 * seconds}, **factors)


def time_sampling(rows: Rows, model: VAE, n: int, seed: int, peer: "type[Peer] | None") -> None:
    """Add each sampler's time for `n` draws at its default settings, and how far they moved."""
    samplers: dict[str, Callable[[int], Tensor]] = {
        "latentbench": lambda count: sample_latents(model, count, "metric", seed)
    }
    if peer is not None:
        samplers["pythae"] = peer(model).sampler()
    centroids = model.metric().centroids
    for method, sampler in samplers.items():
        start = time.process_time()
        points = sampler(n)
        seconds = time.process_time() - start
        measures = {
            "ms": 1000 * seconds,
            "distance to a centroid": nearest(points.detach(), centroids)[0].mean().item(),
            "equal to a centroid": (points[:, None] == centroids).all(2).any(1).sum().item() / n,
        }
        rows.add(method, measures, task="sampling", d=centroids.shape[1], size=n)

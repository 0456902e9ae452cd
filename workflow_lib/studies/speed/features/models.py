"""Training, likelihoods and sampling, beside pythae on copies of the same networks."""

import math
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from workflow_lib.data.splits import Splits
from workflow_lib.evaluation.evidence import evidence
from workflow_lib.evaluation.evidence_settings import EvidenceSettings
from workflow_lib.models.catalogue import compose
from workflow_lib.models.densities import standard_log_density
from workflow_lib.models.generation import sample_latents
from workflow_lib.models.priors import EnergyPrior
from workflow_lib.models.settings import TrainingSettings
from workflow_lib.models.trainer import train
from workflow_lib.models.vae import VAE
from workflow_lib.studies.speed.cases import Build, Case, Clocked, Inputs, Peer
from workflow_lib.studies.speed.training_race import negative_likelihood, our_lap, peer_lap

SHARED = {"latent_dim": 10, "likelihood": "bernoulli"}
RACED = {"latent_dim": 16, "hidden": (512, 256), "activation": "relu", "likelihood": "bernoulli"}
RACE_IMAGES, RACE_DRAWS = 2000, 50
EPOCH = TrainingSettings(optimiser="adam", epochs=1)
PEER_IMAGES, PEER_SCORED, PEER_DRAWS, TEST_IMAGES = 6000, 20, 500, 500  # at most
PYTHAE = "pythae.samplers"  # which imports its models too
DRAWS, CENTROIDS = 5000, 200
Trainer = tuple[VAE, Callable[[Tensor], None]]  # the networks that are trained, and a step


def _pythae(name: str, model: VAE) -> Trainer:
    from workflow_lib.studies.speed.pythae_peer import Counterpart

    peer = Counterpart(name, model)
    return peer.weights, peer.step


def _plain_energy_prior(model: VAE) -> Trainer:
    """The metric paper's Eq. 6 in plain PyTorch. pythae has no such model."""
    for network in model.modules():
        if isinstance(network, nn.Sequential):
            for index in range(1, len(network), 2):
                network[index] = nn.Tanh()
    optimiser, energy = torch.optim.Adam(model.parameters()), model.get_submodule("prior.energy")

    def step(x: Tensor) -> None:
        mean, log_variance = model.encode(x)
        z = mean + (log_variance / 2).exp() * torch.randn_like(mean)
        misfit = functional.binary_cross_entropy_with_logits(
            model.decoder(z), x.flatten(1), reduction="sum"
        )
        divergence = (mean**2 + log_variance.exp() - log_variance - 1).sum() / 2
        f = energy(torch.cat([z, torch.randn(EnergyPrior.DRAWS_PER_CODE * len(z), z.shape[1])]))
        optimiser.zero_grad()
        ((misfit + divergence - f[: len(z)].sum()) / len(z) + f.logsumexp(0)).backward()
        optimiser.step()

    return model, step


def training(name: str, inputs: Inputs, **changes: Any) -> Case:
    """One epoch of Adam from the same first weights."""
    splits = inputs.images(inputs.size, TEST_IMAGES)
    x, test = torch.from_numpy(splits.train.x).round_(), torch.from_numpy(splits.test.x).round_()
    fresh = partial(VAE, compose(name, SHARED, **changes), x.shape[1:], inputs.seed)

    def ours() -> VAE:
        train(model := fresh(), x, EPOCH, inputs.seed)
        return model

    def theirs(trainer: Callable[[VAE], Trainer]) -> VAE:
        torch.manual_seed(inputs.seed)
        model, step = trainer(fresh())
        for rows in torch.randperm(len(x))[:PEER_IMAGES].split(EPOCH.batch_size):
            step(x[rows])
        return model

    @torch.no_grad()
    def error(model: VAE) -> float:
        return (model.decode(model.codes(test)) - test).square().mean().sqrt().item()

    share = min(1, PEER_IMAGES / len(x))
    if name == "energy prior":
        return Case(
            ours, {"plain PyTorch": Peer(lambda: theirs(_plain_energy_prior), share)}, error
        )
    pythae = Peer(lambda: theirs(partial(_pythae, name)), share, PYTHAE)
    return Case(ours, {"pythae": pythae}, error)


def to_likelihood(name: str, inputs: Inputs) -> Case:
    """The time to the likelihood that pythae reaches in `inputs.size` seconds, on binary images."""
    splits, generator = Splits.load(inputs.folder), torch.manual_seed(inputs.seed)
    x, test = (
        torch.bernoulli(grey[torch.randperm(len(grey))], generator=generator)
        for grey in map(torch.from_numpy, (splits.train.x, splits.test.x))
    )
    flow = {"step_size": 1e-3, "tempering": 0.3, "detach_forces": True}  # as in pythae
    fresh = partial(VAE, compose(name, RACED, flow=flow), x.shape[1:], inputs.seed)
    if find_spec("pythae") is None:  # then there is no level to reach, and no time
        return Case(lambda: Clocked(math.nan, math.nan), {"pythae": Peer(print, 1, PYTHAE)}, float)
    theirs = peer_lap(name, fresh, x, inputs.size)
    ours = our_lap(fresh, x, inputs.seed, theirs)
    return Case(
        lambda: Clocked(ours.seconds, ours.model, math.nan),
        {"pythae": Peer(lambda: Clocked(theirs.seconds, theirs.model), needs=PYTHAE)},
        lambda model: negative_likelihood(model, test[:RACE_IMAGES], RACE_DRAWS),
    )


def _grid(codes: Tensor, margin: float, side: int) -> tuple[Tensor, float]:
    """Nodes (side², 2) around two-dimensional `codes`, and the area that each stands for."""
    low, high = codes.amin(0) - margin, codes.amax(0) + margin
    axes = low + (high - low) * torch.linspace(0, 1, side)[:, None]
    return torch.cartesian_prod(*axes.T), ((high - low) / (side - 1)).prod().item()


def likelihood(inputs: Inputs) -> Case:
    """A plain VAE with d = 2 scores each image on 5,000 draws."""
    splits = inputs.images(PEER_IMAGES, inputs.size)
    seen, x = torch.from_numpy(splits.train.x), torch.from_numpy(splits.test.x)
    train(model := VAE(compose("VAE", SHARED, latent_dim=2), x.shape[1:]), seen, EPOCH, inputs.seed)
    codes, few = model.codes(seen), x[:PEER_SCORED]

    def ours() -> tuple[float, Tensor]:
        return -evidence(model, codes, x, EvidenceSettings(draws=DRAWS), inputs.seed)["NLL"], x

    @torch.no_grad()
    def theirs() -> tuple[float, Tensor]:
        from workflow_lib.studies.speed.pythae_peer import Counterpart

        return Counterpart("VAE", model).model.get_nll(few, DRAWS, 500), few

    @torch.no_grad()
    def error(result: tuple[float, Tensor]) -> float:
        (estimate, scored), (nodes, area), joint = result, _grid(codes, 3, 150), []
        for z in nodes.split(2048):
            logits = model.decoder(z)
            rest = standard_log_density(z) - functional.softplus(logits).sum(1)
            joint.append(scored.flatten(1) @ logits.T + rest)
        return abs(estimate - torch.cat(joint, 1).logsumexp(1).mean().item() - math.log(area))

    return Case(ours, {"pythae": Peer(theirs, len(few) / len(x), PYTHAE)}, error)


def sampling(inputs: Inputs) -> Case:
    """Each sampler at its defaults, under the metric of an RHVAE with d = 2."""
    x = torch.from_numpy(inputs.images(CENTROIDS).train.x)
    model = VAE(compose("RHVAE", SHARED, latent_dim=2), x.shape[1:], inputs.seed)
    train(model, x, TrainingSettings(optimiser="adam", epochs=10, batch_size=50), inputs.seed)
    metric = model.metric()

    def theirs() -> Tensor:
        from workflow_lib.studies.speed import pythae_peer

        return (
            pythae_peer.Counterpart("RHVAE", model).sampler()(min(inputs.size, PEER_DRAWS)).detach()
        )

    def error(points: Tensor) -> float:
        """The Kolmogorov–Smirnov distance between the laws of the density at a draw."""
        radius = 3 * metric.temperature
        nodes, _ = _grid(metric.centroids, radius, 200)
        nodes = nodes[torch.cdist(nodes, metric.centroids).amin(1) < radius]
        heights = (-metric.log_magnification(nodes)).sort().values
        drawn = (-metric.log_magnification(points)).sort().values
        shares = torch.searchsorted(drawn, heights) / len(points)
        return (shares - heights.softmax(0).cumsum(0)).abs().max().item()

    return Case(
        lambda: sample_latents(model, inputs.size, "metric", inputs.seed),
        {"pythae": Peer(theirs, min(1, PEER_DRAWS / inputs.size), PYTHAE)},
        error,
    )


CASES: dict[str, Build] = {
    name: partial(to_likelihood, name) for name in ("VAE", "VampPrior", "IAF", "HVAE", "RHVAE")
}
CASES |= {name: partial(training, name) for name in ("energy prior", "adversarial AE")}
CASES |= {
    "convolutional VAE": partial(
        training, "VAE", network="convolutional", hidden=(8, 16, 32), activation="relu"
    ),
    "likelihood": likelihood,
    "sampling": sampling,
}

"""pythae's counterparts of the named models, on copies of our networks. This needs pythae."""

import copy
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from pythae import models
from pythae.models.base.base_utils import ModelOutput
from pythae.models.nn import BaseDiscriminator
from torch import Tensor, nn

from workflow_lib.models.networks import mlp
from workflow_lib.models.reconstructions import CriticFeatures, StructuralDissimilarity
from workflow_lib.models.settings import ModelSettings
from workflow_lib.models.vae import VAE
from workflow_lib.studies.speed.pythae_peer import Network, Peer

BCE = {"reconstruction_loss": "bce"}  # pythae's deterministic models have only the squared error


def counterparts(parts: ModelSettings) -> dict[str, tuple[Any, Any, dict[str, Any]]]:
    """By our name: pythae's model, its config, and the options that give it our sizes."""
    kernel, made = {"scales": [1.0]}, {"n_hidden_in_made": 1, "hidden_size": parts.auxiliary}
    return {
        "AE": (models.AE, models.AEConfig, {}),
        "VAE": (models.VAE, models.VAEConfig, BCE),
        "VampPrior": (
            models.VAMP,
            models.VAMPConfig,
            BCE | {"number_components": parts.pseudo_inputs},
        ),
        "VQ-VAE": (models.VQVAE, models.VQVAEConfig, {"num_embeddings": parts.codebook}),
        "RAE-L2": (models.RAE_L2, models.RAE_L2_Config, {}),
        "RAE-GP": (models.RAE_GP, models.RAE_GP_Config, {}),
        "S-VAE": (models.SVAE, models.SVAEConfig, BCE),
        "beta-VAE": (models.BetaVAE, models.BetaVAEConfig, BCE),
        "disentangled beta-VAE": (
            models.DisentangledBetaVAE,
            models.DisentangledBetaVAEConfig,
            BCE,
        ),
        "beta-TC-VAE": (models.BetaTCVAE, models.BetaTCVAEConfig, BCE | {"use_mss": False}),
        "FactorVAE": (models.FactorVAE, models.FactorVAEConfig, BCE),
        "WAE": (models.WAE_MMD, models.WAE_MMD_Config, kernel),
        "InfoVAE": (models.INFOVAE_MMD, models.INFOVAE_MMD_Config, BCE | kernel),
        "adversarial AE": (models.Adversarial_AE, models.Adversarial_AE_Config, BCE),
        "MS-SSIM VAE": (
            models.MSSSIM_VAE,
            models.MSSSIM_VAEConfig,
            {"window_size": StructuralDissimilarity.WINDOW},
        ),
        "VAE-GAN": (models.VAEGAN, models.VAEGANConfig, {"reconstruction_layer": 1}),
        "IWAE": (
            models.IWAE,
            models.IWAEConfig,
            BCE | {"number_samples": parts.importance_samples},
        ),
        "linear flow": (
            models.VAE_LinNF,
            models.VAE_LinNF_Config,
            BCE | {"flows": ["Planar"] * parts.transforms},
        ),
        "IAF": (
            models.VAE_IAF,
            models.VAE_IAF_Config,
            BCE | made | {"n_made_blocks": parts.transforms},
        ),
        "HVAE": (models.HVAE, models.HVAEConfig, BCE | {"n_lf": parts.flow.steps}),
        "RHVAE": (None, None, {}),
    }


class _Critic(BaseDiscriminator):
    """A critic in pythae's form, whose first level is the `body`."""

    depth = 2

    def __init__(self, body: nn.Module, head: nn.Module) -> None:
        super().__init__()
        self.body, self.head = body, head

    def forward(self, x: Tensor, output_layer_levels: list[int] | None = None) -> ModelOutput:
        features = self.body(x.flatten(1))
        if output_layer_levels:
            return ModelOutput(embedding_layer_1=features)
        return ModelOutput(embedding=self.head(features).sigmoid())


def counterpart(name: str, own: VAE) -> Any:
    """pythae's model, which computes with the networks of `own` and also holds them."""
    parts = own.settings
    kind, config, options = counterparts(parts)[name]

    def encode(x: Tensor) -> dict[str, Tensor]:
        mean, log_variance = own.encode(x)
        if name == "VQ-VAE":  # pairs of coordinates, as an image of two channels
            mean = mean.view(len(x), 2, 1, -1)
        spread = {"log_concentration": log_variance[:, :1]} if name == "S-VAE" else {}
        return {"embedding": mean, "log_covariance": log_variance} | spread

    def decode(z: Tensor) -> dict[str, Tensor]:
        output = own.decoder(z.flatten(1)).view(len(z), 1, *own.shape)
        return {"reconstruction": output if name == "HVAE" else output.sigmoid()}

    networks: list[nn.Module] = [Network(encode), Network(decode)]
    networks[0].weights, networks[1].weights = own.encoder, own.decoder
    widths = (parts.latent_dim, parts.auxiliary, parts.auxiliary)
    if isinstance(own.reconstruction, CriticFeatures):
        networks.append(_Critic(own.reconstruction.body, own.reconstruction.head))
    elif name == "adversarial AE":
        networks.append(_Critic(nn.Identity(), mlp((*widths, 1), "relu")))
    with warnings.catch_warnings(action="ignore"):  # its HVAE reminds us that it takes logits
        model = kind(
            config(input_dim=(1, *own.shape), latent_dim=parts.latent_dim, **options), *networks
        )
    if name == "FactorVAE":
        model.discriminator = mlp((*widths, 2), "relu")
    return model.train()


def peer_trainer(name: str, model: VAE, fused: bool | None) -> tuple[VAE, Callable[[Tensor], None]]:
    """A copy of `model`, and pythae's step on a batch, which trains the copy's networks.

    As in pythae's trainers, each optimiser has a backward pass. Those leave `fused` at None.
    """
    players: dict[str, list[nn.Module]]
    if name == "RHVAE":
        peer = Peer(model)
        own, theirs, players = peer.weights, peer.model.train(), {"loss": [peer.weights]}
    else:
        theirs = counterpart(name, own := copy.deepcopy(model))
        players = {"loss": [theirs]}
    if name in ("FactorVAE", "adversarial AE"):
        players = {"autoencoder_loss": [theirs.encoder, theirs.decoder]}
    elif name in ("RAE-L2", "VAE-GAN"):
        players = {"encoder_loss": [theirs.encoder], "decoder_loss": [theirs.decoder]}
    if hasattr(theirs, "discriminator"):
        players["discriminator_loss"] = [theirs.discriminator]
    optimisers = {
        loss: torch.optim.Adam(nn.ModuleList(modules).parameters(), fused=fused)
        for loss, modules in players.items()
    }

    def step(x: Tensor) -> None:
        output = theirs({"data": x.detach()[:, None]}, epoch=1, dataset_size=60_000)
        for loss, optimiser in optimisers.items():
            optimiser.zero_grad()
            output[loss].backward(retain_graph=len(optimisers) > 1)
        for optimiser in optimisers.values():
            optimiser.step()

    return own, step


def peer_step(name: str, model: VAE, x: Tensor, fused: bool | None) -> Callable[[], None] | None:
    """pythae's step on the batch `x`; None if it has no such model."""
    if name not in counterparts(model.settings):
        return None
    return partial(peer_trainer(name, model, fused)[1], x)

"""pythae's counterparts of the named models, on copies of our networks. This needs pythae."""

import copy
import warnings
from collections.abc import Callable
from typing import Any

import torch
from pythae import models
from pythae.models.base.base_utils import ModelOutput
from pythae.models.nn import BaseDecoder, BaseDiscriminator, BaseEncoder, BaseMetric
from pythae.samplers import RHVAESampler
from torch import Tensor, nn

from workflow_lib.models.flows import RiemannianFlow
from workflow_lib.models.networks import mlp
from workflow_lib.models.posteriors import Posterior
from workflow_lib.models.priors import VampPrior
from workflow_lib.models.reconstructions import CriticFeatures, StructuralDissimilarity
from workflow_lib.models.settings import ModelSettings
from workflow_lib.models.vae import VAE

BCE = {"reconstruction_loss": "bce"}  # pythae's deterministic models have only the squared error


def counterparts(parts: ModelSettings) -> dict[str, tuple[Any, Any, dict[str, Any]]]:
    """By our name: pythae's model, its config, and the options that give it our sizes."""
    kernel, made = {"scales": [1.0]}, {"n_hidden_in_made": 1, "hidden_size": parts.auxiliary}
    riemannian = {
        "n_lf": parts.flow.steps,
        "eps_lf": parts.flow.step_size,
        "beta_zero": parts.flow.tempering,
        "temperature": parts.metric.temperature,
        "regularization": parts.metric.regularization,
    }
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
        "RHVAE": (models.RHVAE, models.RHVAEConfig, BCE | riemannian),
    }


class _Network(BaseEncoder, BaseDecoder, BaseMetric):
    """A function in the form of any of pythae's three networks, with the `weights` that it uses."""

    def __init__(self, outputs: Callable[[Tensor], dict[str, Tensor]], weights: nn.Module) -> None:
        nn.Module.__init__(self)
        self.outputs, self.weights = outputs, weights

    def forward(self, z: Tensor) -> ModelOutput:
        return ModelOutput(**self.outputs(z))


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


def _theirs(name: str, own: VAE) -> Any:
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

    networks: list[nn.Module] = [_Network(encode, own.encoder), _Network(decode, own.decoder)]
    widths = (parts.latent_dim, parts.auxiliary, parts.auxiliary)
    if isinstance(flow := own.flow, RiemannianFlow):
        networks.append(_Network(lambda x: {"L": flow.factors(x.flatten(1))}, flow))
    elif isinstance(own.reconstruction, CriticFeatures):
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


class _TheirFlow(Posterior):
    """pythae's autoregressive flow as one of our posteriors."""

    def __init__(self, settings: ModelSettings, flow: Any) -> None:
        super().__init__(settings)
        self.flow = flow

    def transform(self, z: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        moved = self.flow.inverse(z)
        return moved.out, moved.log_abs_det_jac


class _SoftplusSpread(nn.Module):
    """pythae's HVAE reads an encoder's second output as the softplus of a standard deviation."""

    def forward(self, output: Tensor) -> Tensor:
        mean, raw = output.chunk(2, -1)
        return torch.cat([mean, 2 * nn.functional.softplus(raw).log()], -1)


class Counterpart:
    """pythae's `model` of the given name. It computes with `weights`, a copy of ours.

    As in pythae's trainers, each optimiser has a backward pass. Those leave `fused` at None.
    """

    def __init__(self, name: str, ours: VAE, fused: bool | None = None, rate: float = 1e-3) -> None:
        self.name, self.weights = name, copy.deepcopy(ours)
        self.model = theirs = _theirs(name, self.weights).to(next(ours.parameters()).device)
        players = {"loss": [theirs]}
        if name in ("FactorVAE", "adversarial AE"):
            players = {"autoencoder_loss": [theirs.encoder, theirs.decoder]}
        elif name in ("RAE-L2", "VAE-GAN"):
            players = {"encoder_loss": [theirs.encoder], "decoder_loss": [theirs.decoder]}
        if hasattr(theirs, "discriminator"):
            players["discriminator_loss"] = [theirs.discriminator]
        self.optimisers = {
            loss: torch.optim.Adam(nn.ModuleList(modules).parameters(), rate, fused=fused)
            for loss, modules in players.items()
        }

    @staticmethod
    def exists(name: str) -> bool:
        return name in counterparts(ModelSettings())

    def losses(self, x: Tensor) -> ModelOutput:
        """Of a batch, with noise from torch's global generator."""
        return self.model({"data": x.detach()[:, None]}, epoch=1, dataset_size=60_000)

    def step(self, x: Tensor) -> None:
        output = self.losses(x)
        for loss, optimiser in self.optimisers.items():
            optimiser.zero_grad()
            output[loss].backward(retain_graph=len(self.optimisers) > 1)
        for optimiser in self.optimisers.values():
            optimiser.step()

    @torch.no_grad()
    def density_model(self) -> VAE:
        """What pythae has learned so far, as a model that our importance sampler can score."""
        model = copy.deepcopy(self.weights)
        if isinstance(model.prior, VampPrior):
            model.prior.pseudo_inputs.copy_(self.model.pseudo_inputs(self.model.idle_input))
        elif self.name == "IAF":
            model.posterior = _TheirFlow(model.settings, copy.deepcopy(self.model.iaf_flow))
        elif self.name == "HVAE":
            model.encoder.append(_SoftplusSpread())
        return model

    def sampler(self) -> Callable[[int], Tensor]:
        """An RHVAE's default sampler of latent points, under the model's stored metric."""
        metric = self.weights.metric()
        self.model.M, self.model.centroids = [metric.matrices], [metric.centroids]
        self.model.update()
        return RHVAESampler(self.model).hmc_sampling

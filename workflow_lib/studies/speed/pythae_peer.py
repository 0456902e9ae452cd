"""pythae's RHVAE and sampler on copies of our networks. Importing this needs pythae."""

import copy
from collections.abc import Callable

import torch
from pythae.models import RHVAE, RHVAEConfig
from pythae.models.base.base_utils import ModelOutput
from pythae.models.nn import BaseDecoder, BaseEncoder, BaseMetric
from pythae.samplers import RHVAESampler
from torch import Tensor

from workflow_lib.models.flows import RiemannianFlow
from workflow_lib.models.vae import VAE


class Network(BaseEncoder, BaseDecoder, BaseMetric):
    """A function in the form of any of pythae's three networks."""

    def __init__(self, outputs: Callable[[Tensor], dict[str, Tensor]]) -> None:
        torch.nn.Module.__init__(self)
        self.outputs = outputs

    def forward(self, z: Tensor) -> ModelOutput:
        return ModelOutput(**self.outputs(z))


class Peer:
    """pythae's counterpart of a Bernoulli RHVAE. `weights` is the copy that it computes with."""

    def __init__(self, model: VAE) -> None:
        self.weights = own = copy.deepcopy(model)
        if not isinstance(flow := own.flow, RiemannianFlow):
            raise ValueError("the comparison with pythae needs an RHVAE")
        parts = model.settings
        config = RHVAEConfig(
            input_dim=(1, *model.shape),
            latent_dim=parts.latent_dim,
            reconstruction_loss="bce",
            n_lf=parts.flow.steps,
            eps_lf=parts.flow.step_size,
            beta_zero=parts.flow.tempering,
            temperature=parts.metric.temperature,
            regularization=parts.metric.regularization,
        )
        moments = ("embedding", "log_covariance")
        self.model = RHVAE(
            config,
            Network(lambda x: dict(zip(moments, own.encode(x), strict=True))),
            Network(lambda z: {"reconstruction": own.decode(z)}),
            Network(lambda x: {"L": flow.factors(x.flatten(1))}),
        )

    def loss(self, x: Tensor) -> Tensor:
        """The training loss, with noise from torch's global generator."""
        return self.model.train()({"data": x}).loss

    def sampler(self) -> Callable[[int], Tensor]:
        """pythae's default sampler of latent points, under the model's stored metric."""
        metric = self.weights.metric()
        self.model.M, self.model.centroids = [metric.matrices], [metric.centroids]
        self.model.update()
        sampler = RHVAESampler(self.model)
        return sampler.hmc_sampling

"""The one VAE: networks × prior × likelihood."""

import math

import torch
from torch import Tensor, nn

from workflow_lib.models.densities import standard_noise
from workflow_lib.models.likelihoods import LIKELIHOODS
from workflow_lib.models.networks import mlp
from workflow_lib.models.priors import PRIORS
from workflow_lib.models.settings import ModelSettings


class VAE(nn.Module):
    """A VAE for samples of the given `shape`, with weights drawn from `seed`."""

    def __init__(self, settings: ModelSettings, shape: tuple[int, ...], seed: int = 0) -> None:
        super().__init__()
        self.settings, self.shape = settings, tuple(shape)
        features, dim, hidden = math.prod(shape), settings.latent_dim, settings.hidden
        self.likelihood = LIKELIHOODS[settings.likelihood]
        outputs = features * self.likelihood.outputs_per_feature
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.encoder = mlp((features, *hidden, 2 * dim), settings.activation)
            self.decoder = mlp((dim, *reversed(hidden), outputs), settings.activation)
            self.prior = PRIORS[settings.prior](dim)

    def encode(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Mean and log-variance of q(z | x): (n, *shape) -> (n, d) each. The means are the codes."""
        mean, log_variance = self.encoder(x.flatten(1)).chunk(2, -1)
        return mean, log_variance

    def decode(self, z: Tensor) -> Tensor:
        """E[x | z]: (..., d) -> (..., *shape)."""
        return self.likelihood.mean(self.decoder(z)).unflatten(-1, self.shape)

    def loss(self, x: Tensor, generator: torch.Generator) -> Tensor:
        """Minus the mean evidence lower bound of a batch, in nats (metric paper, Eqs. 4 and 6)."""
        mean, log_variance = self.encode(x)
        z = mean + torch.exp(0.5 * log_variance) * standard_noise(mean.shape, mean, generator)
        reconstruction = self.likelihood.log_density(x.flatten(1), self.decoder(z))
        divergence = 0.5 * (mean.square() + log_variance.exp() - log_variance - 1).sum(-1)
        return (divergence - reconstruction - self.prior.training_log_ratio(z, generator)).mean()

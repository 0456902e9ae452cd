"""The one VAE: networks × prior × posterior × likelihood."""

import math

import torch
from torch import Tensor, nn

from workflow_lib.geometry import CentroidMetric
from workflow_lib.models.densities import gaussian_log_density, standard_log_density
from workflow_lib.models.likelihoods import LIKELIHOODS
from workflow_lib.models.networks import decoder_network, encoder_network
from workflow_lib.models.posteriors import FLOWS, Arrival, Batch, RiemannianFlow
from workflow_lib.models.priors import PRIORS
from workflow_lib.models.regularisers import REGULARISERS
from workflow_lib.models.settings import ModelSettings
from workflow_lib.models.terms import Pass

CHUNK_FEATURES = 2**21  # numbers of input in one pass outside training


class VAE(nn.Module):
    """A VAE for samples of the given `shape`, with weights drawn from `seed`."""

    def __init__(self, settings: ModelSettings, shape: tuple[int, ...], seed: int = 0) -> None:
        super().__init__()
        self.settings, self.shape = settings, tuple(shape)
        self.likelihood = LIKELIHOODS[settings.likelihood]
        self.chunk = max(1, CHUNK_FEATURES // math.prod(shape))  # samples in one pass
        flow, outputs = FLOWS[settings.posterior], 2 * settings.latent_dim
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.encoder = encoder_network(settings, self.shape, settings.hidden, outputs)
            self.decoder = decoder_network(
                settings, self.shape, self.likelihood.outputs_per_feature
            )
            self.prior = PRIORS[settings.prior](settings, math.prod(shape))
            self.flow = None if flow is None else flow(settings, self.shape)
            term = REGULARISERS[settings.regulariser]
            self.regulariser = None if term is None else term(settings, self.shape)

    def encode(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Mean and log-variance of q(z | x): (n, *shape) -> (n, d) each. The means are the codes."""
        mean, log_variance = self.encoder(x.flatten(1)).chunk(2, -1)
        return mean, log_variance

    def decode(self, z: Tensor) -> Tensor:
        """E[x | z]: (..., d) -> (..., *shape)."""
        output = self.decoder(z.reshape(-1, z.shape[-1]))
        return self.likelihood.mean(output).reshape(*z.shape[:-1], *self.shape)

    @torch.no_grad()
    def codes(self, x: Tensor) -> Tensor:
        """The codes (n, d) of any number of samples, on the model's device."""
        like = next(self.parameters())
        return torch.cat([self.encode(part.to(like))[0] for part in x.split(self.chunk)])

    def metric(self, dtype: torch.dtype | None = None) -> CentroidMetric:
        """A trained RHVAE's metric."""
        if not isinstance(self.flow, RiemannianFlow):
            raise ValueError(f"a {self.settings.posterior} posterior learns no metric")
        return self.flow.metric(dtype)

    @torch.no_grad()
    def set_centroids(self, x: Tensor) -> None:
        """Give an RHVAE's metric one centroid for each training sample; other models have none."""
        if isinstance(self.flow, RiemannianFlow):
            factors = torch.cat([self.flow.factors(p) for p in x.flatten(1).split(self.chunk)])
            self.flow.centroids, self.flow.matrices = self.codes(x), factors @ factors.mT

    def noise(self, n: int, generator: torch.Generator) -> Tensor:
        """All the normal draws (n, k, d) of a batch: first for z₀, then for the flow or prior."""
        extra = self.prior.DRAWS_PER_CODE if self.flow is None else 1
        dim, device = self.settings.latent_dim, generator.device
        counts = (1, extra, 0 if self.regulariser is None else self.regulariser.DRAWS_PER_CODE)
        parts = [torch.randn((n, k, dim), generator=generator, device=device) for k in counts]
        return torch.cat(parts, 1)

    def forward(self, x: Tensor, noise: Tensor, present: Tensor) -> Tensor:
        """The loss: minus a batch's mean evidence lower bound, in nats.

        `present` (n,) is 1 for a sample and 0 for padding. The function draws nothing and never
        branches on data, so one model, a stack of models and a CUDA graph all run this code.
        """
        x = x.flatten(1)
        mean, log_variance = self.encode(x)
        z = mean + torch.exp(0.5 * log_variance) * noise[:, 0]
        if self.flow is None:  # the divergence has a closed form (metric paper, Eqs. 4 and 6)
            # A prior that replaces N(0, I) must cancel it exactly, not only in expectation.
            squares = (
                z.square() if self.prior.REPLACES_NORMAL else mean.square() + log_variance.exp()
            )
            divergence = 0.5 * (squares - log_variance - 1).sum(-1)
            draws = noise[:, 1 : 1 + self.prior.DRAWS_PER_CODE]
            ratio = self.prior.training_log_ratio(z, self.encode, draws, present)
            output, beta = self.decoder(z), self.settings.beta
            bound = self.likelihood.log_density(x, output) - beta * divergence + beta * ratio
            if self.regulariser is not None:
                seen = Pass(x, mean, log_variance, z, output, divergence - ratio, present)
                cost = self.regulariser(self, seen, noise[:, 1 + self.prior.DRAWS_PER_CODE :])
                bound = bound - self.settings.weight * cost
        else:
            end = self._transport(x, z, noise, Batch(x, mean, present))
            start = standard_log_density(noise[:, 0]) - 0.5 * log_variance.sum(-1)
            bound = self._log_joint(x, end) - start
        return -(bound * present).sum() / present.sum()

    def loss(self, x: Tensor, generator: torch.Generator) -> Tensor:
        """The loss of a batch (n, *shape), with fresh noise."""
        return self(x, self.noise(len(x), generator).to(x), x.new_ones(len(x)))

    @torch.no_grad()
    def log_likelihood(self, x: Tensor, draws: int, generator: torch.Generator) -> Tensor:
        """Importance-sampled log p(x), shape (n,); in expectation it rises to the truth with `draws`.

        Every RHVAE is scored with the exact flow under its stored metric, whatever its objective.
        A draw whose flow fails counts as zero, which can only lower the estimate.
        """
        x = x.flatten(1)
        like, weights = next(self.parameters()), []
        means, log_variances = map(
            torch.cat, zip(*(self.encode(p.to(like)) for p in x.split(self.chunk)), strict=True)
        )
        for rows in torch.arange(len(x)).repeat_interleave(draws).split(min(self.chunk, 4096)):
            part, mean, log_variance = x[rows].to(like), means[rows], log_variances[rows]
            noise = self.noise(len(rows), generator).to(like)
            z = mean + torch.exp(0.5 * log_variance) * noise[:, 0]
            end = self._transport(part, z, noise, None)
            ratio = self.prior.log_ratio(end.z, self.encode, generator)
            start = gaussian_log_density(z, mean, log_variance)
            weights.append(self._log_joint(part, end) + ratio - start)
        finite = torch.cat(weights).nan_to_num(-math.inf, -math.inf, -math.inf)
        return finite.view(len(x), draws).logsumexp(1) - math.log(draws)

    def _transport(self, x: Tensor, z: Tensor, noise: Tensor, batch: Batch | None) -> Arrival:
        """Carry z₀ along the posterior's flow, if it has one."""
        if self.flow is None:
            return Arrival(z, self.decoder(z), z.new_zeros(len(z)))

        def dynamics(z: Tensor) -> tuple[Tensor, Tensor]:
            output, pull_back = torch.func.vjp(self.decoder, z)[:2]
            return output, pull_back(self.likelihood.score(x, output))[0] - z

        return self.flow(z, noise[:, 1], dynamics, batch)

    def _log_joint(self, x: Tensor, end: Arrival) -> Tensor:
        """log p(x | z) + log N(z; 0, I) at the end of the flow, with the flow's correction."""
        reconstruction = self.likelihood.log_density(x, end.output)
        return reconstruction + standard_log_density(end.z) + end.correction

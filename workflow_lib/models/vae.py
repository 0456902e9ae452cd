"""The one VAE: networks × prior × posterior × likelihood × reconstruction × regulariser."""

import math
from collections.abc import Callable
from itertools import accumulate

import numpy as np
import torch
from torch import Tensor, nn

from workflow_lib.geometry import CentroidMetric
from workflow_lib.models.centring import Centring, FittedNoise, FromUnits, Offset, ToUnits, Units
from workflow_lib.models.components import Basis, start_linear
from workflow_lib.models.densities import standard_log_density
from workflow_lib.models.flows import FLOWS, Arrival, Batch, RiemannianFlow
from workflow_lib.models.likelihoods import LIKELIHOODS, GaussianLikelihood
from workflow_lib.models.networks import decoder_network, encoder_network
from workflow_lib.models.posteriors import POSTERIORS, reparameterised
from workflow_lib.models.priors import PRIORS, StandardPrior, VampPrior
from workflow_lib.models.products import fast_products
from workflow_lib.models.reconstructions import RECONSTRUCTIONS
from workflow_lib.models.regularisers import REGULARISERS
from workflow_lib.models.settings import ModelSettings
from workflow_lib.models.terms import Pass

CHUNK_FEATURES = 2**21  # numbers of input in one pass outside training
# A Gaussian VAE's first weights suit samples near 0, with a standard deviation near 1.
LARGEST_FEATURE, LEAST_SPREAD = 8.0, 0.05  # a root mean square; the largest deviation


def as_samples(x: Tensor | np.ndarray) -> Tensor:
    """`x` as a tensor of float32, unless it holds float64. Values are never rescaled."""
    if not isinstance(x, Tensor):
        x = torch.from_numpy(np.require(x, requirements=("C", "W")))
    return x.detach() if x.dtype in (torch.float32, torch.float64) else x.detach().float()


def _mark_started(model: "VAE", keys: object) -> None:
    model.started = True


class VAE(nn.Module):
    """A VAE for samples of the given `shape`, with weights drawn from `seed`.

    `prior` is the class of a prior that the settings call "own".
    """

    own: tuple[str, ...] = ()  # the kinds of users' files that it was built from
    started = False  # whether it has seen samples, or was loaded
    vectorised = False  # whether `forward` is running under `torch.vmap`
    rescaled = False  # whether `rescale` has added its layers

    def __init__(
        self,
        settings: ModelSettings,
        shape: tuple[int, ...],
        seed: int = 0,
        prior: Callable[[ModelSettings, int], StandardPrior] | None = None,
    ) -> None:
        super().__init__()
        if (settings.prior == "own") != (prior is not None):
            raise ValueError("the prior `own` and a prior from a user's file need each other")
        self.settings, self.shape = settings, tuple(shape)
        self.likelihood = LIKELIHOODS[settings.likelihood]
        self.chunk = max(1, CHUNK_FEATURES // math.prod(shape))  # samples in one pass
        self.basis = Basis(settings.scores, shape) if settings.network == "components" else None
        shape = self.shape if self.basis is None else (len(self.basis.components),)
        self.features = features = math.prod(shape)  # that the networks see
        fitted, flow = settings.likelihood == "fitted", FLOWS.get(settings.posterior)
        copies = 1 if fitted else self.likelihood.outputs_per_feature
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            outputs = 2 * settings.latent_dim
            self.encoder = encoder_network(settings, shape, settings.hidden, outputs)
            self.decoder = decoder_network(settings, shape, copies)
            self.prior = (prior or PRIORS[settings.prior])(settings, features)
            self.flow = None if flow is None else flow(settings, shape)
            if fitted:
                self._add_units(FittedNoise)
            elif settings.offset:
                self.decoder.append(Offset(copies * features))
                self.encoder.insert(0, Centring(features))
                if isinstance(self.flow, RiemannianFlow):
                    self.flow.network.insert(0, Centring(features))
            self.posterior = POSTERIORS[settings.posterior](settings)
            self.reconstruction = RECONSTRUCTIONS[settings.reconstruction](settings, shape)
            term = REGULARISERS[settings.regulariser]
            self.regulariser = None if term is None else term(settings, shape)
        self.register_load_state_dict_post_hook(_mark_started)

    def _add_units(self, last: type[ToUnits]) -> None:
        """A table's columns each get their own scale; pixels and scores share one."""
        size = self.features, self.settings.network == "mlp" and len(self.shape) == 1
        self.encoder = nn.Sequential(FromUnits(*size), self.encoder)
        self.decoder = nn.Sequential(self.decoder, last(*size))
        if isinstance(self.flow, RiemannianFlow):
            self.flow.network = nn.Sequential(FromUnits(*size), self.flow.network)

    def rescale(self) -> None:
        """Give a Gaussian VAE layers that convert from and to its samples' units."""
        like = next(self.parameters())
        self._add_units(ToUnits)
        self.to(like.device, like.dtype).rescaled = True

    @property
    def has_likelihood(self) -> bool:
        """Whether it was trained as a density model, with a posterior that can weigh its draws."""
        return self.posterior.HAS_DENSITY and self.settings.reconstruction == "likelihood"

    def modelled(self, x: Tensor) -> Tensor:
        """What the networks and `forward` see of samples: their scores, or else `x` itself."""
        if self.basis is None:
            return x
        parts = (part.to(self.basis.mean) for part in x.split(self.chunk))
        return torch.cat(list(map(self.basis, parts)))

    def infer(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """`encode` for what `modelled` returns."""
        mean, log_variance = self.encoder(x.flatten(1)).chunk(2, -1)
        return mean, log_variance

    def encode(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Mean and log-variance of q(z | x): (n, *shape) -> (n, d) each, before any flow."""
        return self.infer(self.modelled(x))

    def decode(self, z: Tensor, noise: torch.Generator | None = None) -> Tensor:
        """E[x | z]: (..., d) -> (..., *shape). With `noise`, a draw from a Gaussian p(x | z)."""
        output = self.decoder(self.posterior.project(z.reshape(-1, z.shape[-1])))
        x = self.likelihood.mean(output)
        if noise is not None and isinstance(self.likelihood, GaussianLikelihood):
            deviation = (0.5 * output.chunk(2, -1)[1]).exp()
            for layer in self.decoder.modules():
                deviation = deviation * layer.varies if isinstance(layer, Units) else deviation
            x = x + deviation * torch.randn(x.shape, generator=noise, device=noise.device).to(x)
        x = x if self.basis is None else self.basis.samples(x)
        return x.reshape(*z.shape[:-1], *self.shape)

    @torch.no_grad()
    def moments(self, x: Tensor | np.ndarray) -> tuple[Tensor, Tensor]:
        """`encode` for any number of samples, on the model's device."""
        like = next(self.parameters())
        parts = (self.encode(part.to(like)) for part in as_samples(x).split(self.chunk))
        mean, log_variance = map(torch.cat, zip(*parts, strict=True))
        return mean, log_variance

    @torch.no_grad()
    def codes(self, x: Tensor | np.ndarray) -> Tensor:
        """The codes (n, d) of any number of samples, on the model's device."""
        return self.posterior.code(*self.moments(x))

    def metric(self, dtype: torch.dtype | None = None) -> CentroidMetric:
        """A trained RHVAE's metric."""
        if not isinstance(self.flow, RiemannianFlow):
            raise ValueError(f"a {self.settings.posterior} posterior learns no metric")
        return self.flow.metric(dtype)

    @torch.no_grad()
    def centre(self, x: Tensor, at_mean: bool = False) -> None:
        """Start an untrained model from its training samples `x`: their mean, units and basis.

        A VampPrior's pseudo-inputs start at samples. With `at_mean`, a Bernoulli MLP's first
        output is the mean sample.
        """
        if self.started:
            return
        self.started = True
        if self.basis is not None:
            self.basis.fit(x)
            x = self.modelled(x)
        elif self.settings.likelihood == "gaussian":
            variance, mean = torch.var_mean(x, 0, correction=0)
            large = (variance + mean.square()).max() > LARGEST_FEATURE**2
            if large or variance.max() < LEAST_SPREAD**2:
                self.rescale()
        for layer in self.modules():
            if isinstance(layer, Units):
                layer.fit(x)
        if self.basis is not None:
            start_linear(self.encoder, self.decoder, x)
        if isinstance(self.prior, VampPrior):
            rows = torch.linspace(0, len(x) - 1, len(self.prior.pseudo_inputs)).long()
            self.prior.pseudo_inputs.copy_(x[rows].flatten(1))
        last = list(self.decoder.modules())[-1]
        plain = self.settings.likelihood == "bernoulli" and "model" not in self.own
        if at_mean and plain and isinstance(last, nn.Linear):
            last.bias.copy_(x.mean(0).flatten().logit(1e-3))
        if self.rescaled:
            x = self.encoder[0](x.flatten(1).to(next(self.parameters())))
        for layer in self.modules():
            if isinstance(layer, Centring):
                layer.fit(x)
            elif isinstance(layer, Offset):
                mean, bernoulli = x.mean(0).flatten(), self.settings.likelihood == "bernoulli"
                layer.bias[: len(mean)] = mean.logit(1e-3) if bernoulli else mean

    @torch.no_grad()
    def set_centroids(self, x: Tensor) -> None:
        """Give an RHVAE's metric one centroid for each training sample; other models have none."""
        if isinstance(self.flow, RiemannianFlow):
            like, parts = next(self.parameters()), x.split(self.chunk)
            factors = torch.cat(
                [self.flow.factors(self.modelled(p.to(like)).flatten(1)) for p in parts]
            )
            self.flow.centroids, self.flow.matrices = self.codes(x), factors @ factors.mT

    def _draw_counts(self) -> tuple[int, int, int, int]:
        """Of the posterior, the flow or prior, the reconstruction term and the regulariser."""
        return (
            self.posterior.DRAWS_PER_CODE * self.settings.importance_samples,
            self.prior.DRAWS_PER_CODE if self.flow is None else 1,
            self.reconstruction.DRAWS_PER_CODE,
            0 if self.regulariser is None else self.regulariser.DRAWS_PER_CODE,
        )

    def _shares(self, noise: Tensor) -> list[Tensor]:
        ends = list(accumulate(counts := self._draw_counts()))
        return [noise[:, end - count : end] for count, end in zip(counts, ends, strict=True)]

    def noise(self, n: int, generator: torch.Generator) -> Tensor:
        """All the normal draws (n, k, d) of a batch: first for z₀, then for the other parts."""
        dim, device = self.settings.latent_dim, generator.device
        counts = filter(None, self._draw_counts())
        parts = [torch.randn((n, k, dim), generator=generator, device=device) for k in counts]
        return torch.cat(parts, 1) if parts else torch.empty((n, 0, dim), device=device)

    def forward(self, x: Tensor, noise: Tensor, present: Tensor) -> Tensor:
        """A batch's mean loss: reconstruction + β divergence + weight × regulariser.

        For a plain VAE that is minus the evidence lower bound, in nats. `present` (n,) is 1 for a
        sample, then 0 for padding. The function draws nothing and never branches on data, so one
        model, a stack of models and a CUDA graph all run this code.
        """
        x = x.flatten(1)
        mean, log_variance = self.infer(x)
        first, second, for_reconstruction, for_regulariser = self._shares(noise)
        if self.flow is not None:
            z = reparameterised(mean, log_variance, first)
            end = self._transport(x, z, noise, Batch(x, mean, present))
            start = standard_log_density(noise[:, 0]) - 0.5 * log_variance.sum(-1)
            cost = start - self._log_joint(x, end)
        elif (draws := self.settings.importance_samples) > 1:
            z, ratio = self.posterior.draw(mean[:, None], log_variance[:, None], first[:, :, None])
            output = self.decoder(z.flatten(0, 1)).unflatten(0, (-1, draws))
            weights = self.likelihood.log_density(x[:, None], output) - ratio
            cost = math.log(draws) - weights.logsumexp(1)
        else:
            z, divergence = self.posterior(mean, log_variance, first, self.prior.REPLACES_NORMAL)
            if self.settings.prior != "standard":  # metric paper, Eqs. 4 and 6
                ratio = self.prior.training_log_ratio(z, self.infer, second, present)
                divergence = divergence - ratio
            seen = Pass(x, mean, log_variance, z, self.decoder(z), divergence, present)
            cost = self.reconstruction(self, seen, for_reconstruction)
            cost = cost.add(divergence, alpha=self.settings.beta)
            if self.regulariser is not None:
                cost = cost + self.settings.weight * self.regulariser(self, seen, for_regulariser)
        return (cost * present).sum() / present.sum()

    def loss(self, x: Tensor, generator: torch.Generator) -> Tensor:
        """The loss of a batch (n, *shape), with fresh noise."""
        return self(self.modelled(x), self.noise(len(x), generator).to(x), x.new_ones(len(x)))

    @torch.no_grad()
    def log_likelihood(self, x: Tensor, draws: int, generator: torch.Generator) -> Tensor:
        """Importance-sampled log p(x), shape (n,); in expectation it rises to the truth with `draws`.

        Every RHVAE is scored with the exact flow under its stored metric, whatever its objective.
        A draw whose flow fails counts as zero, which can only lower the estimate. For the
        `components` network, it is the density of the scores.
        """
        if not self.has_likelihood:
            raise ValueError("this model has no likelihood: see its posterior and reconstruction")
        like, weights = next(self.parameters()), []
        (means, log_variances), x = self.moments(x), self.modelled(as_samples(x)).flatten(1)
        with fast_products(self, min(self.chunk, len(x) * draws)):
            for rows in torch.arange(len(x)).repeat_interleave(draws).split(min(self.chunk, 4096)):
                part, mean, log_variance = x[rows].to(like), means[rows], log_variances[rows]
                noise = self.noise(len(rows), generator).to(like)
                z, excess = self.posterior.draw(mean, log_variance, noise)
                end = self._transport(part, z, noise, None)
                ratio = self.prior.log_ratio(end.z, self.infer, generator)
                start = excess + standard_log_density(z)
                weights.append(self._log_joint(part, end) + ratio - start)
        finite = torch.cat(weights).nan_to_num(-math.inf, -math.inf, -math.inf)
        return finite.view(len(x), draws).logsumexp(1) - math.log(draws)

    def _transport(self, x: Tensor, z: Tensor, noise: Tensor, batch: Batch | None) -> Arrival:
        """Carry z₀ along the posterior's flow, if it has one."""
        if self.flow is None:
            return Arrival(z, self.decoder(z), z.new_zeros(len(z)))

        def dynamics(z: Tensor) -> tuple[Tensor, Tensor]:
            if self.vectorised or torch.is_inference_mode_enabled():
                output, pull_back = torch.func.vjp(self.decoder, z)[:2]
                return output, pull_back(self.likelihood.score(x, output))[0] - z
            # Plain autograd is quicker, and `vjp` spends over a second on importing a compiler.
            at = z if z.requires_grad else z.detach().requires_grad_()
            with torch.enable_grad():
                output = self.decoder(at)
            score, deep = self.likelihood.score(x, output), torch.is_grad_enabled()
            deep &= not self.settings.flow.detach_forces
            pull = torch.autograd.grad(output, at, score, retain_graph=True, create_graph=deep)
            return output, pull[0] - z

        return self.flow(z, noise[:, 1], dynamics, batch)

    def _log_joint(self, x: Tensor, end: Arrival) -> Tensor:
        """log p(x | z) + log N(z; 0, I) at the end of the flow, with the flow's correction."""
        reconstruction = self.likelihood.log_density(x, end.output)
        return reconstruction + standard_log_density(end.z) + end.correction

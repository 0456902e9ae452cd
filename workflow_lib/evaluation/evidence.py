"""Held-out log-likelihood, under a prior that is normalised afresh."""

import copy
import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from workflow_lib.evaluation.evidence_settings import EvidenceSettings
from workflow_lib.methods import MethodError
from workflow_lib.models.densities import (
    component_log_densities,
    gaussian_log_density,
    standard_log_density,
    standard_noise,
)
from workflow_lib.models.priors import Encode, EnergyPrior, Prior, StandardPrior
from workflow_lib.models.vae import VAE

KERNELS = 512  # of the proposal for a prior's constant
CHUNK_DRAWS = 2**11  # proposals in one pass on a CPU; a GPU takes 16 times as many
CHUNK_WEIGHTS = 2**22  # importance weights held at once
MASS_DRAWS = 2**13  # of each of the two laws that check a user's prior
ROUNDS = 16  # of the rough score on a subset, which average its noise away


class Constant(NamedTuple):
    """An estimate of log C."""

    log: float
    error: float  # its standard error
    effective_draws: float  # (Σw)² / Σw²; the error means little below a few hundred


@torch.no_grad()
def log_constant(
    energy: nn.Module, codes: Tensor, draws: int, generator: torch.Generator
) -> Constant:
    """log C, for C = ∫ exp f(z) N(z; 0, I) dz, by defensive importance sampling.

    Normal draws alone rarely land on a peak of f in high dimension, and then understate both C
    and its error. So half the proposals come from kernels on the `codes` (n, d), where training
    raised f. The other half are normal, which bounds each weight by 2 exp f.
    """
    device, d = codes.device, codes.shape[1]
    centres = codes[torch.randperm(len(codes), generator=generator, device=device)[:KERNELS]]
    gaps = torch.cdist(centres, centres).fill_diagonal_(math.inf).amin(1)
    log_variance = (gaps.square().mean() / d).clamp(1e-6, 1).log().expand(d)
    parts, size = [], CHUNK_DRAWS * (16 if codes.is_cuda else 1)
    for first in range(0, draws, size):
        noise = standard_noise((min(size, draws - first), d), codes, generator)
        chosen = torch.randint(2 * len(centres), (len(noise),), generator=generator, device=device)
        near = centres[chosen % len(centres)] + (0.5 * log_variance).exp() * noise
        z = torch.where((chosen < len(centres))[:, None], near, noise)
        kernels = component_log_densities(z, centres, log_variance.expand_as(centres)).logsumexp(1)
        odds = kernels - math.log(len(centres)) - standard_log_density(z)
        parts.append(energy(z)[:, 0] - nn.functional.softplus(odds) + math.log(2))
    log_weights = torch.cat(parts).double()
    log = log_weights.logsumexp(0).item() - math.log(draws)
    weights = (log_weights - log).exp()
    return Constant(log, weights.std().item() / draws**0.5, draws / weights.square().mean().item())


class _Normalised(StandardPrior):
    """A model's energy-based prior, with a given log C."""

    def __init__(self, model: VAE, energy: nn.Module, log_constant: float) -> None:
        super().__init__(model.settings, math.prod(model.shape))
        self.energy, self.log_constant = energy, log_constant

    def log_ratio(self, z: Tensor, encode: Encode, generator: torch.Generator | None) -> Tensor:
        return self.energy(z)[:, 0] - self.log_constant


@torch.no_grad()
def log_mass(prior: Prior, like: Tensor, generator: torch.Generator) -> tuple[float, float]:
    """The logarithm of the integral of a prior's density p, and its standard error.

    With a Gaussian q fitted to p's draws, the integral is the mean of √(p / q) over q, divided by
    that of √(q / p) over p. Both have a finite variance, whatever the tails (Meng and Wong).
    """
    own = prior.draw(MASS_DRAWS, generator).to(like)
    mean, spread = (
        own.median(0).values,
        own.quantile(own.new_tensor([0.16, 0.84]), 0).diff(dim=0) / 2,
    )
    logs, variance = [], 0.0
    for z, power in (
        (mean + spread * standard_noise(own.shape, like, generator), 0.5),
        (own, -0.5),
    ):
        ratios = prior.log_density(z) - gaussian_log_density(z, mean, 2 * spread.log())
        logs.append((power * ratios.double()).logsumexp(0).item())
        variance += (power * ratios.double()).softmax(0).square().sum().item()
    return logs[0] - logs[1], math.sqrt(variance)


@torch.no_grad()
def normalised(
    model: VAE, codes: Tensor, draws: int, generator: torch.Generator
) -> tuple[VAE, dict[str, float]]:
    """The model with a prior of mass 1, and diagnostics. A user's prior must have that mass."""
    if model.own and isinstance(model.prior, Prior):
        log, error = log_mass(model.prior, codes, generator)
        if abs(log) > 0.1 + 5 * error:
            raise MethodError(
                f"the prior's `log_density` is too {'high' if log > 0 else 'low'} by {abs(log):.2g}, "
                "or is not that of its `draw`; it must integrate to 1"
            )
    if not isinstance(model.prior, EnergyPrior):
        return model, {}
    energy, model = model.prior.energy, copy.deepcopy(model)
    constant = log_constant(energy, codes, draws, generator)
    model.prior = _Normalised(model, energy, constant.log)
    return model, {
        "log C error": constant.error,
        "effective draws": constant.effective_draws,
        "largest log ratio": energy(codes).max().item() - constant.log,
    }


@torch.no_grad()
def evidence(
    model: VAE, codes: Tensor, x: Tensor, settings: EvidenceSettings, seed: int
) -> dict[str, float]:
    """Minus the mean importance-sampled log p(x) of samples `x`, in nats, and its diagnostics.

    `codes` are the model's training codes. If only `settings.samples` of `x` get all the draws,
    every sample gets a few, and the mean gain from the rest is measured on that random subset.
    This has the expectation of the full score; "subset error" is its standard error about it.
    """
    like = next(model.parameters())
    generator, x = torch.Generator(like.device).manual_seed(seed), x.to(like)
    model, measures = normalised(model, codes.to(like), settings.constant_draws, generator)

    def score(x: Tensor, draws: int) -> Tensor:
        parts = x.split(max(1, CHUNK_WEIGHTS // draws))
        return torch.cat([model.log_likelihood(part, draws, generator) for part in parts]).double()

    if settings.samples is None or settings.samples >= len(x):
        return {"NLL": -score(x, settings.draws).mean().item(), "subset error": 0, **measures}
    # The subset depends on the seed alone, so the models of one repeat share it.
    order = torch.randperm(len(x), generator=torch.Generator().manual_seed(seed))
    subset = x[order[: settings.samples]]
    rough = score(subset.repeat_interleave(ROUNDS, 0), settings.rough_draws).view(-1, ROUNDS)
    gain = score(subset, settings.draws) - rough.mean(1)
    return {
        "NLL": -(score(x, settings.rough_draws).mean() + gain.mean()).item(),
        "subset error": gain.std().item() / math.sqrt(len(subset)),
        **measures,
    }

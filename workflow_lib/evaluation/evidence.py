"""Held-out log-likelihood, under a prior that is normalised afresh."""

import copy
import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from workflow_lib.evaluation.evidence_settings import EvidenceSettings
from workflow_lib.models.densities import (
    component_log_densities,
    standard_log_density,
    standard_noise,
)
from workflow_lib.models.priors import Encode, EnergyPrior, StandardPrior
from workflow_lib.models.vae import VAE

KERNELS = 512  # of the proposal for a prior's constant
CHUNK_DRAWS = 2**11  # proposals in one pass on a CPU; a GPU takes 16 times as many
CHUNK_WEIGHTS = 2**22  # importance weights held at once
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
def evidence(
    model: VAE, codes: Tensor, x: Tensor, settings: EvidenceSettings, seed: int
) -> dict[str, float]:
    """Minus the mean importance-sampled log p(x) of samples `x`, in nats, and its diagnostics.

    `codes` are the model's training codes. If only `settings.samples` of `x` get all the draws,
    every sample gets a few, and the mean gain from the rest is measured on that random subset.
    This has the expectation of the full score; "subset error" is its standard error about it.
    """
    like = next(model.parameters())
    generator, x, measures = torch.Generator(like.device).manual_seed(seed), x.to(like), {}
    if isinstance(model.prior, EnergyPrior):
        energy, codes = model.prior.energy, codes.to(like)
        constant = log_constant(energy, codes, settings.constant_draws, generator)
        measures = {
            "log C error": constant.error,
            "effective draws": constant.effective_draws,
            "largest log ratio": energy(codes).max().item() - constant.log,
        }
        model = copy.deepcopy(model)
        model.prior = _Normalised(model, energy, constant.log)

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

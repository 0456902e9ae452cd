"""New samples from a trained VAE."""

from typing import Literal

import torch
from torch import Tensor

from workflow_lib.geometry import Draws, Metric, run_chains
from workflow_lib.models.vae import VAE

Sampler = Literal["prior", "metric"]


def metric_draws(
    model: VAE, n: int, seed: int, codes: Tensor | None = None, metric: Metric | None = None
) -> Draws:
    """`n` draws from √det G⁻¹, with the sampler's acceptance and mixing.

    G is the model's own metric, or else the given `metric`, which needs the training `codes`.
    """
    generator = torch.Generator(next(model.parameters()).device).manual_seed(seed)
    return run_chains(metric or model.metric(), n, codes, generator=generator)


@torch.no_grad()
def sample_latents(
    model: VAE,
    n: int,
    sampler: Sampler,
    seed: int,
    codes: Tensor | None = None,
    metric: Metric | None = None,
) -> Tensor:
    """`n` latent points (n, d) from the model's prior, or as in `metric_draws`."""
    like = next(model.parameters())
    if sampler == "metric":
        return metric_draws(model, n, seed, codes, metric).points.to(like)
    if sampler != "prior":
        raise ValueError(f"the sampler must be 'prior' or 'metric', not {sampler!r}")
    generator = torch.Generator(like.device).manual_seed(seed)
    return model.posterior.from_normal(model.prior.sample(n, like, model.infer, generator))

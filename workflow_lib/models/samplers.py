"""Ways to draw latent points for a trained model, given the samples that it was trained on."""

import copy
import math
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from workflow_lib.geometry import Metric, run_chains
from workflow_lib.methods import MethodError, load_method, own_code
from workflow_lib.models.generation import sample_latents
from workflow_lib.models.settings import SamplingSettings
from workflow_lib.models.vae import VAE

# Latent points (n, d), and measures of how the sampler fared.
Sampled = tuple[Tensor, dict[str, float]]
# The model, its training samples, the number of points, a seed, and the settings.
Sampler = Callable[[VAE, Tensor, int, int, SamplingSettings], Sampled]


def subset(x: Tensor, most: int, seed: int) -> Tensor:
    """At most `most` random rows of `x`; all of them, in their order, if there are no more."""
    if len(x) <= most:
        return x
    return x[torch.randperm(len(x), generator=torch.Generator().manual_seed(seed))[:most]]


def _standardised(codes: Tensor) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
    """The codes on the CPU with mean 0 and variance 1, and the way back."""
    if len(codes) < 2:
        raise MethodError("a sampler that is fitted to the codes needs at least two of them")
    mean, deviation = codes.mean(0), codes.std(0, correction=0).clamp(min=1e-6)
    return ((codes - mean) / deviation).cpu(), lambda z: mean + deviation * z.to(codes)


def from_prior(model: VAE, x: Tensor, n: int, seed: int, settings: SamplingSettings) -> Sampled:
    """The model's own prior; N(0, I) for an autoencoder that has none."""
    return sample_latents(model, n, "prior", seed), {}


def from_mixture(model: VAE, x: Tensor, n: int, seed: int, settings: SamplingSettings) -> Sampled:
    """A full-covariance Gaussian mixture of the codes, with at least 5d codes a component."""
    from sklearn.mixture import GaussianMixture

    codes, restore = _standardised(model.codes(subset(x, settings.codes, seed)))
    count = max(1, min(settings.components, len(codes) // (5 * codes.shape[1])))
    mixture = GaussianMixture(count, reg_covar=1e-4, tol=1e-2, random_state=seed % 2**32)
    points = torch.from_numpy(mixture.fit(codes.double().numpy()).sample(n)[0])
    # scikit-learn sorts its draws by component, but any first few must be a sample too.
    order = torch.randperm(n, generator=torch.Generator().manual_seed(seed))
    return restore(points[order]), {}


def from_flow(model: VAE, x: Tensor, n: int, seed: int, settings: SamplingSettings) -> Sampled:
    """A masked autoregressive flow of the codes, as it stood when it best fitted a held-out tenth."""
    import zuko

    codes, restore = _standardised(model.codes(subset(x, settings.codes, seed)).float())
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.default_generator.manual_seed(seed)
        held_out, fitted = codes[torch.randperm(len(codes))].tensor_split([-(-len(codes) // 10)])
        flow = zuko.flows.MAF(codes.shape[1], hidden_features=(settings.flow_width,) * 2)
        optimiser = torch.optim.Adam(flow.parameters(), 1e-2, fused=True)
        decay = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, settings.flow_steps)
        least, best = math.inf, flow.state_dict()
        for step in range(settings.flow_steps + 1):
            if step % 20 == 0 or step == settings.flow_steps:
                with torch.no_grad():
                    if (loss := -flow().log_prob(held_out).mean().item()) < least:
                        least, best = loss, copy.deepcopy(flow.state_dict())
            optimiser.zero_grad()
            (-flow().log_prob(fitted[torch.randint(len(fitted), (256,))]).mean()).backward()
            torch.nn.utils.clip_grad_norm_(flow.parameters(), 10, foreach=True)
            optimiser.step()
            decay.step()
        flow.load_state_dict(best)
        return restore(flow().sample((n,))).to(next(model.parameters())), {}


class PrecisionMetric(Metric):
    """A diagonal G⁻¹(z) = Σᵢ aᵢ Qᵢ wᵢ(z) + λI, with wᵢ = exp(−(z − cᵢ)ᵀQᵢ(z − cᵢ) / T²).

    With codes cᵢ (N, d) and their posterior precisions Qᵢ (N, d), this is the field that Chadebec
    and Allassonnière build for a plain VAE. Under √det G⁻¹, lone centres have equal mass and the
    variance T² / (d Qᵢ). That density raises a sum of kernels to the power d / 2, and so collapses
    on crowded centres unless the kernels are narrow and levelled: aᵢ = 1 / Σⱼ wⱼ(cᵢ).
    """

    SHARPNESS = 9  # d / T²

    def __init__(self, centres: Tensor, precisions: Tensor, floor: float) -> None:
        self.terms = torch.cat([precisions, -2 * precisions * centres], 1).T
        self.constants = (precisions * centres.square()).sum(1)
        self.precisions, self.floor = precisions / self.weights(centres).sum(1, True), floor

    def weights(self, points: Tensor) -> Tensor:
        """w: (..., d) -> (..., N)."""
        distances = torch.cat([points.square(), points], -1) @ self.terms + self.constants
        return (distances * (-self.SHARPNESS / points.shape[-1])).clamp(min=-60).exp()

    def diagonal(self, points: Tensor) -> Tensor:
        """Of G⁻¹: (..., d) -> (..., d)."""
        return self.weights(points) @ self.precisions + self.floor

    def width(self, points: Tensor) -> int:
        return len(self.precisions)

    def matrix(self, points: Tensor) -> Tensor:
        return torch.diag_embed(1 / self.diagonal(points))

    def log_magnification(self, points: Tensor) -> Tensor:
        return -0.5 * self.diagonal(points).log().sum(-1)


KERNEL_WIDTH = 0.2  # in place of a posterior's own standard deviation, over that of the codes


@torch.no_grad()
def from_geometry(model: VAE, x: Tensor, n: int, seed: int, settings: SamplingSettings) -> Sampled:
    """Draws from √det G⁻¹: of an RHVAE's learned metric, or else of a `PrecisionMetric`."""
    like = next(model.parameters())
    generator = torch.Generator(like.device).manual_seed(seed)
    run = partial(run_chains, transitions=settings.transitions, generator=generator)
    if model.settings.posterior == "riemannian":
        chains = run(model.metric(), n)
    else:
        centres = model.codes(x := subset(x, settings.centres, seed))
        if model.settings.posterior in ("gaussian", "hamiltonian"):
            variances = torch.cat([model.encode(p.to(like))[1] for p in x.split(model.chunk)]).exp()
        else:
            spread = centres.var(0, correction=0).mean().clamp(min=1e-6)
            variances = (KERNEL_WIDTH**2 * spread).expand_as(centres)
        radius = 3 * variances.sum(1).mean().sqrt().item()
        middle = centres.mean(0)  # squared distances are differences, which keep more digits near 0
        metric = PrecisionMetric(centres - middle, 1 / variances, 0.01 / radius**2)
        chains = run(metric, n, centres - middle, radius=radius)
        chains.points.add_(middle)
    return chains.points.to(like), {"acceptance": chains.acceptance, "R-hat": chains.r_hat}


SAMPLERS: dict[str, Sampler] = {
    "prior": from_prior,
    "mixture": from_mixture,
    "flow": from_flow,
    "geometry": from_geometry,
}


def draw_latents(
    model: VAE,
    x: Tensor,
    n: int,
    sampler: str | Path,
    seed: int = 0,
    settings: SamplingSettings | None = None,
) -> Sampled:
    """`n` latent points (n, d) from a named sampler, or from the one in a user's file.

    `x` holds the model's training samples.
    """
    like = next(model.parameters())
    if isinstance(sampler, Path):
        generator, measures = torch.Generator(like.device).manual_seed(seed), dict[str, float]()
        with own_code(sampler):
            own = load_method(sampler, "sampler")
            z = torch.as_tensor(own(model, model.codes(x), n, generator)).detach().to(like)
            if z.shape != (shape := (n, model.settings.latent_dim)):
                raise ValueError(f"`sampler` must give shape {shape}, not {tuple(z.shape)}")
    elif sampler in SAMPLERS:
        z, measures = SAMPLERS[sampler](model, x, n, seed, settings or SamplingSettings())
    else:
        raise ValueError(f"unknown sampler '{sampler}'; choose from {', '.join(SAMPLERS)}")
    if not z.isfinite().all():
        raise FloatingPointError("the sampler gave latent points that are not finite")
    return z, measures

"""Ways to draw latent points for a trained model, given the samples that it was trained on."""

import copy
import math
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from workflow_lib.geometry import Metric, run_chains
from workflow_lib.methods import MethodError, load_method, own_code
from workflow_lib.models.generation import sample_latents
from workflow_lib.models.settings import SamplingSettings
from workflow_lib.models.vae import VAE, as_samples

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


OWN_SHARE = 0.5  # how far a kernel's centre lies from its neighbourhood's mean towards its code


def _neighbours(codes: Tensor, rows: Tensor, count: int) -> Tensor:
    """The `count` codes (len(rows), count) nearest to each of those in `rows`.

    Squared distances are divided by the neighbour's own reach (Zelnik-Manor and Perona), or else
    a crowd near the middle would be everyone's neighbour.
    """
    codes = codes - codes.mean(0)
    reach = torch.cat(
        [torch.cdist(p, codes).topk(count, 1, False)[0][:, -1] for p in codes.split(512)]
    )
    reach = reach.clamp(min=1e-3 * reach.mean().item() + 1e-30).sqrt()
    parts = codes[rows].split(512)
    return torch.cat([(torch.cdist(p, codes) / reach).topk(count, 1, False)[1] for p in parts])


@torch.no_grad()
def from_cover(model: VAE, x: Tensor, n: int, seed: int, settings: SamplingSettings) -> Sampled:
    """Gaussian kernels of equal mass, one for each code, shaped like its nearest neighbours.

    So every part of the data gets its share of the draws, however crowded its codes are. The
    kernels are as wide as gives the draws the variance of the codes. Each draw then gets its
    code's posterior noise, as the decoder did in training.
    """
    mean, log_variance = model.moments(subset(x, settings.codes, seed))
    codes, generator = model.posterior.code(mean, log_variance), torch.Generator().manual_seed(seed)
    if len(codes) < 2:
        raise MethodError("a sampler that is fitted to the codes needs at least two of them")
    count = max(2, min(len(codes) // 3, 2 * codes.shape[1] + 4))  # neighbours, with the code itself
    # Every code is used once before any is used again.
    rounds = [torch.randperm(len(codes), generator=generator) for _ in range(n // len(codes) + 1)]
    rows = torch.cat(rounds)[: max(n, min(len(codes), 1000))].to(codes.device)
    used, places = rows.unique(return_inverse=True)
    around = codes[_neighbours(codes, used, count)]  # (used, count, d)
    middle = around.mean(1)
    centres, offsets = middle.lerp(codes[used], OWN_SHARE), around - middle[:, None]
    missing = codes[used].var(0, correction=0).sum() - centres.var(0, correction=0).sum()
    width = (missing.clamp(min=0) / offsets.square().sum((1, 2)).mean().clamp(min=1e-30)).sqrt()
    rows, places = rows[:n], places[:n]
    weights = torch.randn((n, 1, count), generator=generator).to(codes)
    noise = model.noise(n, generator).to(codes)
    jitter = model.posterior.draw(mean[rows], log_variance[rows], noise)[0] - codes[rows]
    return centres[places] + width * (weights @ offsets[places])[:, 0] + jitter, {}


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
            variances = model.moments(x)[1].exp()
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
    "cover": from_cover,
    "prior": from_prior,
    "mixture": from_mixture,
    "flow": from_flow,
    "geometry": from_geometry,
}


def draw_latents(
    model: VAE,
    x: Tensor | np.ndarray,
    n: int,
    sampler: str | Path = "cover",
    seed: int = 0,
    settings: SamplingSettings | None = None,
) -> Sampled:
    """`n` latent points (n, d) from a named sampler, or from the one in a user's file.

    `x` holds the model's training samples.
    """
    like, x = next(model.parameters()), as_samples(x)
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


@torch.no_grad()
def decoded(model: VAE, z: Tensor, seed: int = 0) -> Tensor:
    """New samples (n, *shape) on the CPU, from latent points `z`.

    Rows of a table and principal component scores get the likelihood's noise, which holds the
    spread that the code leaves out. In pixels it would be mere speckle, so they are the mean.
    """
    noisy = model.basis is not None or len(model.shape) == 1
    noise = torch.Generator().manual_seed(seed ^ 0x5EED) if noisy else None  # not the stream of z
    return torch.cat([model.decode(part, noise).cpu() for part in z.split(model.chunk)])


def generate(
    model: VAE, x: Tensor | np.ndarray, n: int, sampler: str | Path = "cover", seed: int = 0
) -> Tensor:
    """`n` new samples like the model's training samples `x`, on the CPU."""
    return decoded(model, draw_latents(model, x, n, sampler, seed)[0], seed)

"""Posteriors that need no decoder: from the encoder's two outputs to a latent point.

Each has a base law p₀, which is its model's standard prior: N(0, I), or uniform on a sphere or
over a codebook. The Hamiltonian flows of `posteriors` start from the Gaussian one.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from workflow_lib.models.settings import ModelSettings

# On a flow's context. Log-variances lie far from 0, so unscaled, each of Adam's steps would shake
# the flow enough to cost more of the bound than it gains.
CONTEXT_GAIN = 0.1


def reparameterised(mean: Tensor, log_variance: Tensor, noise: Tensor) -> Tensor:
    """A Gaussian draw (..., d) from the first of the normal draws `noise` (..., k, d)."""
    return mean + torch.exp(0.5 * log_variance) * noise[..., 0, :]


def _uniform(normal: Tensor) -> Tensor:
    return 0.5 * torch.erfc(-normal / math.sqrt(2))


class Posterior(nn.Module):
    """N(mean, diag exp(log_variance)), moved by an invertible `transform` in subclasses."""

    DRAWS_PER_CODE = 1  # normal draws that `draw` needs
    HAS_DENSITY = True

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        self.dim = settings.latent_dim

    def transform(self, z: Tensor, context: Tensor) -> tuple[Tensor, Tensor | float]:
        """f(z) (n, d) and log |det ∂f/∂z| (n,); `context` (n, 2d) is the encoder's output."""
        return z, 0.0

    def draw(self, mean: Tensor, log_variance: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """z ~ q (n, d) from normal `noise` (n, k, d), and log q(z) − log p₀(z) (n,)."""
        start = reparameterised(mean, log_variance, noise)
        z, log_det = self.transform(start, torch.cat([mean, log_variance], -1))
        return z, 0.5 * (z.square() - noise[..., 0, :].square() - log_variance).sum(-1) - log_det

    def forward(
        self, mean: Tensor, log_variance: Tensor, noise: Tensor, at_z: bool = False
    ) -> tuple[Tensor, Tensor]:
        """z, and the divergence (n,) from p₀ that training uses.

        With `at_z` the term log p₀ is taken at z, so that a learned prior cancels it exactly.
        """
        return self.draw(mean, log_variance, noise)

    def code(self, mean: Tensor, log_variance: Tensor) -> Tensor:
        """The point (n, d) that stands for a sample."""
        return self.project(self.transform(mean, torch.cat([mean, log_variance], -1))[0])

    def project(self, z: Tensor) -> Tensor:
        """The nearest point that the decoder can have seen."""
        return z

    def from_normal(self, draws: Tensor) -> Tensor:
        """Draws (n, d) from p₀, given as many from N(0, I)."""
        return self.project(draws)


class GaussianPosterior(Posterior):
    """The plain VAE's, whose divergence has a closed form."""

    def forward(
        self, mean: Tensor, log_variance: Tensor, noise: Tensor, at_z: bool = False
    ) -> tuple[Tensor, Tensor]:
        z = reparameterised(mean, log_variance, noise)
        squares = z.square() if at_z else mean.square() + log_variance.exp()
        return z, 0.5 * (squares - log_variance - 1).sum(-1)


class PointPosterior(Posterior):
    """z is the mean. In place of a divergence stands ½‖z‖², as in the RAE (Ghosh et al.)."""

    DRAWS_PER_CODE = 0
    HAS_DENSITY = False

    def draw(self, mean: Tensor, log_variance: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        return mean, 0.5 * mean.square().sum(-1)


class PlanarPosterior(Posterior):
    """Steps z + u tanh(wᵀz + b), with u, w and b read from the sample (Rezende and Mohamed)."""

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings)
        self.head = nn.Linear(2 * self.dim, settings.transforms * (2 * self.dim + 1))
        self.head.weight.data.mul_(0.1)

    def transform(self, z: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        raw = self.head(CONTEXT_GAIN * context).unflatten(-1, (-1, 2 * self.dim + 1))
        u, w, b = raw.split([self.dim, self.dim, 1], -1)
        # Moving u along w makes wᵀu > −1, and so each step invertible; wᵀu = 0 stays as it is.
        product = (w * u).sum(-1, True)
        slope = functional.softplus(product + math.log(math.e - 1)) - 1
        u = u + w * ((slope - product) / (w.square().sum(-1, True) + 1e-12))
        bends = []
        for u_k, w_k, b_k in zip(u.unbind(1), w.unbind(1), b.unbind(1), strict=True):
            bends.append(torch.tanh((w_k * z).sum(-1, True) + b_k))
            z = z + u_k * bends[-1]
        return z, torch.log1p((1 - torch.cat(bends, -1).square()) * slope[..., 0]).sum(-1)


class _Autoregression(nn.Module):
    """A shift and a log-scale for each coordinate, from the earlier ones and the context."""

    inward: Tensor
    outward: Tensor

    def __init__(self, dim: int, width: int, backwards: bool) -> None:
        super().__init__()
        self.first, self.last = nn.Linear(3 * dim, width), nn.Linear(width, 2 * dim)
        self.last.weight.data.mul_(0.1)
        rank = torch.arange(dim).flip(0) if backwards else torch.arange(dim)
        sees = torch.arange(width) % dim  # a hidden unit sees this many coordinates
        inward = torch.cat([rank < sees[:, None], torch.ones(width, 2 * dim, dtype=torch.bool)], 1)
        self.register_buffer("inward", inward.float(), persistent=False)
        self.register_buffer("outward", (sees <= rank.repeat(2)[:, None]).float(), persistent=False)

    def forward(self, z: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        inputs = torch.cat([z, CONTEXT_GAIN * context], -1)
        hidden = functional.linear(inputs, self.first.weight * self.inward, self.first.bias).relu()
        outputs = functional.linear(hidden, self.last.weight * self.outward, self.last.bias)
        shift, gate = outputs.chunk(2, -1)
        return shift, functional.logsigmoid(gate + 2)


class AutoregressivePosterior(Posterior):
    """Steps σ z + (1 − σ) m, in alternating order of the coordinates (IAF, Kingma et al.)."""

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings)
        self.steps = nn.ModuleList(
            _Autoregression(self.dim, settings.auxiliary, bool(index % 2))
            for index in range(settings.transforms)
        )

    def transform(self, z: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        log_scales = []
        for step in self.steps:
            shift, log_scale = step(z, context)
            z = shift + log_scale.exp() * (z - shift)
            log_scales.append(log_scale)
        return z, torch.cat(log_scales, -1).sum(-1)


class SphericalPosterior(Posterior):
    """von Mises–Fisher on the sphere of radius √d (Davidson et al.).

    The angle θ to the mean has a density ∝ exp(κ cos θ) sinᵈ⁻² θ. One midpoint rule gives its
    normaliser, the divergence, and a distribution function that is inverted to draw θ. So there
    is no rejection, and a draw is differentiable in κ.
    """

    DRAWS_PER_CODE = 2
    CELLS = 96
    REACH = 6.0  # θ√κ is about χ-distributed; the cells end this far beyond √d

    def concentration(self, log_variance: Tensor) -> Tensor:
        """κ (n, 1), at which a coordinate's variance is about the mean `log_variance`'s."""
        return self.dim * torch.exp(-log_variance.mean(-1, True).clamp(-12, 12))

    def _draw(self, mean: Tensor, log_variance: Tensor, noise: Tensor) -> tuple[Tensor, ...]:
        """z, log q(z) − log p₀(z), and the expectation of that."""
        d, kappa = self.dim, self.concentration(log_variance)
        cell = ((math.sqrt(d) + self.REACH) * kappa.detach().rsqrt()).clamp(
            max=math.pi
        ) / self.CELLS
        nodes = cell * (torch.arange(self.CELLS, dtype=mean.dtype, device=mean.device) + 0.5)
        heights = kappa * (-2 * (nodes / 2).sin().square())  # κ (cos θ − 1)
        log_masses = heights + ((d - 2) * nodes.sin().log() + cell.log())
        total = log_masses.logsumexp(-1, True)
        masses = (log_masses - total).clamp(min=-27).exp()
        whole = 0.5 * math.log(math.pi) + math.lgamma((d - 1) / 2) - math.lgamma(d / 2)  # at κ = 0
        filled = (_uniform(noise[:, 1, :1]) - masses.cumsum(-1)) / masses + 1
        angle = cell * filled.clamp(0, 1).sum(-1, True)
        axis = functional.normalize(mean, dim=-1)
        side = functional.normalize(noise[:, 0] - axis * (noise[:, 0] * axis).sum(-1, True), dim=-1)
        z = math.sqrt(d) * (angle.cos() * axis + angle.sin() * side)
        ratio = whole - total - 2 * kappa * (angle / 2).sin().square()
        return z, ratio[:, 0], whole - total[:, 0] + (masses * heights).sum(-1)

    def draw(self, mean: Tensor, log_variance: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        z, ratio, _ = self._draw(mean, log_variance, noise)
        return z, ratio

    def forward(
        self, mean: Tensor, log_variance: Tensor, noise: Tensor, at_z: bool = False
    ) -> tuple[Tensor, Tensor]:
        z, _, divergence = self._draw(mean, log_variance, noise)
        return z, divergence

    def project(self, z: Tensor) -> Tensor:
        return math.sqrt(self.dim) * functional.normalize(z, dim=-1)


class QuantisedPosterior(Posterior):
    """Each pair of coordinates becomes the nearest vector of one codebook (van den Oord et al.).

    For odd d, each coordinate does. The gradient passes straight through, and in place of the
    constant divergence training uses the codebook and commitment losses.
    """

    DRAWS_PER_CODE = 0
    COMMITMENT = 0.25

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings)
        self.width = 2 - self.dim % 2
        self.codebook = nn.Parameter(torch.randn(settings.codebook, self.width))

    def project(self, z: Tensor) -> Tensor:
        pieces, book = z.detach().unflatten(-1, (-1, self.width)), self.codebook.detach()
        nearest = (0.5 * book.square().sum(-1) - pieces @ book.T).argmin(-1, True)
        chosen = nearest == torch.arange(len(book), device=z.device)
        return (chosen.to(z.dtype) @ self.codebook).flatten(-2)

    def draw(self, mean: Tensor, log_variance: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        divergence = self.dim // self.width * math.log(len(self.codebook))
        return self.project(mean), mean.new_full((len(mean),), divergence)

    def forward(
        self, mean: Tensor, log_variance: Tensor, noise: Tensor, at_z: bool = False
    ) -> tuple[Tensor, Tensor]:
        z = self.project(mean)
        cost = (z - mean.detach()).square() + self.COMMITMENT * (z.detach() - mean).square()
        return mean + (z - mean).detach(), cost.sum(-1)

    def from_normal(self, draws: Tensor) -> Tensor:
        size = len(self.codebook)
        chosen = (size * _uniform(draws[:, :: self.width])).long().clamp(max=size - 1)
        return self.codebook[chosen].flatten(-2)


POSTERIORS: dict[str, type[Posterior]] = {
    "gaussian": GaussianPosterior,
    "hamiltonian": GaussianPosterior,
    "riemannian": GaussianPosterior,
    "point": PointPosterior,
    "quantised": QuantisedPosterior,
    "spherical": SphericalPosterior,
    "planar": PlanarPosterior,
    "autoregressive": AutoregressivePosterior,
}

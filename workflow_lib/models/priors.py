"""Priors p(z), each given by its log-ratio to the standard normal."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

from workflow_lib.models.densities import (
    component_log_densities,
    standard_log_density,
    standard_noise,
)
from workflow_lib.models.networks import mlp
from workflow_lib.models.settings import ModelSettings

# Flat samples (n, D) -> the mean and log-variance (n, d) of q(z | x).
Encode = Callable[[Tensor], tuple[Tensor, Tensor]]


class StandardPrior(nn.Module):
    """N(0, I), and the base class of learned priors."""

    DRAWS_PER_CODE = 0  # normal draws that `training_log_ratio` needs
    REPLACES_NORMAL = False  # rather than tilting it; codes may then lie far from the origin

    def __init__(self, settings: ModelSettings, features: int) -> None:
        super().__init__()
        self.dim = settings.latent_dim

    def log_ratio(self, z: Tensor, encode: Encode, generator: torch.Generator | None) -> Tensor:
        """log p(z) − log N(z; 0, I): (n, d) -> (n,)."""
        return z.new_zeros(len(z))

    def training_log_ratio(
        self, z: Tensor, encode: Encode, draws: Tensor, present: Tensor
    ) -> Tensor:
        """The ratio as the loss uses it; `draws` is (n, DRAWS_PER_CODE, d), `present` (n,)."""
        return self.log_ratio(z, encode, None)

    def sample(self, n: int, like: Tensor, encode: Encode, generator: torch.Generator) -> Tensor:
        """`n` draws (n, d) with the dtype and device of `like`."""
        return standard_noise((n, self.dim), like, generator)


class EnergyPrior(StandardPrior):
    """ν(z) = exp(f(z)) N(z; 0, I) / C, with a tanh network f (metric paper, Eq. 5)."""

    WIDTHS = (128, 128)
    DRAWS_PER_CODE = 10
    PROPOSALS = 2**16  # normal draws that estimate C, or that samples are chosen from

    def __init__(self, settings: ModelSettings, features: int) -> None:
        super().__init__(settings, features)
        self.energy = mlp((self.dim, *self.WIDTHS, 1), "tanh")

    def log_ratio(self, z: Tensor, encode: Encode, generator: torch.Generator | None) -> Tensor:
        """f(z) − log Ĉ, where Ĉ is the mean of exp f over normal draws."""
        energy = self.energy(standard_noise((self.PROPOSALS, self.dim), z, generator))
        return self.energy(z)[:, 0] - energy.logsumexp(0) + math.log(self.PROPOSALS)

    def training_log_ratio(
        self, z: Tensor, encode: Encode, draws: Tensor, present: Tensor
    ) -> Tensor:
        """f(z) − log Ĉ, where Ĉ is the mean of exp f over normal draws and the batch (App. C).

        Counting the batch keeps f bounded but biases Ĉ, so this is no score.
        """
        energy = self.energy(torch.cat([z, draws.flatten(0, 1)])).squeeze(-1)
        counted = torch.cat([present, present[:, None].expand(draws.shape[:2]).flatten()])
        return energy[: len(z)] - (energy + counted.log()).logsumexp(0) + counted.sum().log()

    def sample(self, n: int, like: Tensor, encode: Encode, generator: torch.Generator) -> Tensor:
        """Importance resampling of normal draws: approximate, and a draw may repeat."""
        proposals = super().sample(max(self.PROPOSALS, 16 * n), like, encode, generator)
        weights = self.energy(proposals)[:, 0].softmax(0)
        return proposals[torch.multinomial(weights, n, True, generator=generator)]


class VampPrior(StandardPrior):
    """p(z) = the mean of q(z | uₖ) over learned pseudo-inputs uₖ (Tomczak and Welling)."""

    REPLACES_NORMAL = True

    def __init__(self, settings: ModelSettings, features: int) -> None:
        super().__init__(settings, features)
        self.bounded = settings.likelihood == "bernoulli"  # inputs lie in [0, 1]
        self.pseudo_inputs = nn.Parameter(0.3 * torch.rand(settings.pseudo_inputs, features))

    def components(self, encode: Encode) -> tuple[Tensor, Tensor]:
        """Means and log-variances, (K, d) each."""
        return encode(self.pseudo_inputs.clamp(0, 1) if self.bounded else self.pseudo_inputs)

    def log_ratio(self, z: Tensor, encode: Encode, generator: torch.Generator | None) -> Tensor:
        mixture = component_log_densities(z, *self.components(encode)).logsumexp(1)
        return mixture - math.log(len(self.pseudo_inputs)) - standard_log_density(z)

    def sample(self, n: int, like: Tensor, encode: Encode, generator: torch.Generator) -> Tensor:
        mean, log_variance = self.components(encode)
        chosen = torch.randint(len(mean), (n,), generator=generator, device=like.device)
        noise = super().sample(n, like, encode, generator)
        return mean[chosen] + torch.exp(0.5 * log_variance[chosen]) * noise


class Prior(StandardPrior):
    """A prior that is given by its normalised density and a way to draw from it."""

    REPLACES_NORMAL = True

    def log_density(self, z: Tensor) -> Tensor:
        """log p(z): (n, d) -> (n,)."""
        raise NotImplementedError

    def draw(self, n: int, generator: torch.Generator) -> Tensor:
        """`n` draws (n, d), on the generator's device."""
        raise NotImplementedError

    def log_ratio(self, z: Tensor, encode: Encode, generator: torch.Generator | None) -> Tensor:
        if (density := self.log_density(z)).shape != z.shape[:1]:
            raise ValueError(f"log_density must give shape (n,), not {tuple(density.shape)}")
        return density - standard_log_density(z)

    def sample(self, n: int, like: Tensor, encode: Encode, generator: torch.Generator) -> Tensor:
        return self.draw(n, generator).to(like)


class MixturePrior(Prior):
    """p(z) = Σₖ πₖ N(z; mₖ, diag vₖ), with learned π, m and v."""

    def __init__(self, settings: ModelSettings, features: int) -> None:
        super().__init__(settings, features)
        self.logits = nn.Parameter(torch.zeros(settings.components))
        self.means = nn.Parameter(0.5 * torch.randn(settings.components, self.dim))
        self.log_variances = nn.Parameter(torch.zeros(settings.components, self.dim))

    def log_density(self, z: Tensor) -> Tensor:
        components = component_log_densities(z, self.means, self.log_variances)
        return (components + self.logits.log_softmax(0)).logsumexp(1)

    def draw(self, n: int, generator: torch.Generator) -> Tensor:
        chosen = torch.multinomial(self.logits.softmax(0), n, True, generator=generator)
        noise = standard_noise((n, self.dim), self.means, generator)
        return self.means[chosen] + torch.exp(0.5 * self.log_variances[chosen]) * noise


PRIORS: dict[str, type[StandardPrior]] = {
    "standard": StandardPrior,
    "energy": EnergyPrior,
    "vamp": VampPrior,
    "mixture": MixturePrior,
}

"""Priors p(z), each given by its log-ratio to the standard normal."""

import math

import torch
from torch import Tensor, nn

from workflow_lib.models.densities import standard_noise
from workflow_lib.models.networks import mlp


class StandardPrior(nn.Module):
    """N(0, I), and the base class of learned priors."""

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.dim = dim

    def training_log_ratio(self, z: Tensor, generator: torch.Generator) -> Tensor:
        """log p(z) − log N(z; 0, I) on a batch of codes, as the loss uses it: (n, d) -> (n,)."""
        return z.new_zeros(len(z))


class EnergyPrior(StandardPrior):
    """ν(z) = exp(f(z)) N(z; 0, I) / C, with a tanh network f (metric paper, Eq. 5)."""

    WIDTHS = (128, 128)
    DRAWS_PER_CODE = 10

    def __init__(self, dim: int) -> None:
        super().__init__(dim)
        self.energy = mlp((dim, *self.WIDTHS, 1), "tanh")

    def training_log_ratio(self, z: Tensor, generator: torch.Generator) -> Tensor:
        """f(z) − log Ĉ, where Ĉ is the mean of exp f over normal draws and the batch (App. C).

        Counting the batch keeps f bounded but biases Ĉ, so this is no score.
        """
        draws = standard_noise((self.DRAWS_PER_CODE * len(z), self.dim), z, generator)
        energy = self.energy(torch.cat([z, draws])).squeeze(-1)
        return energy[: len(z)] - energy.logsumexp(0) + math.log(len(energy))


PRIORS: dict[str, type[StandardPrior]] = {"standard": StandardPrior, "energy": EnergyPrior}

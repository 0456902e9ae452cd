"""Regularisers: terms that are added to the loss, times the settings' `weight`."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch.nn import functional

from workflow_lib.models.agreement import MetricAgreement
from workflow_lib.models.networks import mlp
from workflow_lib.models.settings import ModelSettings
from workflow_lib.models.terms import Pass, Term, critic_loss, frozen

if TYPE_CHECKING:
    from workflow_lib.models.vae import VAE


class Capacity(Term):
    """|mean divergence − C|, with a fixed C (Burgess et al.)."""

    def forward(self, model: "VAE", seen: Pass, draws: Tensor) -> Tensor:
        target = model.settings.capacity * model.settings.latent_dim
        return (seen.average(seen.divergence) - target).abs()


class TotalCorrelation(Term):
    """log q(z) − Σⱼ log q(zⱼ), where q is the mixture of the batch's posteriors.

    This is Chen et al.'s minibatch-weighted estimate, less a constant.
    """

    FLOOR = -60.0  # of a log-density; lower ones add nothing, and their exponentials are slow

    def forward(self, model: "VAE", seen: Pass, draws: Tensor) -> Tensor:
        gaps = (seen.z[:, None] - seen.mean).square()
        pairs = gaps * (-0.5 * torch.exp(-seen.log_variance)) - 0.5 * seen.log_variance
        weights = seen.present / seen.present.sum()
        joint = (pairs.sum(-1) + weights.log()).logsumexp(1)
        marginals = (pairs.clamp(min=self.FLOOR).exp() * weights[:, None]).sum(1)
        return joint - marginals.log().sum(-1)


class MaximumMeanDiscrepancy(Term):
    """The unbiased squared MMD between the batch's z and the prior (Tolstikhin et al.).

    The kernel is C / (C + ‖a − b‖²), with C = 2d.
    """

    DRAWS_PER_CODE = 1

    def forward(self, model: "VAE", seen: Pass, draws: Tensor) -> Tensor:
        prior, width = model.posterior.from_normal(draws[:, 0]), 2 * seen.z.shape[1]

        def off_diagonal(a: Tensor, b: Tensor) -> Tensor:
            norms = (a.square().sum(1, True) + width) + b.square().sum(1)
            kernel = width / (norms - 2 * a @ b.T)
            return ((kernel * seen.present).sum(1) - kernel.diagonal()) @ seen.present

        total = off_diagonal(seen.z, seen.z) + off_diagonal(prior, prior)
        count = seen.present.sum()
        return (total - 2 * off_diagonal(seen.z, prior)) / (count * (count - 1)).clamp(min=1)


class _Contrast(Term):
    """A critic that learns log q(z) − log r(z), for the batch's z and a reference law r."""

    DRAWS_PER_CODE = 1

    def __init__(self, settings: ModelSettings, shape: tuple[int, ...]) -> None:
        super().__init__(settings, shape)
        self.critic = mlp((settings.latent_dim, settings.auxiliary, settings.auxiliary, 1), "relu")

    def contrast(self, seen: Pass, reference: Tensor) -> tuple[Tensor, Tensor]:
        """The log-ratio (n,), which trains only the model, and the loss that trains the critic."""
        logits = self.critic(torch.cat([seen.z, reference]).detach())
        return frozen(self.critic, seen.z)[:, 0], critic_loss(logits, seen)


class Factor(_Contrast):
    """The total correlation by a critic, against z with each coordinate shuffled (Kim and Mnih)."""

    def forward(self, model: "VAE", seen: Pass, draws: Tensor) -> Tensor:
        ratio, loss = self.contrast(seen, self.shuffled(seen, draws))
        return ratio + loss

    @staticmethod
    def shuffled(seen: Pass, draws: Tensor) -> Tensor:
        """Each column of z in an order of its own. Padding stays last."""
        keys = draws[:, 0] + 100 * (1 - seen.present[:, None])
        return seen.z.detach().gather(0, keys.argsort(0))


class Adversary(_Contrast):
    """−log of the critic's probability that z is a draw from the prior (Makhzani et al.)."""

    def forward(self, model: "VAE", seen: Pass, draws: Tensor) -> Tensor:
        ratio, loss = self.contrast(seen, model.posterior.from_normal(draws[:, 0]))
        return functional.softplus(ratio) + loss


class DecoderNorm(Term):
    """The sum of the decoder's squared weights (RAE-L2, Ghosh et al.)."""

    def forward(self, model: "VAE", seen: Pass, draws: Tensor) -> Tensor:
        flat = [weight.flatten() for weight in model.decoder.parameters()]
        return torch.stack([weight @ weight for weight in flat]).sum()


class DecoderGradient(Term):
    """The squared Frobenius norm of the Jacobian J of E[x | z] (RAE-GP, Ghosh et al.).

    It is the expectation of ‖Jv‖² over normal v, and Jv is a finite difference.
    """

    DRAWS_PER_CODE = 1
    STEP = 0.01

    def forward(self, model: "VAE", seen: Pass, draws: Tensor) -> Tensor:
        moved = model.decoder(seen.z + self.STEP * draws[:, 0])
        change = model.likelihood.mean(moved) - model.likelihood.mean(seen.output)
        return (change * change).sum(-1) / self.STEP**2


REGULARISERS: dict[str, type[Term] | None] = {
    "none": None,
    "capacity": Capacity,
    "total-correlation": TotalCorrelation,
    "factor": Factor,
    "mmd": MaximumMeanDiscrepancy,
    "adversary": Adversary,
    "decoder-norm": DecoderNorm,
    "decoder-gradient": DecoderGradient,
    "metric": MetricAgreement,
}

"""The regulariser that draws the two latent metrics together (metric paper, section 5.2)."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from workflow_lib.models.settings import ModelSettings
from workflow_lib.models.terms import Pass, Term

if TYPE_CHECKING:
    from workflow_lib.models.vae import VAE

STEP = 1e-2  # of the central differences that give the decoder's Jacobian


class MetricAgreement(Term):
    """‖M_ψ(z) − M_θ(z)‖²_F at each code, which trains both the prior and the decoder.

    M_ψ = ν^(−2/d) I is Eq. 8 without its cap. M_θ is Eq. 7 with the decoder's own σ, since the RBF
    network is fitted later. Their scales are arbitrary, so each is divided by its mean eigenvalue
    over the batch.
    """

    def __init__(self, settings: ModelSettings, shape: tuple[int, ...]) -> None:
        super().__init__(settings, shape)
        if (settings.prior, settings.likelihood) != ("energy", "gaussian"):
            raise ValueError("the metric regulariser needs the energy prior and a Gaussian decoder")

    def forward(self, model: "VAE", seen: Pass, draws: Tensor) -> Tensor:
        z = seen.z.detach()
        n, d = z.shape
        identity = torch.eye(d, dtype=z.dtype, device=z.device)
        around = z[:, None] + STEP * torch.cat([identity, -identity])
        mean, log_variance = model.decoder(around.flatten(0, 1)).chunk(2, -1)
        ahead, behind = (
            torch.cat([mean, (0.5 * log_variance).exp()], -1).view(n, 2, d, -1).unbind(1)
        )
        jacobian = (ahead - behind) / (2 * STEP)
        pullback = jacobian @ jacobian.mT / seen.average(jacobian.square().sum((1, 2)) / d)
        log_prior = model.prior.get_submodule("energy")(z)[:, 0] - 0.5 * z.square().sum(1)
        factor = (-2 / d * log_prior).softmax(0)
        conformal = (factor / seen.average(factor))[:, None, None] * identity
        return (conformal - pullback).square().sum((1, 2))

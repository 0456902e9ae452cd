"""A VAE on principal component scores. With fewer samples than features, they lose nothing."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from workflow_lib.linear.pca import PrincipalComponents
from workflow_lib.models.centring import FittedNoise
from workflow_lib.models.networks import Corrected

LEAST_NOISE = 0.01  # at the start, as a share of the scores' mean variance


class Basis(nn.Module):
    """Samples (n, *shape) -> scores (n, k). Components beyond the samples' rank are zero."""

    mean: Tensor  # (D,)
    components: Tensor  # (k, D)

    def __init__(self, most: int, shape: tuple[int, ...]) -> None:
        super().__init__()
        features = math.prod(shape)
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("components", torch.zeros(min(most, features), features))

    def fit(self, x: Tensor) -> None:
        pca = PrincipalComponents.fit(x.flatten(1).cpu().numpy(), len(self.components))
        kept = np.ascontiguousarray(pca.components[: len(self.components)])
        self.mean.copy_(torch.from_numpy(pca.mean))
        self.components[: len(kept)].copy_(torch.from_numpy(kept))

    def forward(self, x: Tensor) -> Tensor:
        return (x.flatten(1) - self.mean) @ self.components.T

    def samples(self, scores: Tensor) -> Tensor:
        """Flat samples (n, D)."""
        return torch.addmm(self.mean, scores, self.components)


def start_linear(encoder: nn.Module, decoder: nn.Module, scores: Tensor) -> None:
    """Make the networks probabilistic PCA (Tipping and Bishop), the best linear VAE of `scores`.

    With the scores' variances λ, the noise σ² is the mean of those after the first d. Then
    x = √(λ − σ²) z + noise, and z | x has the mean √(λ − σ²) x / λ and the variance σ² / λ.
    """
    inward, outward, last = (
        next(layer for layer in network.modules() if isinstance(layer, kind))
        for network, kind in ((encoder, Corrected), (decoder, Corrected), (decoder, FittedNoise))
    )
    assert isinstance(inward, Corrected) and isinstance(outward, Corrected)
    assert isinstance(last, FittedNoise)
    d, variances = outward.linear.in_features, (scores / last.scale).var(0, correction=0)
    variances = variances[last.varies > 0]
    noise = variances[d:].mean().nan_to_num(0).clamp(min=LEAST_NOISE)
    used = variances[:d].clamp(min=noise)
    for parameter in (*inward.linear.parameters(), *outward.linear.parameters()):
        parameter.zero_()
    outward.linear.weight.diagonal()[: len(used)] = (used - noise).sqrt()
    inward.linear.weight.diagonal()[: len(used)] = (used - noise).sqrt() / used
    inward.linear.bias[d : d + len(used)] = (noise / used).log()
    last.noise.copy_(noise.log() / last.GAIN)

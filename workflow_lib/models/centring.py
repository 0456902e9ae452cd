"""Layers for aligned scans, which differ little from their mean.

Without them a network spends its training on the mean, and a VAE's codes collapse.
"""

import torch
from torch import Tensor, nn


class Centring(nn.Module):
    """(x − the mean sample) / the root mean square of that difference, on samples of `shape`."""

    mean: Tensor
    scale: Tensor

    def __init__(self, *shape: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(shape))
        self.register_buffer("scale", torch.ones(()))

    def fit(self, x: Tensor) -> None:
        variance, mean = torch.var_mean(x, 0, correction=0)
        self.mean.copy_(mean.view_as(self.mean))
        self.scale.copy_(variance.mean().sqrt().clamp(min=1e-6))

    def forward(self, x: Tensor) -> Tensor:
        return (x - self.mean) / self.scale


class Offset(nn.Module):
    """Adds a learned image to a decoder's flat output."""

    def __init__(self, outputs: int) -> None:
        super().__init__()
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, output: Tensor) -> Tensor:
        return output + self.bias

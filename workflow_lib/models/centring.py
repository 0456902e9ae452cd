"""Layers that let networks work around the mean sample, in units of the samples' spread.

Without them a network spends its training on the mean and the scale, and a VAE's codes collapse.
"""

import math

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


class Units(nn.Module):
    """Each feature's mean and scale. Features share one scale, unless they are `separate`."""

    mean: Tensor
    scale: Tensor
    varies: Tensor  # 1 for a feature that is not constant, else 0

    def __init__(self, features: int, separate: bool) -> None:
        super().__init__()
        self.separate = separate
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("scale", torch.ones(features))
        self.register_buffer("varies", torch.ones(features))

    def fit(self, x: Tensor) -> None:
        variance, mean = torch.var_mean(x.flatten(1), 0, correction=0)
        varies = variance > 1e-12 * mean.square()
        shared = variance[varies].mean().nan_to_num(1)
        self.mean.copy_(mean)
        self.varies.copy_(varies)
        self.scale.copy_((variance.where(varies, shared) if self.separate else shared).sqrt())


class FromUnits(Units):
    """An encoder's first layer."""

    def forward(self, x: Tensor) -> Tensor:
        return (x - self.mean) * (self.varies / self.scale)


class ToUnits(Units):
    """A Gaussian decoder's last layer: its means, then its log-variances. Constants stay so."""

    def forward(self, output: Tensor) -> Tensor:
        return self.restored(*output.chunk(2, -1))

    def restored(self, mean: Tensor, log_variance: Tensor) -> Tensor:
        mean = torch.addcmul(self.mean, mean, self.scale * self.varies)
        log_variance = torch.addcmul(2 * self.scale.log(), log_variance, self.varies)
        return torch.cat([mean, log_variance.expand_as(mean)], -1)


class FittedNoise(ToUnits):
    """Likewise for a decoder of means alone: the log-variances are parameters."""

    GAIN = 20.0  # lets the noise follow the residuals within tens of steps
    FLOOR = 1e-4  # of the variance, as a share of the samples'

    def __init__(self, features: int, separate: bool) -> None:
        super().__init__(features, separate)
        # Starting below the samples' variance makes the code worth using from the first step.
        self.noise = nn.Parameter(torch.full((features if separate else 1,), -1.5 / self.GAIN))

    def forward(self, output: Tensor) -> Tensor:
        floor = torch.full_like(self.noise, math.log(self.FLOOR))
        return self.restored(output, torch.logaddexp(self.GAIN * self.noise, floor))

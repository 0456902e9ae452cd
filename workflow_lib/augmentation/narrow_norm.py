"""Batch normalisation of a few channels, stored last.

PyTorch's CPU gradient works on one voxel's channels at a time, which do not fill a vector register.
Here a whole line of voxels is one vector.
"""

from typing import Any

import torch
from torch import Tensor, nn

LANES = 16  # float32 numbers in the widest register


class _Normalise(torch.autograd.Function):
    """y = γ x̂ + β, and ∂/∂x = (γ / σ) (g − mean g − x̂ mean(g x̂)), with means over a channel."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, norm: nn.BatchNorm3d) -> Tensor:
        y, mean, inverse = torch.native_batch_norm(
            x, weight, bias, norm.running_mean, norm.running_var, True, norm.momentum or 0, norm.eps
        )
        ctx.save_for_backward(x, weight, mean, inverse)
        return y

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        x, weight, mean, inverse = ctx.saved_tensors
        channels, voxels, count = x.shape[1], x.shape[-1], x[:, 0].numel()
        lines, g = (part.movedim(1, -1).reshape(-1, voxels * channels) for part in (x, gradient))
        centred = lines - mean.repeat(voxels)
        for_bias, moment = (part.sum(0).view(voxels, -1).sum(0) for part in (g, g * centred))
        gain = weight * inverse
        centred.mul_((-gain * inverse.square() * moment / count).repeat(voxels))
        centred.sub_((gain * for_bias / count).repeat(voxels)).addcmul_(g, gain.repeat(voxels))
        for_x = centred.view(x.movedim(1, -1).shape).movedim(-1, 1)
        return for_x, moment * inverse, for_bias, None


class NarrowNorm(nn.BatchNorm3d):
    """The same function and state as its base class."""

    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and x.is_cpu and self.num_features < LANES and x[:, 0].numel() > 1):
            return super().forward(x)
        self.get_buffer("num_batches_tracked").add_(1)
        return _Normalise.apply(x, self.weight, self.bias, self)

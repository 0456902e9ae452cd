"""A transposed convolution that is quick to differentiate twice."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class Doubling(nn.Module):
    """ConvTransposeNd with kernel 3, stride 2 and padding 1, to the given output `sizes`."""

    def __init__(self, inputs: int, outputs: int, sizes: tuple[int, ...]) -> None:
        super().__init__()
        like = (nn.ConvTranspose1d, nn.ConvTranspose2d, nn.ConvTranspose3d)[len(sizes) - 1]
        start = like(inputs, outputs, 3)
        self.weight, self.bias, self.sizes = start.weight, start.bias, sizes

    def forward(self, x: Tensor) -> Tensor:
        if x.is_cuda:
            return self.by_taps(x)
        ones, extra = [1] * len(self.sizes), [1 - size % 2 for size in self.sizes]
        return torch.convolution(
            x, self.weight, self.bias, [2] * len(ones), ones, ones, True, extra, 1
        )

    def by_taps(self, x: Tensor) -> Tensor:
        """The same from a matrix product: along an axis y[2i] = t₁[i], y[2i + 1] = t₂[i] + t₀[i + 1].

        A Hamiltonian flow differentiates the decoder twice. For a convolution torch does that
        with kernels as large as the image, which are slow on a GPU.
        """
        axes, small = len(self.sizes), x.shape[2:]
        matrix = self.weight.flatten(2).permute(2, 1, 0).flatten(0, 1)
        # Taps lead, so that each step below moves whole blocks: (3, ..., 3, channels, n, *small).
        y = (matrix @ x.transpose(0, 1).flatten(1)).view(*[3] * axes, -1, len(x), *small)
        for axis in range(axes):
            before, even, after = y.unbind(axis)
            shifted = functional.pad(before, [0, 0] * (axes - 1 - axis) + [-1, 1])
            y = torch.stack([even, after + shifted], axis)
        woven = [place for axis in range(axes) for place in (axes + 2 + axis, axis)]
        y = y.permute(axes, axes + 1, *woven).reshape(-1, len(x), *[2 * size for size in small])
        assert self.bias is not None
        kept: list[slice] = [slice(None), slice(None), *map(slice, self.sizes)]
        y = y[tuple(kept)] + self.bias.view(-1, *[1] * (1 + axes))
        return y.transpose(0, 1)

"""The lecture's classifiers of scans: Conv5_FC3 (Wen et al. 2020) and what a search makes of it."""

import math
from itertools import pairwise

import torch
from monai.networks.blocks import Convolution
from torch import Tensor, nn

from workflow_lib.augmentation.narrow_norm import NarrowNorm
from workflow_lib.augmentation.settings import NetworkSettings
from workflow_lib.augmentation.warps import channels, spatial_axes, with_channels
from workflow_lib.models.centring import Centring

SMALL_IMAGE = 40 * 40
_PARTS = {2: (nn.MaxPool2d, torch.channels_last), 3: (nn.MaxPool3d, torch.channels_last_3d)}


class CNN(nn.Module):
    """Images or volumes (n, *shape) -> logits (n, classes).

    A block is convolutions with batch normalisation, then max-pooling by 2, which pads an odd
    axis at its start. A rising activation commutes with pooling, and is cheaper after it.
    Normalisation cancels a convolution's bias, so there is none.
    """

    def __init__(self, shape: tuple[int, ...], classes: int, settings: NetworkSettings) -> None:
        super().__init__()
        axes, cnn = spatial_axes(shape, "a CNN"), settings.cnn
        pool, self.layout = _PARTS[axes]
        self.centring = Centring(*shape) if cnn.centred else nn.Identity()
        layers: list[nn.Module] = []
        leap = cnn.stride or 1 + (math.prod(shape[:axes]) > SMALL_IMAGE)
        first, shape = channels(shape), tuple(math.ceil(size / leap) for size in shape[:axes])
        for before, after in pairwise((first, *cnn.widths)):
            for index in range(cnn.convolutions):
                inputs, stride = after if index else before, 1 if layers else leap
                block = Convolution(
                    axes, inputs, after, stride, adn_ordering="N", norm="batch", bias=False
                )
                if axes == 3:
                    block.set_submodule("adn.N", NarrowNorm(after))
                layers.append(block)
                if index == cnn.convolutions - 1:
                    layers.append(pool(2, padding=tuple(size % 2 for size in shape)))
                layers.append(nn.LeakyReLU(cnn.slope, inplace=True))
            shape = tuple(math.ceil(size / 2) for size in shape)
        self.features = nn.Sequential(*layers)
        self.features.to(memory_format=self.layout)  # type: ignore[call-overload]
        head: list[nn.Module] = [nn.Flatten(), nn.Dropout(cnn.dropout)]
        for before, after in pairwise((cnn.widths[-1] * math.prod(shape), *cnn.dense, classes)):
            head += [nn.Linear(before, after), nn.LeakyReLU(cnn.slope)]
        self.head = nn.Sequential(*head[:-1])

    def forward(self, x: Tensor) -> Tensor:
        return self.head(
            self.features(with_channels(self.centring(x)).to(memory_format=self.layout))
        )

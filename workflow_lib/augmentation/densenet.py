"""DenseNet-BC (Huang et al. 2017) for images and volumes."""

import torch
from torch import Tensor, nn

from workflow_lib.augmentation.settings import NetworkSettings
from workflow_lib.augmentation.warps import channels, spatial_axes, with_channels

BLOCKS = 3
BOTTLENECK = 4  # a layer's inner width, in units of the growth
_PARTS = {
    2: (nn.Conv2d, nn.BatchNorm2d, nn.AvgPool2d, torch.channels_last),
    3: (nn.Conv3d, nn.BatchNorm3d, nn.AvgPool3d, torch.channels_last_3d),
}


class _Dense(nn.Sequential):
    """Appends its layers' output to its input."""

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([x, super().forward(x)], 1)


class DenseNet(nn.Module):
    """Samples (n, *shape) -> logits (n, classes). Transitions halve the channels."""

    def __init__(self, shape: tuple[int, ...], classes: int, settings: NetworkSettings) -> None:
        super().__init__()
        convolution, norm, pool, self.layout = _PARTS[spatial_axes(shape, "DenseNet")]
        growth, stride = settings.growth, settings.stride

        def activate(width: int) -> list[nn.Module]:
            return [norm(width), nn.ReLU(inplace=True)]

        def convolve(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Module:
            return convolution(inputs, outputs, size, stride, size // 2, bias=False)

        width, inner = 2 * growth, BOTTLENECK * growth
        layers = [convolve(channels(shape), width, 2 * stride + 1, stride)]
        for block in range(BLOCKS):
            if block:
                # Pooling commutes with a 1 × 1 convolution, and is cheaper first.
                layers += [*activate(width), pool(2, ceil_mode=True)]
                layers.append(convolve(width, width := width // 2, 1))
            for _ in range((settings.depth - 4) // (2 * BLOCKS)):
                narrow = [*activate(width), convolve(width, inner, 1)]
                layers.append(_Dense(*narrow, *activate(inner), convolve(inner, growth, 3)))
                width += growth
        self.features = nn.Sequential(*layers, *activate(width))
        self.features.to(memory_format=self.layout)  # type: ignore[call-overload]
        self.head = nn.Linear(width, classes)

    def forward(self, x: Tensor) -> Tensor:
        features = self.features(with_channels(x).to(memory_format=self.layout))
        return self.head(features.mean(tuple(range(2, features.ndim))))

"""Conv5_FC3 written plainly from its description: the baseline that our CNN is timed against."""

import math
from itertools import pairwise

from torch import nn

from workflow_lib.augmentation.settings import NetworkSettings


def plain_cnn(shape: tuple[int, ...], classes: int, settings: NetworkSettings) -> nn.Module:
    """Volumes (n, *shape) -> logits."""
    cnn = settings.cnn
    layers: list[nn.Module] = [nn.Unflatten(1, (1, shape[0]))]
    for before, after in pairwise((1, *cnn.widths)):
        layers += [nn.Conv3d(before, after, 3, padding=1), nn.BatchNorm3d(after), nn.ReLU()]
        pads = [pad for size in reversed(shape) for pad in (size % 2, 0)]
        layers += [nn.ZeroPad3d(pads)] * any(pads) + [nn.MaxPool3d(2)]  # type: ignore[arg-type]
        shape = tuple(math.ceil(size / 2) for size in shape)
    layers += [nn.Flatten(), nn.Dropout(cnn.dropout)]
    for before, after in pairwise((cnn.widths[-1] * math.prod(shape), *cnn.dense, classes)):
        layers += [nn.Linear(before, after), nn.ReLU()]
    return nn.Sequential(*layers[:-1])

"""Neural networks."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from torch import Tensor, nn

from workflow_lib.models.settings import ModelSettings


class Tanh(nn.Tanh):
    """tanh x = 2 sigmoid(2x) − 1: on some CPUs PyTorch's sigmoid is eight times faster."""

    def forward(self, x: Tensor) -> Tensor:
        return (2 * x).sigmoid_().mul(2).sub_(1)


ACTIVATIONS: dict[str, type[nn.Module]] = {"tanh": Tanh, "relu": nn.ReLU}
# A convolution and its transpose, by the number of axes.
CONVOLUTIONS = {
    1: (nn.Conv1d, nn.ConvTranspose1d),
    2: (nn.Conv2d, nn.ConvTranspose2d),
    3: (nn.Conv3d, nn.ConvTranspose3d),
}


def mlp(widths: Sequence[int], activation: str) -> nn.Sequential:
    """Linear layers through `widths`, with an activation between each two."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [nn.Linear(inputs, outputs), ACTIVATIONS[activation]()]
    return nn.Sequential(*layers[:-1])


def _pyramid(shape: tuple[int, ...], levels: int) -> list[tuple[int, ...]]:
    """`shape`, and what each of `levels` stride-2 convolutions leaves of it."""
    if len(shape) not in CONVOLUTIONS:
        raise ValueError(f"convolutions need samples with 1 to 3 axes, not of shape {shape}")
    return [tuple(math.ceil(size / 2**level) for size in shape) for level in range(levels + 1)]


def encoder_network(
    settings: ModelSettings, shape: tuple[int, ...], hidden: Sequence[int], outputs: int
) -> nn.Sequential:
    """From flat samples of the given `shape` to `outputs` numbers: (n, D) -> (n, outputs)."""
    if settings.network == "mlp":
        return mlp((math.prod(shape), *hidden, outputs), settings.activation)
    features = hidden[-1] * math.prod(_pyramid(shape, len(hidden))[-1])
    convolution, _ = CONVOLUTIONS[len(shape)]
    layers: list[nn.Module] = [nn.Unflatten(1, (1, *shape))]
    for before, after in pairwise((1, *hidden)):
        layers += [convolution(before, after, 3, 2, 1), ACTIVATIONS[settings.activation]()]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(features, outputs))


def decoder_network(settings: ModelSettings, shape: tuple[int, ...], copies: int) -> nn.Sequential:
    """The encoder's mirror, with `copies` outputs a feature: (n, d) -> (n, copies × D)."""
    dim, hidden = settings.latent_dim, settings.hidden[::-1]
    if settings.network == "mlp":
        return mlp((dim, *hidden, copies * math.prod(shape)), settings.activation)
    smallest, *larger = reversed(_pyramid(shape, len(hidden)))
    _, transposed = CONVOLUTIONS[len(shape)]
    start = (hidden[0], *smallest)
    layers: list[nn.Module] = [nn.Linear(dim, math.prod(start)), nn.Unflatten(1, start)]
    for (before, after), sizes in zip(pairwise((*hidden, copies)), larger, strict=True):
        extra: Any = tuple(1 - size % 2 for size in sizes)
        layers += [ACTIVATIONS[settings.activation](), transposed(before, after, 3, 2, 1, extra)]
    return nn.Sequential(*layers, nn.Flatten())

"""Neural networks."""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn


class Tanh(nn.Tanh):
    """tanh x = 2 sigmoid(2x) − 1: on some CPUs PyTorch's sigmoid is eight times faster."""

    def forward(self, x: Tensor) -> Tensor:
        return (2 * x).sigmoid_().mul(2).sub_(1)


ACTIVATIONS: dict[str, type[nn.Module]] = {"tanh": Tanh, "relu": nn.ReLU}


def mlp(widths: Sequence[int], activation: str) -> nn.Sequential:
    """Linear layers through `widths`, with an activation between each two."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [nn.Linear(inputs, outputs), ACTIVATIONS[activation]()]
    return nn.Sequential(*layers[:-1])

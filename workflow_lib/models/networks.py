"""Neural networks."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from workflow_lib.models.settings import ModelSettings

Shape = tuple[int, ...]
Layers = list[nn.Module]


class Tanh(nn.Tanh):
    """tanh x = 2 sigmoid(2x) − 1: on some CPUs PyTorch's sigmoid is eight times faster."""

    def forward(self, x: Tensor) -> Tensor:
        return x.tanh() if x.is_cuda else (2 * x).sigmoid_().mul(2).sub_(1)


ACTIVATIONS: dict[str, type[nn.Module]] = {"tanh": Tanh, "relu": nn.ReLU}
# A convolution and its transpose, by the number of axes.
CONVOLUTIONS = {
    1: (nn.Conv1d, nn.ConvTranspose1d),
    2: (nn.Conv2d, nn.ConvTranspose2d),
    3: (nn.Conv3d, nn.ConvTranspose3d),
}


def mlp(widths: Sequence[int], activation: str) -> nn.Sequential:
    """Linear layers through `widths`, with an activation between each two."""
    layers: Layers = []
    for inputs, outputs in pairwise(widths):
        layers += [nn.Linear(inputs, outputs), ACTIVATIONS[activation]()]
    return nn.Sequential(*layers[:-1])


def _pyramid(shape: Shape, levels: int) -> list[Shape]:
    """`shape`, and what each of `levels` stride-2 convolutions leaves of it."""
    if len(shape) not in CONVOLUTIONS:
        raise ValueError(f"convolutions need samples with 1 to 3 axes, not of shape {shape}")
    return [tuple(math.ceil(size / 2**level) for size in shape) for level in range(levels + 1)]


def _mlp_encoder(shape: Shape, hidden: Sequence[int], outputs: int, activation: str) -> Layers:
    return list(mlp((math.prod(shape), *hidden, outputs), activation))


def _mlp_decoder(dim: int, hidden: Shape, shape: Shape, copies: int, activation: str) -> Layers:
    return list(mlp((dim, *hidden[::-1], copies * math.prod(shape)), activation))


def _strided_encoder(shape: Shape, hidden: Sequence[int], outputs: int, activation: str) -> Layers:
    features = hidden[-1] * math.prod(_pyramid(shape, len(hidden))[-1])
    convolution, _ = CONVOLUTIONS[len(shape)]
    layers: Layers = [nn.Unflatten(1, (1, *shape))]
    for before, after in pairwise((1, *hidden)):
        layers += [convolution(before, after, 3, 2, 1), ACTIVATIONS[activation]()]
    return [*layers, nn.Flatten(), nn.Linear(features, outputs)]


def _strided_decoder(dim: int, hidden: Shape, shape: Shape, copies: int, activation: str) -> Layers:
    smallest, *larger = reversed(_pyramid(shape, len(hidden)))
    _, transposed = CONVOLUTIONS[len(shape)]
    start = (hidden[-1], *smallest)
    layers: Layers = [nn.Linear(dim, math.prod(start)), nn.Unflatten(1, start)]
    for (before, after), sizes in zip(pairwise((*hidden[::-1], copies)), larger, strict=True):
        extra: Any = tuple(1 - size % 2 for size in sizes)
        layers += [ACTIVATIONS[activation](), transposed(before, after, 3, 2, 1, extra)]
    return [*layers, nn.Flatten()]


def _paper_core(shape: Shape, hidden: Sequence[int]) -> Shape:
    """The shape that the paper's encoder leaves of an image: (32, 4, 4) in its Table 2."""
    factor = 2 ** (len(hidden) - 1)
    if not hidden or len(shape) != 2 or any(size % factor or size < 4 * factor for size in shape):
        raise ValueError(
            f"the paper's network with {len(hidden)} layers needs images whose sides are multiples "
            f"of {factor} and at least {4 * factor}, not samples of shape {shape}"
        )
    return (hidden[-1], *(size // factor - 3 for size in shape))


def _glorot(layers: Layers) -> Layers:
    """Glorot's weights. With PyTorch's, little of an image reaches the end of seven tanh layers."""
    for layer in layers:
        if isinstance(layer, nn.Linear | nn.Conv2d | nn.ConvTranspose2d):
            nn.init.xavier_uniform_(layer.weight, nn.init.calculate_gain("tanh"))
    return layers


def _paper_encoder(shape: Shape, hidden: Sequence[int], outputs: int, activation: str) -> Layers:
    """The metric paper's Table 2, with the 4 × 4 kernels that its 512 features imply."""
    features = math.prod(_paper_core(shape, hidden))
    layers: Layers = [nn.Unflatten(1, (1, *shape))]
    for depth, (before, after) in enumerate(pairwise((1, *hidden)), 1):
        stride, padding = (2, 1) if depth < len(hidden) else (1, 0)
        layers += [nn.Conv2d(before, after, 4, stride, padding), ACTIVATIONS[activation]()]
    return _glorot([*layers, nn.Flatten(), nn.Linear(features, outputs)])


def _paper_decoder(dim: int, hidden: Shape, shape: Shape, copies: int, activation: str) -> Layers:
    core = _paper_core(shape, hidden)
    layers: Layers = [nn.Linear(dim, math.prod(core)), nn.Unflatten(1, core)]
    for depth, (before, after) in enumerate(pairwise((*hidden[::-1], hidden[0]))):
        stride, padding = (2, 1) if depth else (1, 0)
        layers += [ACTIVATIONS[activation](), nn.ConvTranspose2d(before, after, 4, stride, padding)]
    layers += [ACTIVATIONS[activation](), nn.Conv2d(hidden[0], copies, 3, 1, 1), nn.Flatten()]
    return _glorot(layers)


class Transpose(nn.Module):
    """Swaps the last two axes."""

    def forward(self, x: Tensor) -> Tensor:
        return x.mT


class FreeLSTM(nn.Module):
    """An LSTM with a constant input, from its two states: (n, 2 × width) -> (n, steps, width).

    The input's weights are part of the bias. Unlike `nn.LSTM`, it runs under `torch.vmap`.
    """

    def __init__(self, width: int, steps: int) -> None:
        super().__init__()
        self.width, self.steps = width, steps
        self.gates, self.tanh = nn.Linear(width, 4 * width), Tanh()

    def forward(self, states: Tensor) -> Tensor:
        hidden, cell = states.chunk(2, -1)
        outputs = []
        for _ in range(self.steps):
            gates, candidate = self.gates(hidden).split(3 * self.width, -1)
            write, keep, read = gates.sigmoid().chunk(3, -1)
            cell = keep * cell + write * self.tanh(candidate)
            hidden = read * self.tanh(cell)
            outputs.append(hidden)
        return torch.stack(outputs, 1)


def _sequence_encoder(shape: Shape, hidden: Sequence[int], outputs: int, activation: str) -> Layers:
    """The metric paper's Table 4. `hidden` holds the channels, then the width of the LSTM."""
    if len(shape) != 2 or not hidden:
        raise ValueError(
            f"a recurrent network needs `hidden`, and sequences (length, symbols), not {shape}"
        )
    length, channels = shape[0], (shape[1], *hidden[:-1])
    layers: Layers = [nn.Unflatten(1, shape), Transpose()]
    for depth, (before, after) in enumerate(pairwise(channels)):
        stride = 2 if depth else 1
        length = (length - 5) // stride + 1
        layers += [nn.Conv1d(before, after, 5, stride), ACTIVATIONS[activation]()]
    if length < 1:
        raise ValueError(f"a length of {shape[0]} is too short for {len(hidden) - 1} convolutions")
    return [*layers, nn.Flatten(), nn.Linear(channels[-1] * length, outputs)]


def _lstm_decoder(dim: int, hidden: Shape, shape: Shape, copies: int, activation: str) -> Layers:
    (length, symbols), width = shape, hidden[-1]
    layers: Layers = [nn.Linear(dim, 2 * width), ACTIVATIONS[activation](), FreeLSTM(width, length)]
    layers += [nn.Linear(width, symbols * copies), nn.Flatten()]
    return [*layers, nn.Unflatten(1, (length * symbols, copies)), Transpose(), nn.Flatten()]


class Corrected(nn.Module):
    """A linear map, plus an MLP through `widths` that starts at zero."""

    def __init__(self, widths: Sequence[int], activation: str) -> None:
        super().__init__()
        self.linear, self.correction = nn.Linear(widths[0], widths[-1]), mlp(widths, activation)
        for parameter in self.correction[-1].parameters():
            nn.init.zeros_(parameter)

    def forward(self, x: Tensor) -> Tensor:
        return self.linear(x) + self.correction(x)


def _score_encoder(shape: Shape, hidden: Sequence[int], outputs: int, activation: str) -> Layers:
    return [Corrected((*shape, *hidden, outputs), activation)]


def _score_decoder(dim: int, hidden: Shape, shape: Shape, copies: int, activation: str) -> Layers:
    return [Corrected((dim, *hidden[::-1], *shape), activation)]


# The layers of an encoder and of a decoder, by the `network` setting.
NETWORKS = {
    "mlp": (_mlp_encoder, _mlp_decoder),
    "convolutional": (_strided_encoder, _strided_decoder),
    "paper": (_paper_encoder, _paper_decoder),
    "recurrent": (_sequence_encoder, _lstm_decoder),
    "components": (_score_encoder, _score_decoder),
}


def encoder_network(
    settings: ModelSettings, shape: Shape, hidden: Sequence[int], outputs: int
) -> nn.Sequential:
    """From flat samples of the given `shape` to `outputs` numbers: (n, D) -> (n, outputs)."""
    encoder, _ = NETWORKS[settings.network]
    return nn.Sequential(*encoder(shape, hidden, outputs, settings.activation))


def decoder_network(settings: ModelSettings, shape: Shape, copies: int) -> nn.Sequential:
    """From codes to `copies` outputs a feature: (n, d) -> (n, copies × D)."""
    _, decoder = NETWORKS[settings.network]
    layers = decoder(settings.latent_dim, settings.hidden, shape, copies, settings.activation)
    if settings.likelihood == "categorical":
        layers += [nn.Unflatten(1, (-1, shape[-1])), nn.LogSoftmax(-1), nn.Flatten()]
    return nn.Sequential(*layers)

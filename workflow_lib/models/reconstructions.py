"""Reconstruction terms: the cost of the decoder's output as a copy of the sample."""

import math
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn
from torch.nn import functional

from workflow_lib.models.networks import encoder_network
from workflow_lib.models.settings import ModelSettings
from workflow_lib.models.terms import Pass, Term, critic_loss, frozen

if TYPE_CHECKING:
    from workflow_lib.models.vae import VAE


class NegativeLikelihood(Term):
    """−log p(x | z)."""

    def forward(self, model: "VAE", seen: Pass, draws: Tensor) -> Tensor:
        return -model.likelihood.log_density(seen.x, seen.output)


class _Separable(nn.Module):
    """One matrix (old size, new size) along each of a tensor's last axes."""

    def __init__(self, matrices: list[Tensor]) -> None:
        super().__init__()
        self.axes = len(matrices)
        for axis, matrix in enumerate(matrices):
            self.register_buffer(f"axis{axis}", matrix, persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        for matrix in reversed(list(self.buffers())):
            x = (x @ matrix).movedim(-1, -self.axes)
        return x


def _sliding(size: int, window: Tensor, stride: int = 1) -> Tensor:
    """The matrix of a convolution without padding."""
    return torch.eye(size).unfold(1, len(window), stride) @ (window / window.sum())


class StructuralDissimilarity(Term):
    """D (1 − MS-SSIM) for samples of D values in [0, 1] (Wang et al.; Snell et al.).

    There are as many of the five scales as the window fits, with their weights renormalised.
    """

    WINDOW, DEVIATION = 7, 1.5
    WEIGHTS = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333)
    LUMINANCE, CONTRAST = 0.01**2, 0.03**2

    def __init__(self, settings: ModelSettings, shape: tuple[int, ...]) -> None:
        super().__init__(settings, shape)
        self.shape, width = shape, min(self.WINDOW, *shape)
        window = torch.exp(-0.5 * ((torch.arange(width) - (width - 1) / 2) / self.DEVIATION) ** 2)
        weights = self.WEIGHTS[: 1 + int(math.log2(min(shape) / width))]
        self.weights = [weight / sum(weights) for weight in weights]
        shapes = [[size >> level for size in shape] for level in range(len(weights))]
        self.blurs = nn.ModuleList(_Separable([_sliding(n, window) for n in s]) for s in shapes)
        self.halvings = nn.ModuleList(
            _Separable([_sliding(n, torch.ones(2), 2) for n in s]) for s in shapes[:-1]
        )

    def similarity(self, x: Tensor, y: Tensor) -> Tensor:
        """MS-SSIM: (n, *shape) each -> (n,)."""
        logs = []
        for level, (blur, weight) in enumerate(zip(self.blurs, self.weights, strict=True)):
            if level:
                x, y = self.halvings[level - 1](x), self.halvings[level - 1](y)
            mean_x, mean_y = blur(x), blur(y)
            product, squares = 2 * mean_x * mean_y, mean_x * mean_x + mean_y * mean_y
            index = (2 * blur(x * y) - product + self.CONTRAST) / (
                blur(x * x + y * y) - squares + self.CONTRAST
            )
            if level == len(self.weights) - 1:
                index = index * (product + self.LUMINANCE) / (squares + self.LUMINANCE)
            logs.append(weight * index.flatten(1).mean(1).clamp(min=1e-6).log())
        return torch.stack(logs).sum(0).exp()

    def forward(self, model: "VAE", seen: Pass, draws: Tensor) -> Tensor:
        x, y = (t.unflatten(1, self.shape) for t in (seen.x, model.likelihood.mean(seen.output)))
        return seen.x.shape[1] * (1 - self.similarity(x, y))


class CriticFeatures(Term):
    """The squared distance in the first layer of a critic of real and generated samples.

    The decoder also learns to pass its samples from the prior as real (VAE-GAN, Larsen et al.).
    The critic is convolutional under any network: a dense one's features soon keep only what
    tells real from generated. They count in units of their variance over the batch.
    """

    DRAWS_PER_CODE = 1
    CHANNELS = (8, 16)

    def __init__(self, settings: ModelSettings, shape: tuple[int, ...]) -> None:
        super().__init__(settings, shape)
        parts = ModelSettings(network="convolutional", activation="relu")
        critic = [
            nn.LeakyReLU(0.2) if isinstance(layer, nn.ReLU) else layer
            for layer in encoder_network(parts, shape, self.CHANNELS, 1)
        ]
        self.body, self.head = nn.Sequential(*critic[:3]), nn.Sequential(*critic[3:])

    def forward(self, model: "VAE", seen: Pass, draws: Tensor) -> Tensor:
        made = model.likelihood.mean(model.decoder(model.posterior.from_normal(draws[:, 0])))
        features = self.body(torch.cat([seen.x, made.detach()]))
        real = features[: len(made)].detach().flatten(1)
        copied = frozen(self.body, model.likelihood.mean(seen.output)).flatten(1)
        spread = seen.average((real - seen.average(real)).square()).mean()
        # An epoch's last batch may be a single sample, which has no spread.
        spread = spread + seen.average(real.square()).mean() / seen.present.sum() ** 2 + 1e-6
        distance = (copied - real).square().mean(1) * (0.5 * seen.x.shape[1] / spread)
        caught = functional.softplus(-frozen(self.head, frozen(self.body, made))[:, 0])
        cost = distance + model.settings.critic_weight * caught
        return cost + critic_loss(self.head(features), seen)


RECONSTRUCTIONS: dict[str, type[Term]] = {
    "likelihood": NegativeLikelihood,
    "ms-ssim": StructuralDissimilarity,
    "features": CriticFeatures,
}

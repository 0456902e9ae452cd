"""Likelihoods p(x | z), as functions of the decoder's output."""

from typing import Protocol

import torch
from torch import Tensor
from torch.nn import functional

from workflow_lib.models.densities import gaussian_log_density


class Likelihood(Protocol):
    """`output` is the decoder's (..., outputs_per_feature × D); samples are flat, (..., D)."""

    outputs_per_feature: int

    def log_density(self, x: Tensor, output: Tensor) -> Tensor:
        """log p(x | z), shape (...)."""

    def score(self, x: Tensor, output: Tensor) -> Tensor:
        """The gradient of log p(x | z) in the output, with the output's shape."""

    def mean(self, output: Tensor) -> Tensor:
        """E[x | z], shape (..., D)."""


class GaussianLikelihood:
    """Independent normals: the output holds all means, then all log-variances."""

    outputs_per_feature = 2

    def log_density(self, x: Tensor, output: Tensor) -> Tensor:
        return gaussian_log_density(x, *output.chunk(2, -1))

    def score(self, x: Tensor, output: Tensor) -> Tensor:
        mean, log_variance = output.chunk(2, -1)
        pull = (x - mean) * torch.exp(-log_variance)
        return torch.cat([pull, 0.5 * (pull * (x - mean) - 1)], -1)

    def mean(self, output: Tensor) -> Tensor:
        return output.chunk(2, -1)[0]


class BernoulliLikelihood:
    """Independent pixels in [0, 1]: the output holds their logits."""

    outputs_per_feature = 1

    def log_density(self, x: Tensor, output: Tensor) -> Tensor:
        return (x * output - functional.softplus(output)).sum(-1)

    def score(self, x: Tensor, output: Tensor) -> Tensor:
        return x - output.sigmoid()

    def mean(self, output: Tensor) -> Tensor:
        return output.sigmoid()


class CategoricalLikelihood:
    """Independent symbols, one-hot on a sample's last axis: the output holds log-probabilities."""

    outputs_per_feature = 1

    def log_density(self, x: Tensor, output: Tensor) -> Tensor:
        return (x * output).sum(-1)

    def score(self, x: Tensor, output: Tensor) -> Tensor:
        return x.expand_as(output)

    def mean(self, output: Tensor) -> Tensor:
        return output.exp()


LIKELIHOODS: dict[str, Likelihood] = {
    "gaussian": GaussianLikelihood(),
    "fitted": GaussianLikelihood(),  # the decoder's last layer supplies the log-variances
    "bernoulli": BernoulliLikelihood(),
    "categorical": CategoricalLikelihood(),
}

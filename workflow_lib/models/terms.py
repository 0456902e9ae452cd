"""What a training step shows to the parts that add a term to the loss."""

from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from workflow_lib.models.settings import ModelSettings

if TYPE_CHECKING:
    from workflow_lib.models.vae import VAE


class Pass(NamedTuple):
    """One batch's way through a model."""

    x: Tensor  # (n, D)
    mean: Tensor  # (n, d), of q(z | x)
    log_variance: Tensor  # (n, d)
    z: Tensor  # (n, d): what the decoder saw
    output: Tensor  # the decoder's at z
    divergence: Tensor  # (n,): KL(q ‖ p), or an estimate of it
    present: Tensor  # (n,): 1 for a sample, then 0 for padding

    def average(self, values: Tensor) -> Tensor:
        """The mean of `values` (n, ...) over the samples that are present."""
        return (values.movedim(0, -1) * self.present).sum(-1) / self.present.sum()


class Term(nn.Module):
    """A part of the loss. It may own parameters, which the one optimiser trains."""

    DRAWS_PER_CODE = 0  # normal draws that `forward` needs

    def __init__(self, settings: ModelSettings, shape: tuple[int, ...]) -> None:
        super().__init__()

    def forward(self, model: "VAE", seen: Pass, draws: Tensor) -> Tensor:
        """The cost of each sample (n,), or one for all (); `draws` is (n, DRAWS_PER_CODE, d)."""
        raise NotImplementedError


def frozen(network: nn.Module, inputs: Tensor) -> Tensor:
    """The network's output, with a gradient for the `inputs` but none for its weights."""
    weights = {name: weight.detach() for name, weight in network.named_parameters()}
    return torch.func.functional_call(network, weights, (inputs,))


def critic_loss(logits: Tensor, seen: Pass) -> Tensor:
    """The cross-entropy of telling the first half of `logits` (2n, 1) from the second, ().

    At its minimum a logit is the log-ratio of the halves' densities. The result has that loss's
    gradient and the value 0: one step then updates both players, and reports the model's loss.
    """
    first, second = logits[:, 0].chunk(2)
    loss = seen.average(functional.softplus(-first) + functional.softplus(second))
    return loss - loss.detach()

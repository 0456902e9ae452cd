"""The one training loop."""

import math

import torch
from torch import Tensor

from workflow_lib.models.settings import TrainingSettings
from workflow_lib.models.vae import VAE
from workflow_lib.runtime import progress


def train(model: VAE, x: Tensor, settings: TrainingSettings, seed: int) -> list[float]:
    """Fit `model` in place to samples `x` (n, ...), on their device; return each epoch's loss."""
    model.to(x.device).train()
    generator = torch.Generator(x.device).manual_seed(seed)
    optimiser = torch.optim.Adam(model.parameters(), settings.learning_rate, fused=True)
    losses = []
    for epoch in progress(range(settings.epochs), "training epochs"):
        total = x.new_zeros(())
        order = torch.randperm(len(x), generator=generator, device=x.device)
        for rows in order.split(settings.batch_size):
            loss = model.loss(x[rows], generator)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            total += loss.detach() * len(rows)
        losses.append(total.item() / len(x))
        if not math.isfinite(losses[-1]):
            raise FloatingPointError(f"training diverged in epoch {epoch + 1}; lower learning_rate")
    model.eval()
    return losses

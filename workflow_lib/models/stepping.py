"""One optimisation step for a stack of models."""

from collections.abc import Callable, Sequence
from itertools import chain

import torch
from torch import Tensor

from workflow_lib.models.vae import VAE

# Samples (m, n, ...), noise (m, n, k, d) and presence (m, n) of m models -> their losses (m,).
Step = Callable[[Tensor, Tensor, Tensor], Tensor]
# The same inputs -> the losses, and the gradients of each model's parameters.
Differentiate = Callable[..., tuple[Tensor, Sequence[Sequence[Tensor]]]]


def stacked_step(
    models: Sequence[VAE], optimiser: torch.optim.Optimizer, clip: float | None
) -> Step:
    """A step that updates `models`, and no other parameter of the `optimiser`.

    The models keep their own parameters, so one can leave without touching the others' state.
    """
    owned = [parameter for model in models for parameter in model.parameters()]
    differentiate = _alone(models[0], clip) if len(models) == 1 else _vectorised(models, clip)
    optimiser.zero_grad()  # it skips parameters that have no gradient

    def step(*batch: Tensor) -> Tensor:
        losses, shares = differentiate(*batch)
        for parameter, gradient in zip(owned, chain(*shares), strict=True):
            parameter.grad = gradient
        optimiser.step()
        return losses

    return step


def _gradients(losses: Tensor, parameters: Sequence[Tensor], clip: float | None) -> list[Tensor]:
    """Of `losses` (m,), each clipped on its own; for m > 1, `parameters` lead with that axis."""
    gradients = [g.contiguous() for g in torch.autograd.grad(losses.sum(), parameters)]
    if clip is not None:
        rows = [gradient.view(len(losses), -1) for gradient in gradients]
        norms = torch.stack([row.norm(dim=1) for row in rows]).norm(dim=0)
        factors = (clip / norms).clamp(max=1)[:, None]
        for row in rows:
            row.mul_(factors)
    return gradients


def _alone(model: VAE, clip: float | None) -> Differentiate:
    parameters = list(model.parameters())

    def differentiate(*batch: Tensor) -> tuple[Tensor, list[list[Tensor]]]:
        loss = model(*(part[0] for part in batch))[None]
        return loss.detach(), [_gradients(loss, parameters, clip)]

    return differentiate


def _vectorised(models: Sequence[VAE], clip: float | None) -> Differentiate:
    """One pass serves all models, whose parameters are stacked anew in each step."""
    names = [name for name, _ in models[0].named_parameters()]
    owned = [list(model.parameters()) for model in models]
    differing = {
        name: torch.stack(same)
        for name, first in models[0].named_buffers()
        for same in [[model.get_buffer(name) for model in models]]
        if not all(map(first.equal, same))
    }

    def loss(state: dict[str, Tensor], *batch: Tensor) -> Tensor:
        return torch.func.functional_call(models[0], state, batch)

    def differentiate(*batch: Tensor) -> tuple[Tensor, list[tuple[Tensor, ...]]]:
        stacked = [torch.stack(same) for same in zip(*owned, strict=True)]
        losses = torch.vmap(loss)(dict(zip(names, stacked, strict=True)) | differing, *batch)
        return losses.detach(), list(zip(*_gradients(losses, stacked, clip), strict=True))

    return differentiate

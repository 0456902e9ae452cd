"""One optimisation step for a stack of models."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from workflow_lib.models.optimiser import Optimiser
from workflow_lib.models.vae import VAE


def stacked_step(models: Sequence[VAE], optimiser: Optimiser) -> Callable[..., Tensor]:
    """A step of m models that the `optimiser` holds, which returns their losses (m,).

    It takes the optimiser's rates, samples (m, n, ...), noise (m, n, k, d) and presence (m, n).
    """
    first, alone = models[0], len(models) == 1
    names = [name for name, _ in first.named_parameters()]
    stacked = (parameter.detach().requires_grad_() for parameter in optimiser.parameters)
    parameters = list(first.parameters() if alone else stacked)
    state = dict(zip(names, parameters, strict=True)) | {
        name: torch.stack(same)
        for name, own in first.named_buffers()
        for same in [[model.get_buffer(name) for model in models]]
        if not (alone or name.startswith("basis.") or all(map(own.equal, same)))
    }

    def loss(state: dict[str, Tensor], *batch: Tensor) -> Tensor:
        first.vectorised = True
        try:
            return torch.func.functional_call(first, state, batch)
        finally:
            first.vectorised = False

    def step(rates: Tensor, *batch: Tensor) -> Tensor:
        losses = first(*(x[0] for x in batch))[None] if alone else torch.vmap(loss)(state, *batch)
        optimiser.step(torch.autograd.grad(losses.sum(), parameters), rates)
        return losses.detach()

    return step

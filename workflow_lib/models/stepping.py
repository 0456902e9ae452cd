"""One optimisation step for a stack of models."""

from collections.abc import Callable, Sequence
from itertools import chain

import torch
from torch import Tensor

from workflow_lib.models.vae import VAE

# Samples (m, n, ...), noise (m, n, k, d) and presence (m, n) of m models -> their losses (m,).
Step = Callable[[Tensor, Tensor, Tensor], Tensor]


def stacked_step(
    models: Sequence[VAE], optimiser: torch.optim.Optimizer, clip: float | None
) -> Step:
    """A step that updates `models`, and no other parameter of the `optimiser`.

    The models keep their own parameters. Several are stacked anew in each step, so that one
    vectorised pass serves them all and a model can leave without touching the others' state.
    """
    names = [name for name, _ in models[0].named_parameters()]
    owned: list[list[Tensor]] = [list(model.parameters()) for model in models]
    optimiser.zero_grad()  # it skips parameters that have no gradient

    def loss(parameters: list[Tensor], *batch: Tensor) -> Tensor:
        return torch.func.functional_call(
            models[0], dict(zip(names, parameters, strict=True)), batch
        )

    def step(x: Tensor, noise: Tensor, present: Tensor) -> Tensor:
        if len(models) == 1:
            stacked, losses = owned[0], models[0](x[0], noise[0], present[0])[None]
        else:
            stacked = [torch.stack(same) for same in zip(*owned, strict=True)]
            losses = torch.vmap(loss)(stacked, x, noise, present)
        gradients = [g.contiguous() for g in torch.autograd.grad(losses.sum(), stacked)]
        if clip is not None:
            rows = [gradient.view(len(models), -1) for gradient in gradients]
            norms = torch.stack([row.norm(dim=1) for row in rows]).norm(dim=0)
            factors = (clip / norms).clamp(max=1)[:, None]
            for row in rows:
                row.mul_(factors)
        shares = [gradients] if len(models) == 1 else zip(*gradients, strict=True)
        for parameter, gradient in zip(chain(*owned), chain(*shares), strict=True):
            parameter.grad = gradient
        optimiser.step()
        return losses.detach()

    return step

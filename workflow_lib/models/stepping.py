"""One optimisation step for a stack of models."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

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


@contextmanager
def fast_products(size: int) -> Iterator[None]:
    """Send float32 matrix products to oneDNN, which on AMD's CPUs is twice as fast as MKL.

    That pays from a `size` of about 128³, the rows times the entries of the largest weight matrix.
    The switch allows bfloat16, but oneDNN keeps float32 unless the CPU has AMX units.
    """
    cpu, matmul = torch.cpu.get_capabilities(), torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    before = matmul.fp32_precision
    if size >= 128**3 and cpu.get("avx512_bf16") and not cpu.get("amx_bf16"):
        matmul.fp32_precision = "bf16"
    try:
        yield
    finally:
        matmul.fp32_precision = before

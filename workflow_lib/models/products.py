"""The quickest float32 matrix products that the CPU has."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn


@contextmanager
def fast_products(model: nn.Module, rows: int) -> Iterator[None]:
    """Send float32 matrix products to oneDNN, which on AMD's CPUs is twice as fast as MKL.

    That pays once `rows` times the entries of the largest weight matrix reach about 128³.
    The switch allows bfloat16, but oneDNN keeps float32 unless the CPU has AMX units.
    """
    cpu, matmul = torch.cpu.get_capabilities(), torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    before = matmul.fp32_precision
    size = rows * max(weight.numel() for weight in model.parameters())
    if size >= 128**3 and cpu.get("avx512_bf16") and not cpu.get("amx_bf16"):
        matmul.fp32_precision = "bf16"
    try:
        yield
    finally:
        matmul.fp32_precision = before

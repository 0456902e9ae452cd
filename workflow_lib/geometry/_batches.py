"""Checks on batches of points, and chunking that bounds memory."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce

import torch
from torch import Tensor

# Numbers in one chunk's largest temporary: a CPU wants its cache, a GPU wants to be full.
CPU_BUDGET = 2**21
GPU_BYTES_A_NUMBER = 100  # of the card's memory; a solve then peaks at about 40% of it
SHORT = 3  # entries

# Until it has freed one large block, glibc returns every chunk's temporaries to the system and
# faults them in again, which doubles a solve's time. The block is never touched.
torch.empty(30 * 2**20, dtype=torch.uint8, device="cpu")


@contextmanager
def plain() -> Iterator[None]:
    """No gradients, and no autocast of the caller's."""
    with (
        torch.no_grad(),
        torch.autocast("cpu", enabled=False),
        torch.autocast("cuda", enabled=False),
    ):
        yield


def chunked(
    function: Callable[..., Sequence[Tensor]], cost: int, *tensors: Tensor
) -> Sequence[Tensor]:
    """`function(*tensors)`, over slices of rows that need `cost` numbers each."""
    budget = CPU_BUDGET
    if tensors[0].is_cuda:
        memory = torch.cuda.get_device_properties(tensors[0].device).total_memory
        budget = memory // GPU_BYTES_A_NUMBER
    rows = max(1, budget // max(cost, 1))
    rows -= rows % 64 * (rows > 64)  # few shapes, for kernels that are compiled for each
    if len(tensors[0]) <= rows:
        return function(*tensors)
    outputs: list[Tensor] = []
    for first in range(0, len(tensors[0]), rows):
        parts = function(*(tensor[first : first + rows] for tensor in tensors))
        outputs = outputs or [part.new_empty(len(tensors[0]), *part.shape[1:]) for part in parts]
        for output, part in zip(outputs, parts, strict=True):
            output[first : first + rows] = part
    return outputs


def as_batches(**tensors: Tensor) -> Sequence[Tensor]:
    """The named tensors as equal batches (B, d), detached. A single point (d,) is repeated."""
    for name, tensor in tensors.items():
        if not isinstance(tensor, Tensor) or tensor.dtype not in (torch.float32, torch.float64):
            found = getattr(tensor, "dtype", type(tensor).__name__)
            raise TypeError(f"`{name}` must be a float32 or float64 torch tensor, not {found}")
        if tensor.ndim not in (1, 2) or tensor.shape[-1] == 0:
            raise ValueError(f"`{name}` must have shape (B, d) or (d,), not {tuple(tensor.shape)}")
    batches = [torch.atleast_2d(tensor.detach()) for tensor in tensors.values()]
    kinds = {(batch.shape[1], batch.dtype, batch.device) for batch in batches}
    if len(kinds) > 1 or len({len(batch) for batch in batches} - {1}) > 1:
        found = "; ".join(
            f"`{n}` is {tuple(t.shape)} {t.dtype} on {t.device}" for n, t in tensors.items()
        )
        raise ValueError(f"shapes, dtypes and devices must agree, but {found}")
    return torch.broadcast_tensors(*batches)


def as_cloud(name: str, points: Tensor) -> Tensor:
    """The argument `name` as a batch (n, d) of one or more finite points."""
    (points,) = as_batches(**{name: points})
    if not len(points) or not points.isfinite().all():
        raise ValueError(f"`{name}` must hold at least one point, and only finite values")
    return points


def as_box(box: Tensor, points: Tensor) -> tuple[Tensor, Tensor]:
    """The low and high corners (d,) of `box` (2, d), with the dtype and device of `points`."""
    box = torch.as_tensor(box).to(points)
    if box.shape != (2, points.shape[-1]) or not (box.isfinite() & (box[0] < box[1])).all():
        raise ValueError(f"`box` must be a low and a high corner, of shape (2, {points.shape[-1]})")
    return box[0], box[1]


def dot(a: Tensor, b: Tensor) -> Tensor:
    """Inner products over the last axis. Torch is slow to sum very short axes."""
    product = a * b
    if product.shape[-1] > SHORT:
        return product.sum(-1)
    return reduce(torch.add, product.unbind(-1))


def norm(vectors: Tensor) -> Tensor:
    """Euclidean norms over the last axis; faster than `Tensor.norm` for short vectors."""
    return dot(vectors, vectors).sqrt()

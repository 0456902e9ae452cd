"""Nearest neighbours in sample space."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

CHUNK, CHUNK_VALUES = 1024, 2**23  # the most rows, and numbers, that are read at once
ROUNDING = 1e-6  # of a distance, as a share of the sample's length


def nearest(
    x: np.ndarray | Tensor, references: np.ndarray | Tensor, others: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's Euclidean distance (n,) to its nearest reference, and that one's row (n,).

    With `others`, references that equal the sample do not count.
    """

    def chunks(samples: np.ndarray | Tensor, most: int) -> Iterator[Tensor]:
        step = max(1, min(CHUNK, most // math.prod(x.shape[1:])))
        for start in range(0, len(samples), step):
            values = np.asarray(samples[start : start + step]).astype(np.float64)
            yield torch.from_numpy(values).flatten(1)

    # Each chunk of `x` reads all the references, so only their chunks can be small at no cost.
    few = CHUNK_VALUES // 4
    parts = []
    for part in chunks(x, CHUNK_VALUES):
        between = torch.cat([torch.cdist(part, known) for known in chunks(references, few)], 1)
        if others:
            between[between <= ROUNDING * part.norm(dim=1, keepdim=True)] = math.inf
        parts.append(between.min(1))
    distances, rows = (torch.cat(values).numpy() for values in zip(*parts, strict=True))
    return distances, rows

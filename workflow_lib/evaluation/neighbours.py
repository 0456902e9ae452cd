"""Nearest neighbours in sample space."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

CHUNK, CHUNK_VALUES = 1024, 2**23  # the most rows, and numbers, that are read at once


def nearest(
    x: np.ndarray | Tensor, references: np.ndarray | Tensor
) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's Euclidean distance (n,) to its nearest reference, and that one's row (n,)."""

    step = max(1, min(CHUNK, CHUNK_VALUES // math.prod(x.shape[1:])))

    def chunks(samples: np.ndarray | Tensor) -> Iterator[Tensor]:
        for start in range(0, len(samples), step):
            values = np.asarray(samples[start : start + step]).astype(np.float64)
            yield torch.from_numpy(values).flatten(1)

    parts = [
        torch.cat([torch.cdist(part, known) for known in chunks(references)], 1).min(1)
        for part in chunks(x)
    ]
    distances, rows = (torch.cat(values).numpy() for values in zip(*parts, strict=True))
    return distances, rows

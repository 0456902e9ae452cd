"""Nearest neighbours in sample space."""

import numpy as np
import torch
from torch import Tensor

CHUNK = 1024


def nearest(
    x: np.ndarray | Tensor, references: np.ndarray | Tensor
) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's Euclidean distance (n,) to its nearest reference, and that one's row (n,)."""

    def flat(samples: np.ndarray | Tensor) -> Tensor:
        return torch.from_numpy(np.asarray(samples).astype(np.float64)).flatten(1)

    known = flat(references)
    parts = [
        torch.cdist(flat(x[start : start + CHUNK]), known).min(1)
        for start in range(0, len(x), CHUNK)
    ]
    distances, rows = (torch.cat(values).numpy() for values in zip(*parts, strict=True))
    return distances, rows

"""Samples that are read or made only when needed, so that memory does not grow with their number."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from workflow_lib.data.splits import Samples

Source = Callable[[np.ndarray], Tensor]  # rows (n,) -> their samples (n, ...), on any device
COPIED_VALUES = 2**22  # at once
GPU_SHARE = 0.2  # of the free memory, that samples may take up for good


@dataclass(frozen=True)
class View:
    """Some `rows` of a `source`. Like an array, except that indexing with many rows reads nothing."""

    source: Source
    rows: np.ndarray
    sample_shape: tuple[int, ...]

    @classmethod
    def of(cls, x: np.ndarray) -> "View":
        """All of an array, which may be a mapped file."""
        return cls(lambda rows: torch.from_numpy(x[rows]), np.arange(len(x)), x.shape[1:])

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self), *self.sample_shape)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Any) -> Any:
        rows = self.rows[index]
        return replace(self, rows=rows) if rows.ndim else self.source(rows[None])[0].cpu().numpy()

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.asarray(tensor(self).cpu().numpy(), dtype)

    def labelled(self, y: np.ndarray) -> Samples:
        return Samples(cast(np.ndarray, self), y)

    def fits(self, device: torch.device) -> bool:
        """Whether `device` is a GPU with room to keep all of these samples."""
        size = 4 * math.prod(self.shape)
        return device.type == "cuda" and size < GPU_SHARE * torch.cuda.mem_get_info(device)[0]

    def kept(self, device: torch.device) -> "View":
        """The same samples, held on `device` if it `fits` them."""
        if not self.fits(device):
            return self
        x = torch.empty(self.shape, device=device)
        copy_into(x, self)
        return View(lambda rows: x[rows], np.arange(len(x)), self.sample_shape)


def tensor(x: np.ndarray | View) -> Tensor:
    """The values of `x`, wherever they are."""
    return x.source(x.rows) if isinstance(x, View) else torch.from_numpy(x)


def copy_into(target: Tensor, x: np.ndarray | View) -> None:
    step = max(1, COPIED_VALUES // math.prod(x.shape[1:]))
    for start in range(0, len(x), step):
        target[start : start + step] = tensor(x[start : start + step])

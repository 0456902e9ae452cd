"""The post-hoc RBF network for a Gaussian decoder's precision (metric paper, Eq. 16, App. E.2)."""

from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save
from torch import Tensor

from workflow_lib.geometry import RBFDeviation
from workflow_lib.geometry._rbf_fit import clusters, fit_deviation
from workflow_lib.models.settings import PrecisionSettings


def fit_precision(
    codes: Tensor, log_variance: Tensor, settings: PrecisionSettings, seed: int
) -> RBFDeviation:
    """Fit σ(z) to a decoder's `log_variance` (n, D) at the training `codes` (n, d)."""
    centres, variances, _ = clusters(codes, settings.centres, seed, np.min)
    bandwidths = 1 / (settings.bandwidth_scale**2 * variances)
    return fit_deviation(
        codes, log_variance, centres, bandwidths, settings.variance_cap, settings.iterations
    )


def save_precision(network: RBFDeviation, folder: Path) -> None:
    tensors = vars(network) | {"floor": torch.tensor(network.floor, dtype=torch.float64)}
    (folder / "precision.safetensors").write_bytes(save(tensors))


def load_precision(
    folder: Path, dtype: torch.dtype, device: torch.device | str = "cpu"
) -> RBFDeviation:
    tensors = load_file(folder / "precision.safetensors")
    floor = tensors.pop("floor").item()
    return RBFDeviation(
        floor=floor, **{name: tensor.to(device, dtype) for name, tensor in tensors.items()}
    )

"""Saved CNNs, and their vote on new scans."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save

from workflow_lib.augmentation.classifiers import NETWORKS
from workflow_lib.augmentation.fitting import Fitted
from workflow_lib.augmentation.settings import NetworkSettings
from workflow_lib.augmentation.views import View
from workflow_lib.settings import Settings

FORMAT_VERSION = 2  # format 1 has no offsets


class _Description(Settings):
    format_version: int = FORMAT_VERSION
    shape: tuple[int, ...]
    labels: list[int]
    settings: NetworkSettings
    offsets: list[float] = []  # added to the logits


def save_classifier(
    fitted: Fitted, shape: tuple[int, ...], offsets: list[float], path: Path
) -> None:
    """One safetensors file, which describes the network in its header."""
    labels, settings = fitted.labels.tolist(), fitted.settings
    about = _Description(shape=shape, labels=labels, settings=settings, offsets=offsets)
    weights = {name: t.cpu().contiguous() for name, t in fitted.network.state_dict().items()}
    path.write_bytes(save(weights, {"description": about.model_dump_json()}))


def load_classifier(path: Path | str) -> Fitted:
    """A saved CNN, on the CPU. Loading runs no code from the file."""
    with safe_open(path, "pt") as file:
        about = _Description.model_validate_json(file.metadata()["description"])
    if about.format_version > FORMAT_VERSION:
        raise ValueError(f"{path} has a newer classifier format; upgrade latentbench")
    network = NETWORKS["CNN"](about.shape, len(about.labels), about.settings)
    network.load_state_dict(load_file(path))
    if about.offsets:
        list(network.parameters())[-1].data += torch.tensor(about.offsets)  # the last bias
    return Fitted(network, np.array(about.labels), about.settings)


def probabilities(files: Sequence[Path], x: np.ndarray) -> np.ndarray:
    """Each saved CNN's class probabilities (networks, n, classes), for equally common classes."""
    votes = [load_classifier(file).logits(View.of(x)).softmax(1) for file in files]
    return torch.stack(votes).numpy()

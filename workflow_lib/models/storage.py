"""Saved models: `model.safetensors` and `model.json`. Loading runs no code from either."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from workflow_lib.data.splits import Samples
from workflow_lib.models.own import build_model
from workflow_lib.models.posteriors import CONTEXT_GAIN, AutoregressivePosterior, PlanarPosterior
from workflow_lib.models.settings import ModelSettings
from workflow_lib.models.vae import VAE

# 2 added parts to the settings, and `own`; 3 scales a flow's context; 4 added `rescaled`.
FORMAT_VERSION = 4


def save_model(model: VAE, folder: Path) -> None:
    description = {
        "format_version": FORMAT_VERSION,
        "shape": model.shape,
        "settings": model.settings.model_dump(mode="json"),
        "own": list(model.own),
        "rescaled": model.rescaled,
    }
    (folder / "model.json").write_text(json.dumps(description, indent=2), encoding="utf-8")
    (folder / "model.safetensors").write_bytes(save(model.state_dict()))


@contextmanager
def _named(path: Path) -> Iterator[Path]:
    try:
        yield path
    except (SafetensorError, ValueError, RuntimeError, KeyError, TypeError) as error:
        raise ValueError(f"{path} is corrupt, or is another model's: {error}") from error


def _undo_context_gain(model: VAE) -> None:
    """Before format 3, a flow saw its context without the gain."""
    for part in model.modules():
        if isinstance(part, PlanarPosterior):
            part.head.weight.data /= CONTEXT_GAIN
        elif isinstance(part, AutoregressivePosterior):
            for step in part.steps:
                step.get_parameter("first.weight").data[:, part.dim :] /= CONTEXT_GAIN


def load_model(folder: Path | str, **files: Path | str) -> VAE:
    """The model saved in `folder`, on the CPU, with frozen weights.

    One that was built from a user's file needs that file again, as `prior=` or `model=`. It is run.
    """
    folder = Path(folder)
    with _named(folder / "model.json") as path:
        description = json.loads(path.read_bytes())
        version = int(description["format_version"])
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{folder} has model format {version}, but this release reads "
            f"up to {FORMAT_VERSION}; upgrade latentbench"
        )
    if set(own := description.get("own", [])) != set(files):
        needed = ", ".join(f"{kind}=FILE" for kind in own) or "no file"
        raise ValueError(f"to load {folder}, pass {needed}; only a file that you pass is run")
    with _named(path):
        settings, shape = ModelSettings(**description["settings"]), tuple(description["shape"])
    model = build_model(settings, shape, 0, files)
    if description.get("rescaled"):
        model.rescale()
    with _named(folder / "model.safetensors") as path:
        model.load_state_dict(load_file(path))
    if version < 3:
        _undo_context_gain(model)
    return model.eval().requires_grad_(False)


def save_codes(model: VAE, samples: Samples, folder: Path) -> None:
    """Store the posterior means of the training `samples`, with their labels."""
    codes = model.codes(torch.from_numpy(samples.x))
    np.savez(folder / "codes.npz", codes=codes.cpu().numpy(), labels=samples.y)


def load_codes(folder: Path) -> tuple[Tensor, np.ndarray]:
    """Training codes (n, d) and their labels (n,)."""
    arrays = np.load(folder / "codes.npz")
    return torch.from_numpy(arrays["codes"]), arrays["labels"]

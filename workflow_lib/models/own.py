"""Models that are built from users' files."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

import torch

from workflow_lib.methods import load_method, own_code
from workflow_lib.models.settings import ModelSettings, TrainingSettings
from workflow_lib.models.vae import VAE

# A user's files by kind: "prior" or "model", and "sampler".
Files = Mapping[str, Path | str]


def build_model(settings: ModelSettings, shape: tuple[int, ...], seed: int, files: Files) -> VAE:
    """A new model, from a user's "model" or "prior" file if `files` has one. That file is run."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)  # for the weights that a user's code draws
        if "model" in files:
            model = load_method(Path(files["model"]), "model")(settings, tuple(shape), seed)
            if not isinstance(model, VAE):
                raise TypeError(f"`model` must give a VAE, not a {type(model).__name__}")
            model.own = ("model",)
        elif "prior" in files:
            model = VAE(settings, shape, seed, load_method(Path(files["prior"]), "prior"))
            model.own = ("prior",)
        else:
            model = VAE(settings, shape, seed)
    return model


def training_for(model: VAE, settings: TrainingSettings) -> TrainingSettings:
    """A user's code trains alone and without a CUDA graph, so that any torch code will do."""
    return settings.model_copy(update={"stack": 1, "cuda_graph": False}) if model.own else settings


@contextmanager
def guarded(files: Files) -> Iterator[None]:
    """Turn a crash into a MethodError if a user's model or prior is in use."""
    with ExitStack() as stack:
        for kind in {"prior", "model"} & set(files):
            stack.enter_context(own_code(Path(files[kind])))
        yield

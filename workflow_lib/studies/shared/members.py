"""The models and samplers that a study can name: the built-in ones, then the user's own."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from workflow_lib.models import catalogue
from workflow_lib.models.settings import ModelSettings
from workflow_lib.pipeline.config import ConfigError, unknown, validated
from workflow_lib.settings import merged
from workflow_lib.studies.shared.study import Setup


def own_models(setup: Setup) -> dict[str, dict[str, Path]]:
    """Each of the user's priors and models by name, with its file by kind."""
    return {
        name: {kind: file}
        for kind in ("prior", "model")
        for name, file in setup.methods(kind, catalogue.MODELS).items()
    }


def own_samplers(setup: Setup) -> dict[str, Path]:
    return setup.methods("sampler", catalogue.SAMPLERS)


def member(
    name: str, shared: ModelSettings, changes: Mapping[str, Any], setup: Setup, key: str
) -> dict[str, Any]:
    """A model's name, settings and files, as a job's argument. `key` names it in the config."""
    own = own_models(setup)
    if name not in catalogue.MODELS and name not in own:
        raise ConfigError(f"config: {key}: {unknown('model', name, [*catalogue.MODELS, *own])}")
    files = own.get(name, {})
    parts = {"prior": "own"} if "prior" in files else catalogue.MODELS.get(name, {})
    values = merged(merged(shared.model_dump(), parts), changes)
    settings = validated(ModelSettings, values, f"{key}.{name}.")
    if (settings.prior == "own") != ("prior" in files):
        raise ConfigError(f"config: {key}.{name}: the prior `own` is for methods of kind prior")
    return {"name": name, "settings": settings, "files": files}

"""The models and samplers that a study can name: the built-in ones, then the user's own.

Also the jobs that train them.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from workflow_lib.models import catalogue
from workflow_lib.models.settings import ModelSettings, TrainingSettings
from workflow_lib.pipeline.config import ConfigError, unknown, validated
from workflow_lib.pipeline.jobs import Job
from workflow_lib.settings import Context, merged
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


def one_model(
    label: str, data: Job, parts: ModelSettings, training: TrainingSettings, seed: int, setup: Setup
) -> Job:
    """The job whose folder is one trained model. If that diverges, the job has failed."""
    members = [{"name": "model", "settings": parts}]
    return Job(
        "train",
        label,
        data=data,
        members=members,
        training=training,
        seeds=[seed],
        device=setup.device,
    )


def repeated(
    label: str,
    data: Job,
    members: Mapping[str, ModelSettings] | Sequence[Mapping[str, Any]],
    training: TrainingSettings,
    repeats: int,
    context: Context,
    setup: Setup,
    **options: Any,
) -> Job:
    """The job that trains each of `members` from several seeds; `repeats.trained` reads it."""
    if isinstance(members, Mapping):
        members = [{"name": name, "settings": parts} for name, parts in members.items()]
    options |= {"seeds": list(setup.seeds(repeats)), "context": context, "device": setup.device}
    return Job(
        "train_repeats", label, "train", data=data, members=members, training=training, **options
    )


def soap(epochs: int, batch_size: int, learning_rate: float = 0.01) -> dict[str, Any]:
    """The `training` of a scale below `paper`, which keeps its source's Adam recipe."""
    sizes = {"epochs": epochs, "batch_size": batch_size, "learning_rate": learning_rate}
    return {"optimiser": "soap", "patience": None} | sizes

"""A training step of each named model, timed beside pythae's."""

from typing import Any

from pydantic import Field, PositiveInt

from workflow_lib.evaluation.claims import About
from workflow_lib.models.catalogue import MODELS, compose
from workflow_lib.pipeline.config import ConfigError, unknown
from workflow_lib.pipeline.jobs import Job
from workflow_lib.settings import Settings, Several
from workflow_lib.studies.family.family_plan import NETWORKS
from workflow_lib.studies.shared.study import Setup, Study


class FamilySpeedSettings(Settings):
    """The defaults are the networks and batches of the `family` study."""

    repeats: PositiveInt = Field(3, description="Each has its own weights and images")
    models: Several[str] = Field(tuple(MODELS), description="Built-in ones")
    latent_dim: int = Field(NETWORKS.latent_dim, ge=2, multiple_of=2, description="An even d")
    hidden: tuple[PositiveInt, ...] = Field(NETWORKS.hidden, description="Widths of the MLPs")
    batch_size: int = Field(128, ge=2, le=4000, description="Images a step")
    steps: PositiveInt = Field(11, description="Timed steps, in turn; the median counts")


def plan(settings: FamilySpeedSettings, setup: Setup) -> dict[str, Any]:
    for name in set(settings.models) - set(MODELS):
        raise ConfigError(f"config: settings.family_speed.models: {unknown('model', name, MODELS)}")
    shared = NETWORKS.model_dump() | settings.model_dump(include={"latent_dim", "hidden"})
    models = {name: compose(name, shared) for name in settings.models}
    if "HVAE" in models:
        models["HVAE, forces detached"] = compose("HVAE", shared, flow={"detach_forces": True})
    runs = [
        Job(
            "time_family",
            f"seed{seed}",
            data=setup.prepared("mnist-5k"),
            context={"dataset": "mnist-5k", "seed": seed},
            models=models,
            batch_size=settings.batch_size,
            steps=settings.steps,
        )
        for seed in setup.seeds(settings.repeats)
    ]
    return {"runs": runs}


STUDY = Study(
    About(
        name="family_speed",
        title="Speed of the VAE family beside pythae",
        question="How does a training step compare with pythae's?",
        description=(
            "CPU time on one thread of a training step, for this project and pythae 0.1.2 in one "
            "process, with the same encoder, decoder and batch. `make peers` installs pythae."
        ),
    ),
    FamilySpeedSettings,
    {
        "laptop": {"repeats": 1, "steps": 5},
        "smoke": {"repeats": 1, "latent_dim": 2, "hidden": [8], "batch_size": 4, "steps": 1},
    },
    plan,
    by_default=False,
)

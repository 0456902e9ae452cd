"""Time, memory and accuracy of every feature that users wait for, beside its fastest peer."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from workflow_lib.evaluation.claims import About
from workflow_lib.models.settings import PrecisionSettings, TrainingSettings
from workflow_lib.pipeline.config import unknown
from workflow_lib.pipeline.jobs import Job
from workflow_lib.settings import Settings, Several
from workflow_lib.studies.shared.latent_metrics import ChainSettings, chains
from workflow_lib.studies.shared.study import Setup, Study
from workflow_lib.studies.speed.catalogue import FACTOR, FEATURES, RACE

# Code that only other processes run, which a job's hash would miss.
LAUNCHED = [
    Path(__file__).parents[2] / name for name in ("pipeline/launch.py", "models/trainer.py")
]


class FeatureSettings(Settings):
    """Each feature is one job, which runs alone."""

    features: Several[str] = Field(tuple(FEATURES), description="The rows of the table")
    repeats: PositiveInt = Field(3, description="Each has its own inputs")
    races: PositiveInt = Field(3, description="Repeats that also train against pythae for minutes")
    turns: PositiveInt = Field(
        3, description="Timings of a short call at the usual size; the least counts"
    )
    usual_only: tuple[str, ...] = Field(
        ("clusters",), description="No large size for these, whose peer takes too long there"
    )
    shrink: PositiveFloat = Field(1, description="Factor on every usual size")
    dataset: Literal["fashion-mnist", "mnist", "mnist-5k"] = Field(
        "fashion-mnist", description="The images"
    )
    epochs: PositiveInt = Field(20, description="Of the VAE whose latent geometry is timed")

    @model_validator(mode="after")
    def _known(self) -> Self:
        for name in set(self.features) - set(FEATURES):
            raise ValueError(unknown("feature", name, FEATURES))
        return self


def plan(settings: FeatureSettings, setup: Setup) -> dict[str, Any]:
    chain = ChainSettings(
        dataset=settings.dataset,
        classes=(2, 5, 8),
        latent_dims=(2,),
        repeats=settings.repeats,
        training=TrainingSettings(epochs=settings.epochs),
        precision=PrecisionSettings(bandwidth_scale=2.5),  # as in the solvers study
    )
    images, runs = setup.prepared(settings.dataset), []
    for seed, space in zip(setup.seeds(settings.repeats), chains(chain, setup), strict=True):
        for name in settings.features:
            feature = FEATURES[name]
            if feature == RACE and seed not in setup.seeds(settings.races):
                continue
            size = max(1, round(settings.shrink * feature.size))
            job = Job(
                "time_feature",
                f"{name}-seed{seed}",
                name=name,
                inputs={"images": images, "metrics": space.metrics}.get(feature.needs),
                sizes=[size, FACTOR * size][
                    : 1 + (feature.grows and name not in settings.usual_only)
                ],
                launched=LAUNCHED if feature.area == "workflow" else [],
                turns=settings.turns,
                seed=seed,
            )
            runs.append(job)
    return {"runs": runs}


STUDY = Study(
    About(
        name="speed",
        title="Speed of every feature",
        question="How fast is each feature beside its fastest peer?",
        description=(
            "CPU time on one thread, peak memory and accuracy of each feature, at a usual size and "
            "at ten times that, beside the fastest peer that is installed or else a plain baseline. "
            "`make peers` installs most peers."
        ),
    ),
    FeatureSettings,
    {
        "reference": {"races": 1, "turns": 2},
        "laptop": {
            "repeats": 1,
            "dataset": "mnist-5k",
            "features": ["PCA", "VAE", "geodesics, conformal", "reading a table"],
            "shrink": 0.3,
        },
        "smoke": {
            "repeats": 1,
            "dataset": "mnist-5k",
            "features": ["PCA", "reading a table"],
            "shrink": 0.02,
            "turns": 1,
        },
    },
    plan,
    by_default=False,
)

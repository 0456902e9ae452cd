"""The metric paper's chain from images to two calibrated metrics, which several studies share."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field, PositiveInt

from workflow_lib.models.settings import (
    ADAM,
    CalibrationSettings,
    ModelSettings,
    PrecisionSettings,
    TrainingSettings,
)
from workflow_lib.pipeline.jobs import Job
from workflow_lib.settings import Context, Scale, Settings, Several
from workflow_lib.studies.shared.members import one_model, soap
from workflow_lib.studies.shared.study import Setup

# The chain's sizes below the `paper` scale. Studies that share them share their models.
CHAIN_SCALES: dict[Scale, dict[str, Any]] = {
    "reference": {"repeats": 3, "training": soap(20, 256, 0.005)},
    "laptop": {
        "dataset": "mnist-5k",
        "repeats": 1,
        "training": soap(50, 200, 0.005),
        "precision": {"centres": 25},
    },
    "smoke": {
        "dataset": "mnist-5k",
        "repeats": 1,
        "latent_dims": [2, 3],
        "training": soap(8, 200),
        "precision": {"centres": 10, "iterations": 20, "bandwidth_scale": 2.5},
    },
}


class LatentSettings(Settings):
    """Models and metrics for any prepared data (metric paper, App. E.2)."""

    components: PositiveInt = Field(100, description="Whitened principal components")
    latent_dims: Several[PositiveInt] = Field((2, 3, 5, 10), description="One VAE for each d")
    hidden: tuple[PositiveInt, ...] = Field(
        (128, 128), min_length=1, description="Widths of the tanh layers"
    )
    repeats: PositiveInt = Field(5, description="VAEs for each d, from different seeds")
    training: TrainingSettings = ADAM
    precision: PrecisionSettings = PrecisionSettings()
    calibration: CalibrationSettings = CalibrationSettings()


class ChainSettings(LatentSettings):
    """The same, on images (metric paper, section 6.3)."""

    dataset: Literal["mnist", "mnist-5k", "fashion-mnist"] = Field(
        "mnist", description="The images"
    )
    classes: Several[Annotated[int, Field(ge=0, le=9)]] = Field(
        (0, 1, 2), description="The classes to keep"
    )
    components: int = Field(100, ge=1, le=784, description="Whitened principal components")


@dataclass(frozen=True)
class Chain:
    """The jobs behind one pair of metrics."""

    label: str
    context: Context
    data: Job
    model: Job
    metrics: Job


def chains(settings: ChainSettings, setup: Setup) -> list[Chain]:
    """One chain for each repeat and latent dimension."""
    images = setup.prepared(settings.dataset, sorted(settings.classes))
    data = Job("whiten", settings.dataset, data=images, components=settings.components)
    return chains_on(data, settings.dataset, settings, setup)


def chains_on(data: Job, dataset: str, settings: LatentSettings, setup: Setup) -> list[Chain]:
    """The chains on `data`, a job that writes `Splits` of vectors on a common scale."""
    result = []
    for seed in setup.seeds(settings.repeats):
        for d in sorted(settings.latent_dims):
            label = f"{dataset}-d{d}-seed{seed}"
            parts = ModelSettings(latent_dim=d, hidden=settings.hidden, prior="energy")
            model = one_model(label, data, parts, settings.training, seed, setup)
            precision = Job(
                "fit_precision", label, model=model, settings=settings.precision, seed=seed
            )
            metrics = Job(
                "calibrate", label, model=model, precision=precision, settings=settings.calibration
            )
            context: Context = {"dataset": dataset, "d": d, "seed": seed}
            result.append(Chain(label, context, data, model, metrics))
    return result

"""The RHVAE's training step and sampler, timed beside pythae's."""

import math
from typing import Any

from pydantic import Field, PositiveInt

from workflow_lib.evaluation.claims import About
from workflow_lib.pipeline.jobs import Job
from workflow_lib.settings import Settings, Several
from workflow_lib.studies.rhvae.small_vaes import ImageSet, small_set
from workflow_lib.studies.shared.study import Setup, Study

DIGITS = ImageSet("mnist-5k", tuple(range(10)))


class SpeedSettings(Settings):
    """Both libraries get the same weights, images and optimiser."""

    repeats: PositiveInt = Field(3, description="Each has its own weights and images")
    latent_dims: Several[PositiveInt] = Field((2, 10), description="Sampling uses the highest")
    batch_sizes: Several[PositiveInt] = Field((50, 200), description="At most 1,000")
    hidden: PositiveInt = Field(400, description="Width of each network's ReLU layer")
    steps: PositiveInt = Field(9, description="Timed steps, in turn; the median counts")
    epochs: PositiveInt = Field(100, description="Of the model whose metric is sampled")
    samples: PositiveInt = Field(100, description="Latent draws from each sampler")


def plan(settings: SpeedSettings, setup: Setup) -> dict[str, Any]:
    size = 10 * math.ceil(max(settings.batch_sizes) / 10)  # equal classes
    runs = [
        Job(
            "time_rhvae",
            f"seed{seed}",
            data=small_set("digits", DIGITS, size, seed, setup),
            context={"dataset": DIGITS.source, "seed": seed},
            **settings.model_dump(exclude={"repeats"}),
        )
        for seed in setup.seeds(settings.repeats)
    ]
    return {"runs": runs}


STUDY = Study(
    About(
        name="rhvae_speed",
        title="Speed of the RHVAE beside pythae",
        question="How much faster is the RHVAE than pythae's?",
        description=(
            "CPU time on one thread of a training step and of sampling from the learned metric, "
            "for this project and pythae 0.1.2 in one process. `make peers` installs pythae."
        ),
    ),
    SpeedSettings,
    {
        "laptop": {"repeats": 1},
        "smoke": {
            "repeats": 1,
            "latent_dims": [2],
            "batch_sizes": [10],
            "hidden": 16,
            "steps": 1,
            "epochs": 2,
            "samples": 4,
        },
    },
    plan,
    by_default=False,
)

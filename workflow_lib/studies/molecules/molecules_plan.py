"""Geodesics and means between molecules (metric paper, section 6.5, App. E.6, Table 4)."""

from typing import Any

from pydantic import Field, PositiveInt

from workflow_lib.data.zinc_source import ZINC
from workflow_lib.evaluation.claims import About, Claim
from workflow_lib.models.settings import CalibrationSettings, ModelSettings, TrainingSettings
from workflow_lib.pipeline.jobs import Job
from workflow_lib.settings import Settings
from workflow_lib.studies.shared.members import repeated
from workflow_lib.studies.shared.study import METRIC_PAPER, Setup, Study


class MoleculesSettings(Settings):
    """The defaults are the paper's, where it states them."""

    molecules: int = Field(6400, ge=20, description="Strings to train on; the rest are held out")
    length: int = Field(30, ge=17, description="Leading characters kept of each string")
    width: PositiveInt = Field(128, description="Of the LSTM")
    repeats: PositiveInt = Field(5, description="VAEs, from different seeds")
    training: TrainingSettings = TrainingSettings()
    calibration: CalibrationSettings = CalibrationSettings()
    pairs: PositiveInt = Field(300, description="Random pairs of training codes to join")
    groups: PositiveInt = Field(20, description="Random groups of training codes to average")
    group_size: int = Field(10, ge=2, le=20, description="Codes in a group")


def plan(settings: MoleculesSettings, setup: Setup) -> dict[str, Any]:
    files = setup.files("zinc", ZINC)
    data = Job(
        "prepare_zinc", "zinc", files=files, count=settings.molecules, length=settings.length
    )
    parts = ModelSettings(
        latent_dim=3,
        network="recurrent",
        hidden=(32, 32, 32, settings.width),
        prior="energy",
        likelihood="categorical",
    )
    shared = {"data": data, "context": {"dataset": "zinc"}}
    models = repeated(
        "zinc",
        data,
        {"recurrent": parts},
        settings.training,
        settings.repeats,
        {"dataset": "zinc"},
        setup,
    )
    paths = Job(
        "trace_molecules",
        "zinc",
        **shared,
        models=models,
        calibration=settings.calibration,
        pairs=settings.pairs,
        groups=settings.groups,
        group_size=settings.group_size,
    )
    return {"models": models, "paths": paths}


_SECTION = f"{METRIC_PAPER}, section 6.5"

CLAIMS = {
    "paths_follow": Claim(
        text="Shortest paths between molecules respect the nonlinear structure of their codes",
        source=f"{_SECTION}, Figs. 7 and 14, Table 4",
        published="shown in 3D views",
        quantity="a path's largest distance to the held-out codes, geodesics over straight lines",
        below=1,
    ),
    "mean_follows": Claim(
        text="The shortest-path mean of molecules lies nearer the codes than the linear mean",
        source=f"{_SECTION}, Fig. 7",
        published="shown for one example",
        quantity="distance to the held-out codes, Fréchet means over linear means",
        below=1,
    ),
    "meaningful": Claim(
        text="Shortest paths give more meaningful interpolations between molecules",
        source=f"{_SECTION}, App. E.6",
        published="stated, not measured",
        quantity="characters by which a decoded string differs from the nearest held-out molecule, "
        "geodesics minus straight lines",
        below=0,
    ),
}

STUDY = Study(
    About(
        name="molecules",
        title="Geodesics and means between molecules",
        description=(
            "A VAE with a convolutional encoder, an LSTM decoder and an energy-based prior places "
            "the first characters of SMILES strings in three dimensions. This study compares "
            "geodesics and Fréchet means under the conformal metric with straight lines and linear "
            f"means, and decodes both ({_SECTION})."
        ),
        claims=CLAIMS,
    ),
    MoleculesSettings,
    {
        "reference": {"repeats": 3, "width": 64, "training": {"epochs": 110}},
        "laptop": {
            "repeats": 1,
            "width": 64,
            "training": {"epochs": 60},
            "pairs": 100,
            "groups": 5,
        },
        "smoke": {
            "molecules": 200,
            "width": 16,
            "repeats": 1,
            "training": {"epochs": 3},
            "pairs": 4,
            "groups": 1,
            "group_size": 3,
        },
    },
    plan,
    by_default=False,
)

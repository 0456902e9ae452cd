"""Geodesics and means between molecules (metric paper, section 6.5, App. E.6, Table 4)."""

from typing import Any

from pydantic import Field, PositiveInt

from workflow_lib.data.zinc_source import ZINC
from workflow_lib.evaluation.claims import About, Claim
from workflow_lib.models.settings import ADAM, CalibrationSettings, ModelSettings, TrainingSettings
from workflow_lib.pipeline.jobs import Job
from workflow_lib.settings import Context, Settings
from workflow_lib.studies.shared.members import repeated, soap
from workflow_lib.studies.shared.study import METRIC_PAPER, Setup, Study

PAPER, DENSE, WHOLE = "paper's LSTM", "dense", "whole molecules"  # the models
_DENSE = {"activation": "relu", "prior": "energy", "likelihood": "categorical", "beta": 0.3}


class Further(Settings):
    """A model beside the paper's, with dense networks and a weak divergence."""

    model: ModelSettings
    training: TrainingSettings


class MoleculesSettings(Settings):
    """The defaults are the paper's, where it states them."""

    molecules: int = Field(6400, ge=20, description="Strings to train on; the rest are held out")
    length: int = Field(30, ge=17, description="Leading characters kept of each string")
    width: PositiveInt = Field(128, description="Of the LSTM")
    repeats: PositiveInt = Field(5, description="VAEs, from different seeds")
    training: TrainingSettings = ADAM
    dense: Further | None = Field(
        Further(
            model=ModelSettings.model_validate(_DENSE | {"latent_dim": 3, "hidden": [256] * 3}),
            training=TrainingSettings(epochs=160, batch_size=320, learning_rate=0.008),
        ),
        description="On the same strings, and with d = 3 too; null for none",
    )
    whole: Further | None = Field(
        Further(
            model=ModelSettings.model_validate(_DENSE | {"latent_dim": 32, "hidden": [256] * 2}),
            training=TrainingSettings(epochs=40, batch_size=256, learning_rate=0.008),
        ),
        description="On strings that are not cut, and so can be valid; null for none",
    )
    calibration: CalibrationSettings = CalibrationSettings()
    pairs: PositiveInt = Field(300, description="Random pairs of training codes to join")
    groups: PositiveInt = Field(20, description="Random groups of training codes to average")
    group_size: int = Field(10, ge=2, le=20, description="Codes in a group")


def plan(settings: MoleculesSettings, setup: Setup) -> dict[str, Any]:
    files = setup.files("zinc", ZINC)
    recurrent = ModelSettings(
        latent_dim=3,
        network="recurrent",
        hidden=(32, 32, 32, settings.width),
        prior="energy",
        likelihood="categorical",
    )
    kinds = {PAPER: Further(model=recurrent, training=settings.training)}
    runs = {}
    for name, kind in (kinds | {DENSE: settings.dense, WHOLE: settings.whole}).items():
        if kind is None:
            continue
        length = None if name == WHOLE else settings.length
        data = Job("prepare_zinc", "zinc", files=files, count=settings.molecules, length=length)
        context: Context = {"dataset": "zinc", "model": name}
        members = {name: kind.model}
        models = repeated(name, data, members, kind.training, settings.repeats, context, setup)
        sizes = settings.model_dump(include={"pairs", "groups", "group_size"})
        paths = Job(
            "trace_molecules",
            name,
            data=data,
            context=context,
            models=models,
            calibration=settings.calibration,
            **sizes,
        )
        runs[name] = [models, paths]
    return {"runs": runs}


_SECTION = f"{METRIC_PAPER}, section 6.5"

CLAIMS = {
    "paths_follow": Claim(
        text="Shortest paths between molecules respect the nonlinear structure of their codes",
        source=f"{_SECTION}, Figs. 7 and 14, Table 4",
        published="shown in 3D views",
        quantity="a path's largest distance to the held-out codes, geodesics over straight lines",
        below=1,
        ratio=True,
        evidence="quality",
    ),
    "mean_follows": Claim(
        text="The shortest-path mean of molecules lies nearer the codes than the linear mean",
        source=f"{_SECTION}, Fig. 7",
        published="shown for one example",
        quantity="distance to the held-out codes, Fréchet means over linear means",
        below=1,
        ratio=True,
        evidence="quality",
    ),
    "meaningful": Claim(
        text="Shortest paths give more meaningful interpolations between molecules",
        source=f"{_SECTION}, App. E.6",
        published="stated, not measured",
        quantity="characters by which a decoded string differs from the nearest held-out molecule, "
        "geodesics minus straight lines",
        below=0,
        evidence="quality",
    ),
}

STUDY = Study(
    About(
        name="molecules",
        title="Geodesics and means between molecules",
        question="Do shortest paths between molecules stay closer to real ones than straight lines?",
        description=(
            "A VAE with a convolutional encoder, an LSTM decoder and an energy-based prior places "
            "the first characters of SMILES strings in three dimensions. This study compares "
            "geodesics and Fréchet means under the conformal metric with straight lines and linear "
            f"means, and decodes both ({_SECTION}). Two models with dense networks show what "
            "three dimensions can hold, and what becomes of whole molecules."
        ),
        claims=CLAIMS,
    ),
    MoleculesSettings,
    {
        "reference": {
            "repeats": 3,
            "width": 64,
            "training": soap(30, 128),
            "pairs": 100,
            "groups": 10,
        },
        "laptop": {
            "repeats": 1,
            "width": 64,
            "training": soap(15, 128),
            "dense": None,
            "whole": {"training": {"epochs": 20}},
            "pairs": 50,
            "groups": 5,
        },
        "smoke": {
            "molecules": 200,
            "width": 16,
            "repeats": 1,
            "training": soap(3, 128),
            "dense": None,
            "whole": {"model": {"latent_dim": 4, "hidden": [16]}, "training": {"epochs": 2}},
            "pairs": 4,
            "groups": 1,
            "group_size": 3,
        },
    },
    plan,
    by_default=False,
)

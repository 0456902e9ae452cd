"""The latent geometry of the user's own data."""

from typing import Any

from pydantic import Field, PositiveInt

from workflow_lib.evaluation.claims import About
from workflow_lib.pipeline.jobs import Job
from workflow_lib.settings import Settings, Several
from workflow_lib.studies.land.jobs import SMOKE_MIXTURE
from workflow_lib.studies.land.settings import MixtureSettings
from workflow_lib.studies.own.settings import DistanceSettings, EmbeddingSettings
from workflow_lib.studies.shared.own_data import own_datasets
from workflow_lib.studies.shared.study import Setup, Study


class OwnGeometrySettings(Settings):
    """A repeat holds out other rows, and trains a new VAE. The first is drawn and exported."""

    datasets: Several[str] | None = Field(None, description="Entries of `datasets`; null for all")
    repeats: PositiveInt = Field(10, description="They show how far the results depend on the seed")
    embedding: EmbeddingSettings = EmbeddingSettings()
    distances: DistanceSettings = DistanceSettings()
    mixture: MixtureSettings = MixtureSettings(test_points=1000)


def plan(settings: OwnGeometrySettings, setup: Setup) -> dict[str, Any]:
    datasets, runs = own_datasets(settings.datasets, setup), []
    for name, data in datasets.items():
        for seed in setup.seeds(settings.repeats):
            label = f"{name}-seed{seed}"
            context = {"dataset": name, "d": settings.embedding.latent_dim, "seed": seed}
            embedding = Job(
                "own_embed",
                label,
                data=data,
                settings=settings.embedding,
                context=context,
                device=setup.device,
            )
            clusters = Job(
                "own_cluster",
                label,
                embedding=embedding,
                mixture=settings.mixture,
                distances=settings.distances,
                context=context,
                drawn=seed == setup.config.seed,
            )
            runs.append({"dataset": name, "embedding": embedding, "clusters": clusters})
    return {"datasets": datasets, "runs": runs}


STUDY = Study(
    About(
        name="own_geometry",
        title="The latent geometry of your data",
        description=(
            "A VAE with a learned prior embeds each entry of `datasets`. The prior gives a metric "
            "under which paths that stay among the data are short. Its geodesics give distances, "
            "clusters, and a mixture of locally adaptive normal distributions (LAND), each set "
            "beside its straight counterpart. No model sees the labels."
        ),
    ),
    OwnGeometrySettings,
    {
        "reference": {"repeats": 3},
        "laptop": {
            "repeats": 3,
            "embedding": {"steps": 1500},
            "mixture": {"nodes": 1024, "steps": 5, "test_points": 300, "resolution": 50},
        },
        "smoke": {
            "repeats": 1,
            "embedding": {"steps": 60, "hidden": [16], "learning_rate": 0.02},
            "distances": {"grid_rows": 50, "solver_rows": 20, "resolution": 20},
            "mixture": SMOKE_MIXTURE,
        },
    },
    plan,
    by_default=False,
    inputs=("datasets",),
)

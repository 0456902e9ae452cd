"""The latent geometry of the user's own data."""

from pathlib import Path
from typing import Any

from pydantic import Field, PositiveInt

from workflow_lib.analysis.settings import EmbeddingSettings
from workflow_lib.evaluation.claims import About
from workflow_lib.pipeline.config import ConfigError, unknown
from workflow_lib.pipeline.jobs import Job
from workflow_lib.settings import Settings, Several
from workflow_lib.studies.land.jobs import SMOKE_MIXTURE
from workflow_lib.studies.land.settings import MixtureSettings
from workflow_lib.studies.own.settings import DistanceSettings
from workflow_lib.studies.shared.own_data import own_datasets
from workflow_lib.studies.shared.study import Setup, Study

VAE = "VAE"
LAND_DIMENSIONS = 5  # at most


class OwnGeometrySettings(Settings):
    """A repeat fits `LatentGeometry` with another seed. The first is drawn and exported."""

    datasets: Several[str] | None = Field(None, description="Entries of `datasets`; null for all")
    repeats: PositiveInt = Field(10, description="They show how far the results depend on the seed")
    clusters: PositiveInt | None = Field(
        None, description="Null for `mixture.components` or, without that, as many as have gaps"
    )
    counts: bool | None = Field(
        None, description="Normalise rows for depth; null if they are counts"
    )
    embedding: EmbeddingSettings = EmbeddingSettings()
    distances: DistanceSettings = DistanceSettings()
    land: bool = Field(False, description="Also fit a LAND mixture beside a GMM; d is then 2 to 5")
    mixture: MixtureSettings = MixtureSettings(test_points=1000)


def _models(dataset: str, setup: Setup) -> dict[str, dict[str, Any]]:
    """The arguments that stand for each model of a data set: the built-in VAE, then the user's."""
    models: dict[str, dict[str, Any]] = {VAE: {}}
    for kind in ("encoder", "codes"):
        for name, file in setup.methods(kind, [VAE]).items():
            if (method := setup.config.methods[name]).dataset in (None, dataset):
                models[name] = {kind: file, "reads": list(method.reads)}
            elif method.dataset not in setup.config.datasets:
                reason = unknown("data set", str(method.dataset), setup.config.datasets)
                raise ConfigError(f"config: methods.{name}.dataset: {reason}")
    return models


def plan(settings: OwnGeometrySettings, setup: Setup) -> dict[str, Any]:
    datasets, embedding = own_datasets(settings.datasets, setup), settings.embedding
    if settings.land:
        embedding = embedding.model_copy(update={"latent_dim": embedding.latent_dim or 2})
        if (embedding.latent_dim or 0) > LAND_DIMENSIONS:
            raise ConfigError(
                f"config: settings.own_geometry.land needs latent_dim ≤ {LAND_DIMENSIONS}"
            )
    metrics: dict[str, Path] = setup.methods("metric", ["conformal", "pull-back"])
    runs, extras = [], []
    for name, data in datasets.items():
        for model, source in _models(name, setup).items():
            for seed in setup.seeds(settings.repeats):
                label, context = f"{name}-{model}-seed{seed}", {"dataset": name, "model": model}
                shared = {"data": data, "context": context | {"seed": seed}}
                measured = settings.distances if seed == setup.config.seed else None
                fit = Job(
                    "own_fit",
                    label,
                    **shared,
                    **source,
                    clusters=settings.clusters or settings.mixture.components,
                    counts=settings.counts,
                    embedding=embedding,
                    distances=measured,
                    device=setup.device,
                )
                runs.append(context | {"folder": fit})
                for metric, file in metrics.items():
                    options = {"name": metric, "file": file, "distances": measured}
                    job = Job("own_metric", f"{label}-{metric}", **shared, fit=fit, **options)
                    extras.append(context | {"folder": job, "metric": metric})
                if settings.land and model == VAE:
                    options = {"settings": settings.mixture, "drawn": measured is not None}
                    job = Job("own_mixtures", label, **shared, fit=fit, **options)
                    extras.append(context | {"folder": job})
    return {"datasets": datasets, "runs": runs, "extras": extras}


STUDY = Study(
    About(
        name="own_geometry",
        title="The latent geometry of your data",
        question="Do your data hold clusters, and what sets them apart?",
        description=(
            "Each entry of `datasets` is scaled and reduced, and a graph of its rows' nearest "
            "neighbours is cut where the density has gaps. k-means, Ward's method and spectral "
            "clustering get the same rows. A VAE with a learned prior gives each row a code, and a "
            "metric under which paths that stay among the data are short. No model sees the labels."
        ),
        own=True,
    ),
    OwnGeometrySettings,
    {
        "reference": {"repeats": 3},
        "laptop": {
            "repeats": 1,
            "distances": {"grid_rows": 500, "solver_rows": 40},
            "mixture": {"nodes": 1024, "steps": 5, "test_points": 300, "resolution": 50},
        },
        "smoke": {
            "repeats": 1,
            "embedding": {"steps": 40, "hidden": [16]},
            "distances": {"grid_rows": 10, "solver_rows": 10},
            "mixture": SMOKE_MIXTURE,
        },
    },
    plan,
    by_default=False,
    inputs=("datasets",),
)

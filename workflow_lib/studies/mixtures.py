"""The jobs that compare LAND and Gaussian mixtures on any chain's latent space."""

from collections.abc import Sequence

from workflow_lib.evaluation.mixture_settings import Fit, MixtureSettings
from workflow_lib.pipeline.jobs import Job
from workflow_lib.studies.base import Setup
from workflow_lib.studies.latent_metrics import Chain

SMOKE_MIXTURE = {"centres": 40, "nodes": 128, "steps": 1, "test_points": 30, "resolution": 10}


def mixture_jobs(
    chains: Sequence[Chain], fits: Sequence[Fit], settings: MixtureSettings, setup: Setup
) -> list[Job]:
    """One job a chain; the figures show the first repeat. Components follow the first fit's order."""
    return [
        Job(
            "fit_mixtures",
            chain.label,
            data=chain.data,
            metrics=chain.metrics,
            fits=fits,
            settings=settings,
            context=chain.context,
            drawn=chain.context["seed"] == setup.config.seed,
        )
        for chain in chains
    ]

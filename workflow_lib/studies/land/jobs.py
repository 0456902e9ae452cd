"""The jobs that compare LAND and Gaussian mixtures on any chain's latent space."""

from collections.abc import Sequence
from typing import Any

from workflow_lib.pipeline.jobs import Job
from workflow_lib.studies.land.settings import Fit, MixtureSettings
from workflow_lib.studies.shared.latent_metrics import Chain
from workflow_lib.studies.shared.study import Setup

SMOKE_MIXTURE = {
    "centres": 40,
    "sample": 60,
    "nodes": 128,
    "steps": 1,
    "test_points": 30,
    "resolution": 10,
}


def mixture_jobs(
    chains: Sequence[Chain],
    fits: Sequence[Fit],
    settings: MixtureSettings,
    setup: Setup,
    repeats: int | None = None,
    **arguments: Any,
) -> list[Job]:
    """One job a chain, or only for its first `repeats`; the figures show the first.

    Components follow the first fit's order. `arguments` go to each job.
    """
    return [
        Job(
            "fit_mixtures",
            chain.label,
            data=chain.data,
            metrics=chain.metrics,
            fits=list(fits),
            settings=settings,
            context=chain.context,
            drawn=chain.context["seed"] == setup.config.seed,
            **arguments,
        )
        for chain in chains
        if repeats is None or chain.context["seed"] in setup.seeds(repeats)
    ]

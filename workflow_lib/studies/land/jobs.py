"""The jobs that compare LAND and Gaussian mixtures on any chain's latent space."""

from collections.abc import Mapping, Sequence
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
    costly: Mapping[Fit, int] | None = None,
    **arguments: Any,
) -> list[Job]:
    """One job a chain; the figures show the first repeat. Components follow the first fit's order.

    Each fit in `costly` joins only that many of the first repeats. `arguments` go to each job.
    """
    jobs = []
    for chain in chains:
        repeat = int(chain.context["seed"]) - setup.config.seed
        jobs.append(
            Job(
                "fit_mixtures",
                chain.label,
                data=chain.data,
                metrics=chain.metrics,
                fits=[*fits, *(fit for fit, count in (costly or {}).items() if repeat < count)],
                settings=settings,
                context=chain.context,
                drawn=repeat == 0,
                **arguments,
            )
        )
    return jobs

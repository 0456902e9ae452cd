"""IFA sources of handwritten digits (lecture, "Handwritten digits from the USPS database")."""

from typing import Any

from pydantic import Field

from workflow_lib.data.usps_source import USPS
from workflow_lib.evaluation.claims import About, Claim
from workflow_lib.linear.settings import FitSettings
from workflow_lib.pipeline.jobs import Job
from workflow_lib.settings import Settings
from workflow_lib.studies.shared.study import LECTURE, Setup, Study

SLIDE = f'{LECTURE}, "Handwritten digits from the USPS database"'


class DigitSettings(Settings):
    """Repeats differ in their starts and their Markov chains."""

    repeats: int = Field(20, ge=1, description="Fits by each method")
    size: int | None = Field(None, ge=101, description="Training digits; unset, all 7,291")
    sources: int = Field(20, ge=1, le=100, description="Sources; the lecture does not say")
    temperature: float = Field(4.0, gt=1, description="Tempered SAEM's first temperature")
    fit: FitSettings = FitSettings(max_iter=2000, n_init=1)


def plan(settings: DigitSettings, setup: Setup) -> dict[str, Any]:
    shared = settings.model_dump(exclude={"repeats"}) | {"files": setup.files("usps", USPS)}
    seeds = setup.seeds(settings.repeats)
    return {"runs": [Job("decompose_digits", f"seed{seed}", seed=seed, **shared) for seed in seeds]}


STUDY = Study(
    About(
        name="ica_digits",
        title="Independent factors of handwritten digits",
        question="Does tempering help noisy ICA to describe handwritten digits?",
        description=(
            f"IFA is fitted to the USPS digits by plain and by tempered SAEM ({LECTURE}). The "
            "lecture shows the two sets of sources, and gives neither a score nor its temperatures. "
            "Here the fits are compared by the likelihood of the test digits."
        ),
        claims={
            "sources": Claim(
                text="IFA's sources describe the digits better than PCA's Gaussian does",
                source=SLIDE,
                published="a figure",
                quantity="test log-likelihood in nats a digit, plain SAEM (annealed start) minus PCA",
                above=0,
                evidence="fit",
            ),
            "tempering": Claim(
                text="Tempered SAEM finds better IFA sources than plain SAEM",
                source=SLIDE,
                published="two figures side by side",
                quantity="test log-likelihood in nats a digit, tempered minus plain, random start",
                above=0,
                evidence="fit",
            ),
        },
    ),
    DigitSettings,
    {
        "reference": {"repeats": 6, "fit": {"max_iter": 600}},
        "laptop": {"repeats": 1, "fit": {"max_iter": 300}},
        "smoke": {"repeats": 1, "size": 300, "sources": 4, "fit": {"max_iter": 20}},
    },
    plan,
    by_default=False,
)

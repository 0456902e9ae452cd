"""Do ICA's coefficients separate patients from controls? (lecture, "hippocampus deformations")"""

from typing import Any

from pydantic import Field

from workflow_lib.evaluation.claims import About, Claim
from workflow_lib.linear.settings import GroupTestSettings
from workflow_lib.mri.settings import CohortSettings, PreprocessingSettings
from workflow_lib.pipeline.jobs import Job
from workflow_lib.studies.shared.cohorts import cohort_job
from workflow_lib.studies.shared.own_data import own_data
from workflow_lib.studies.shared.study import LECTURE, Setup, Study

SLIDE = f'{LECTURE}, "101 hippocampus deformations"'
# The lecture's patients, and the pair of OASIS-1 groups that stands in for them and the controls.
STAND_INS = {"AD": "CDR 0 / CDR 1", "mild AD": "CDR 0 / CDR 0.5"}
NAMES = {"logistic": "L-ICA", "BG": "BG-ICA", "PCA, 95%": "PCA with 95% of the variance"}
# The mean p-value over 50 runs, with its deviation. The last deviation is garbled in the slides.
PUBLISHED_SHARES = {
    ("AD", "logistic"): "0.00031 ± 0.00016",
    ("AD", "BG"): "0.00033 ± 0.00025",
    ("AD", "PCA, 95%"): "0.0003",
    ("mild AD", "logistic"): "0.0090 ± 0.0038",
    ("mild AD", "BG"): "0.0109 ± 0.0046 or 0.0076",
    ("mild AD", "PCA, 95%"): "0.0077",
}


class GroupSettings(GroupTestSettings):
    """A repeat is a run: the same data, with another start and Markov chain."""

    repeats: int = Field(50, ge=1, description="Runs of each law")
    dataset: str | None = Field(None, description="An entry of datasets, used in place of cohort")
    cohort: CohortSettings = CohortSettings(name="oasis1")
    preprocessing: PreprocessingSettings = PreprocessingSettings()


def plan(settings: GroupSettings, setup: Setup) -> dict[str, Any]:
    test = {key: getattr(settings, key) for key in GroupTestSettings.model_fields}
    cohort, oasis = settings.cohort, False
    if settings.dataset is not None:
        name, data = settings.dataset, own_data(settings.dataset, setup)
    else:
        name = cohort.title or ("your cohort" if cohort.path else cohort.name)
        data = cohort_job(setup, cohort, settings.preprocessing)
        if oasis := cohort.name == "oasis1" and not cohort.path:
            test["by"] = settings.by or "cdr"
    run = Job(
        "compare_groups",
        name,
        data=data,
        own=settings.dataset is not None,
        name=name,
        settings=GroupTestSettings(**test),
        seeds=list(setup.seeds(settings.repeats)),
    )
    return {"run": run, "stand_ins": STAND_INS if oasis else {}}


_DEFORMATIONS = "the lecture's hippocampus deformations, which are not public"
CLAIMS = {
    **{
        f"{patients} {method}": Claim(
            text=f"The coefficients of {NAMES[method]} separate controls from {patients}",
            source=SLIDE,
            published=f"p = {published}",
            quantity="p-value of Hotelling's test",
            below=0.05,
            evidence="tests",
            needs=_DEFORMATIONS,
        )
        for (patients, method), published in PUBLISHED_SHARES.items()
    },
    "patterns": Claim(
        text="L-ICA and ET-ICA find similar decomposition vectors",
        source=SLIDE,
        published="two figures side by side",
        quantity="degrees between matched vectors",
        below=30,
        evidence="vectors",
        needs=_DEFORMATIONS,
    ),
    "ADNI": Claim(
        text="Noisy ICA also finds the disease in ADNI's scans",
        source=f'{LECTURE}, "Preliminary Results on the ADNI database"',
        published="a figure, without a stated result",
        quantity="largest p-value of L-ICA over the pairs of groups, in a cohort titled ADNI",
        below=0.05,
        evidence="tests",
        needs="ADNI's scans, which are given out on application",
    ),
}

STUDY = Study(
    About(
        name="ica_groups",
        title="Group differences in ICA's coefficients",
        question="Do the groups differ in the patterns that ICA finds without their labels?",
        description=(
            "A population is decomposed into a mean and a few vectors without its labels, and "
            f"Hotelling's test compares the groups' coefficients ({LECTURE}, which does not name "
            "its test). The lecture's hippocampus deformations are not public. By default, coronal "
            "slices of OASIS-1 stand in for them, so its claims get no verdict."
        ),
        claims=CLAIMS,
    ),
    GroupSettings,
    {
        "laptop": {"repeats": 5},
        "smoke": {
            "repeats": 2,
            "cohort": {"name": "simulated", "simulation": {"size": 24}},
            "preprocessing": {"shape": [12, 14, 12]},
            "sources": 2,
            "fit": {"max_iter": 20},
            "shuffles": 99,
        },
    },
    plan,
    by_default=False,
    inputs=("cohort",),
)

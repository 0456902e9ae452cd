"""Tests the verdict itself, on cases whose answer is known."""

from typing import Any, Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from workflow_lib.evaluation.claims import About
from workflow_lib.pipeline.jobs import Job
from workflow_lib.settings import Settings
from workflow_lib.studies.shared.study import Setup, Study

Kind = Literal["random labels", "repeated subjects", "copies", "warps"]
MOST_FALSE, LEAST_FOUND = 0.05, 0.8  # shares of "helps": without a gain, and with one


class VerdictSettings(Settings):
    """Each case is a new small data set, given to `compare_augmentation`."""

    random_labels: NonNegativeInt = Field(40, description="Real rows under random labels")
    repeated_subjects: NonNegativeInt = Field(20, description="The same, with three visits each")
    copies: NonNegativeInt = Field(40, description="True labels; the generator only copies rows")
    warps: NonNegativeInt = Field(20, description="Real images, on which warps are known to help")
    rows: int = Field(40, ge=20, description="Of a table, or its subjects")
    images: Literal["emnist-letters", "mnist-5k"] = Field("emnist-letters", description="Source")
    per_class: int = Field(15, ge=5, description="Images of each of ten classes")
    per_job: PositiveInt = Field(10, description="Cases that share a job")
    changes: dict[str, Any] = Field({}, description="To the settings of `own_augmentation`")


def plan(settings: VerdictSettings, setup: Setup) -> dict[str, Any]:
    jobs = []
    for kind in ("random labels", "repeated subjects", "copies", "warps"):
        seeds = list(setup.seeds(getattr(settings, kind.replace(" ", "_"))))
        letters = list(range(1, 11)) if settings.images == "emnist-letters" else None
        for start in range(0, len(seeds), settings.per_job):
            jobs.append(
                Job(
                    "try_verdict",
                    f"{kind}-{start}",
                    kind=kind,
                    seeds=seeds[start : start + settings.per_job],
                    size=settings.per_class if kind == "warps" else settings.rows,
                    images=setup.prepared(settings.images, letters) if kind == "warps" else None,
                    changes=settings.changes,
                )
            )
    setup.data["Breast Cancer Wisconsin (Diagnostic). Wolberg, Street and Mangasarian 1995."] = None
    return {"jobs": jobs}


_FEW = {"random_labels": 2, "repeated_subjects": 1, "copies": 2, "warps": 1, "images": "mnist-5k"}
_TINY = {"plain": ["logistic regression"], "splits": {"folds": 2}}
_TINY |= {"tables": {"classifier": None, "training": {"epochs": 2}}, "images": {"classifier": None}}

STUDY = Study(
    About(
        name="augmentation_verdict",
        title="Can the augmentation verdict be trusted?",
        question="Does the verdict say “helps” only where augmentation helps?",
        description=(
            "`compare_augmentation` runs on small data sets whose answer is known. Nothing can help "
            "under random labels, nor can a generator that only copies rows. Warps do help on a few "
            "handwritten characters a class."
        ),
    ),
    VerdictSettings,
    {
        "reference": {"warps": 10, "changes": {"splits": {"folds": 3}}},
        "laptop": _FEW,
        "smoke": _FEW | {"per_class": 8, "changes": _TINY},
    },
    plan,
    by_default=False,
)

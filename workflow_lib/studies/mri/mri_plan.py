"""The lecture's MRI study, on the user's cohort or on a simulated one."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

from pydantic import Field, field_serializer

from workflow_lib.augmentation.design import ON_SCORES, SHORT_TRAINING, CohortArms, CohortDesign
from workflow_lib.augmentation.settings import LECTURE_COHORTS
from workflow_lib.evaluation.claims import About, Claim
from workflow_lib.mri.settings import CohortSettings, Location, PreprocessingSettings
from workflow_lib.pipeline.config import Config, ConfigError
from workflow_lib.pipeline.jobs import Job
from workflow_lib.settings import Scale, Several, merged
from workflow_lib.studies.shared.cohorts import cohort_job
from workflow_lib.studies.shared.comparison import compare
from workflow_lib.studies.shared.study import LECTURE, Setup, Study

INPUTS = ("cohort", "external", "same_names", "preprocessing", "predict", "export")


class MRISettings(CohortDesign):
    """A cohort, and what to do with it."""

    cohort: CohortSettings = CohortSettings()
    external: CohortSettings | None = Field(None, description="A second cohort, only for testing")
    same_names: bool = Field(
        False, description="Equal identifiers in the two cohorts belong to different people"
    )
    preprocessing: PreprocessingSettings = PreprocessingSettings(keep_full=True)
    predict: Several[Location] | None = Field(
        None, description="New scans to classify: files, or folders of NIfTI, PNG or JPEG files"
    )

    @field_serializer("predict")
    def _counted(self, places: tuple[Path, ...] | None) -> int | None:
        """File names hold identifiers, and the shared report lists the settings."""
        return len(places) if places else None


def _title(cohort: CohortSettings) -> str:
    names = {"oasis1": "OASIS-1 slices", "ds002748": "ds002748"}
    if cohort.path or cohort.title:
        return cohort.title or "Own cohort"
    return names.get(cohort.name, f"Simulated, atrophy {cohort.simulation.atrophy:g}")


def _is_simulated(cohort: CohortSettings) -> bool:
    return cohort.path is None and cohort.name == "simulated"


def _new_scans(places: Sequence[Path]) -> list[Path]:
    kinds, scans = (".nii", ".nii.gz", ".png", ".jpg", ".jpeg"), []
    for place in places:
        inside = [p for p in place.rglob("[!.]*") if p.name.lower().endswith(kinds)]
        if not (place.is_file() or inside):
            raise ConfigError(f"config: settings: predict: there is no scan at {place}")
        scans += sorted(inside) or [place]
    return scans


def plan(settings: MRISettings, setup: Setup) -> dict[str, Any]:
    cohort, preprocessing = settings.cohort, settings.preprocessing
    scans, external = cohort_job(setup, cohort, preprocessing), None
    if settings.external:
        external = cohort_job(setup, settings.external, preprocessing)
    comparison = compare(
        settings,
        setup,
        _title(cohort),
        scans,
        external,
        preprocessing.keep_full,
        settings.same_names,
    )
    controls = []
    if _is_simulated(cohort) and cohort.simulation.atrophy:
        null = CohortSettings(simulation=cohort.simulation.model_copy(update={"atrophy": 0}))
        design = settings.model_copy(
            update={
                "arms": CohortArms.only(shuffled=False),
                "export": 0,
                "search": settings.search.model_copy(update={"draws": 0}),
                "splits": settings.splits.model_copy(update={"small": None}),
            }
        )
        reduced = preprocessing.model_copy(update={"keep_full": False})
        controls.append(compare(design, setup, _title(null), cohort_job(setup, null, reduced)))
    predictions = None
    if settings.predict:
        predictions = Job(
            "predict_scans",
            "new",
            cohort=scans,
            deal=comparison["deal"],
            runs=[
                job
                for job in comparison["scores"]["full"]
                if any(trial.keep for trial in job.arguments["trials"])
            ],
            scans=[(str(path), path) for path in _new_scans(settings.predict)],
            least_quality=preprocessing.exclude_below,
        )
    return {"comparison": comparison, "controls": controls, "predictions": predictions}


_TABLES = {  # the lecture's gains on ADNI and on AIBL
    ("baseline", "small"): (6.2, 8.9),
    ("baseline", "full"): (5.7, 4.7),
    ("optimised", "small"): (2.5, 6.3),
    ("optimised", "full"): (1.5, -0.1),
}
_CLAIMS = {
    f"{network} CNN {size} {population}": Claim(
        text=f"RHVAE scans {'improve' if gain > 0 else 'hardly change'} the {network} CNN on {train}, "
        f"tested on {cohort}",
        source=f"{LECTURE}, Results on {train} with {network} CNN",
        published=f"{gain:+} points",
        quantity="points of balanced accuracy over the better real-only arm, with the count chosen "
        "on validation",
        above=0 if gain > 0 else -2,
        below=None if gain > 0 else 2,
        evidence="gains",
    )
    for (network, size), gains in _TABLES.items()
    for train in ["train-50" if size == "small" else "train-full"]
    for population, cohort, gain in zip(("test", "external"), ("ADNI", "AIBL"), gains, strict=True)
} | {
    "search": Claim(
        text="The random search improves the CNN on ADNI's real scans",
        source=f"{LECTURE}, Results on train-full",
        published="85.5% against 77.7%",
        quantity="points of balanced accuracy gained",
        evidence="gains",
        above=0,
    ),
    "alone": Claim(
        text="Synthetic scans alone train a CNN about as well as ADNI's real ones",
        source=f"{LECTURE}, Conclusion",
        published="similar or better",
        quantity="points of balanced accuracy gained by the baseline CNN on train-full",
        above=-2,
        evidence="gains",
    ),
    "likeness": Claim(
        text="Synthetic scans are hard to tell from ADNI's true ones",
        source=f"{LECTURE}, Synthesized images",
        published="a figure",
        quantity="distance to the nearest training scan, over that of unseen true scans",
        above=2 / 3,
        below=1.5,
        ratio=True,
        evidence="generators",
    ),
    **{
        f"size {population}": Claim(
            text=f"{cohort} has {controls} controls and {patients} patients at baseline",
            source=f"{LECTURE}, Datasets and classification task",
            published=f"{controls + patients} participants",
            quantity="participants, over the lecture's number",
            above=0.9,
            below=1.1,
            evidence="demographics",
        )
        for population, (cohort, controls, patients) in LECTURE_COHORTS.items()
    },
}
_NEEDS = "the scans of {}, which are given out on application"
CLAIMS = {
    key: claim.model_copy(
        update={"needs": _NEEDS.format("ADNI and AIBL" if "external" in key else "ADNI")}
    )
    for key, claim in _CLAIMS.items()
}


# What gives a real answer in minutes: scans at a quarter of the lecture's sides, equal steps in
# every arm at the larger rate that so few need, and a generator of principal component scores.
_QUICK: dict[str, Any] = {
    "repeats": 3,
    "refit": True,
    "splits": {"small": None},
    "arms": CohortArms.only(rhvae=(100,), transforms=(50,)).model_dump(),
    "network": {"epochs": None, "steps": 120, "checks": 0, "cycle": True, "learning_rate": 2e-3}
    | {"cnn": {"centred": True, "stride": None, "widths": [8, 16, 32, 64], "dense": [32]}},
    "generator": ON_SCORES.model_dump(),
    "training": SHORT_TRAINING.model_dump(),
    "search": {"draws": 0, "folds": 1, "jobs": 4, "most_convolutions": 2},
    "preprocessing": {"shape": [42, 52, 44], "keep_full": False},
}
SCALES: dict[Scale, dict[str, Any]] = {
    "reference": merged(_QUICK, {"arms": {"published": [100]}}),
    "laptop": _QUICK,
    "smoke": merged(
        _QUICK,
        {
            "repeats": 1,
            "export": 2,
            "splits": {"folds": 2},
            "arms": {"rhvae": [4], "transforms": [2], "own": 4},
            "network": {"steps": 2, "cnn": {"widths": [2], "dense": []}},
            "generator": {"hidden": [2], "latent_dim": 2, "metric": {"hidden": [2]}},
            "training": {"epochs": 1},
            "preprocessing": {"shape": [10, 13, 11], "slice_shape": [11, 11]},
        },
    ),
}
# Of the simulated cohort at the laptop scale, which only shows what the study does.
_DEMONSTRATION = {
    "repeats": 1,
    "splits": {"folds": 2},
    "network": {"steps": 60},
    "preprocessing": {"shape": [21, 26, 22]},
}


class _MRIStudy(Study[MRISettings]):
    def configure(self, config: Config) -> MRISettings:
        settings, given = super().configure(config), config.settings.get(self.about.name) or {}
        if config.scale == "laptop" and _is_simulated(settings.cohort):
            return self.at("laptop", merged(_DEMONSTRATION, given))
        return settings


def scales_with(changes: dict[str, Any], **own: dict[str, Any]) -> dict[Scale, dict[str, Any]]:
    """Every scale with these `changes`, and with its `own`."""
    return {
        scale: merged(merged(SCALES.get(scale, {}), changes), own.get(scale, {}))
        for scale in get_args(Scale)
    }


STUDY = _MRIStudy(
    About(
        name="mri",
        title="Augmentation of brain MRI",
        question="Do synthetic scans help to tell patients from controls?",
        description=(
            "Do scans from an RHVAE help a CNN, or a plain classifier, to tell patients from controls? The "
            "lecture asks this of ADNI and AIBL, which need an agreement with their owners: set "
            "settings.mri.cohort to run on them or on any other cohort. Without it the scans are "
            "simulated from a template, with a known atrophy."
        ),
        claims=CLAIMS,
    ),
    MRISettings,
    scales_with(
        {},
        paper={"cohort": {"simulation": {"size": 764}}},
        reference={"cohort": {"simulation": {"size": 160}}, "splits": {"test_per_class": 25}},
        smoke={"cohort": {"simulation": {"size": 16, "atrophy": 0}}},
    ),
    plan,
    inputs=INPUTS,
)

"""The lecture's MRI study, on the user's cohort or on a simulated one."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

from pydantic import Field, field_serializer

from workflow_lib.augmentation.cohorts.settings import LECTURE_COHORTS
from workflow_lib.evaluation.claims import About, Claim
from workflow_lib.mri.settings import CohortSettings, Location, PreprocessingSettings
from workflow_lib.pipeline.config import ConfigError
from workflow_lib.pipeline.jobs import Job
from workflow_lib.settings import Scale, Several, merged
from workflow_lib.studies.mri.design import CohortArms, CohortDesign, compare
from workflow_lib.studies.shared.cohorts import cohort_job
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
    if cohort.path is None and cohort.name == "simulated" and cohort.simulation.atrophy:
        null = CohortSettings(simulation=cohort.simulation.model_copy(update={"atrophy": 0}))
        added = {"published": settings.arms.published[-1:], "shuffled": False, "full": False}
        arms = CohortArms.model_validate(dict.fromkeys(CohortArms.model_fields, ()) | added)
        design = settings.model_copy(
            update={
                "arms": arms,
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
            runs=[run["scores"] for run in comparison["runs"] if run["scores"].arguments["keep"]],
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
CLAIMS = {
    f"{network} CNN {size} {population}": Claim(
        text=f"RHVAE scans {'improve' if gain > 0 else 'hardly change'} the {network} CNN on {train}, "
        f"tested on {cohort}",
        source=f"{LECTURE}, Results on {train} with {network} CNN",
        published=f"{gain:+} points",
        quantity="points of balanced accuracy over the better real-only arm, with the count chosen "
        "on validation",
        above=0 if gain > 0 else -2,
        below=None if gain > 0 else 2,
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
        above=0,
    ),
    "alone": Claim(
        text="Synthetic scans alone train a CNN about as well as ADNI's real ones",
        source=f"{LECTURE}, Conclusion",
        published="similar or better",
        quantity="points of balanced accuracy gained by the baseline CNN on train-full",
        above=-2,
    ),
    "likeness": Claim(
        text="Synthetic scans are hard to tell from ADNI's true ones",
        source=f"{LECTURE}, Synthesized images",
        published="a figure",
        quantity="distance to the nearest training scan, over that of unseen true scans",
        above=2 / 3,
        below=1.5,
    ),
    **{
        f"size {population}": Claim(
            text=f"{cohort} has {controls} controls and {patients} patients at baseline",
            source=f"{LECTURE}, Datasets and classification task",
            published=f"{controls + patients} participants",
            quantity="participants, over the lecture's number",
            above=0.9,
            below=1.1,
        )
        for population, (cohort, controls, patients) in LECTURE_COHORTS.items()
    },
}


def _reduced(steps: int, counts: list[int], epochs: int, **changes: Any) -> dict[str, Any]:
    """Equal steps in every arm, with the larger learning rates that so few of them need."""
    controls = dict.fromkeys(("alone", "vae", "warps", "mixes"), counts[-1:])
    network = {"epochs": None, "steps": steps, "checks": 5, "cycle": True, "learning_rate": 1e-3}
    shared = {
        "arms": {"published": counts, "repeated": [], **controls},
        "network": network | {"cnn": {"centred": True}},
        "training": {"epochs": epochs, "patience": None, "learning_rate": 3e-3, "batch_size": 16},
        "search": {"draws": 0, "folds": 1, "jobs": 4, "most_convolutions": 2},
    }
    return merged(shared, changes)


SCALES: dict[Scale, dict[str, Any]] = {
    "reference": _reduced(
        150,
        [100, 500],
        60,
        repeats=3,
        splits={"small": 20, "folds": 3},
        search={"draws": 4, "most_convolutions": 1, "widest": 8},
        generator={"hidden": [8, 16, 32, 32]},
        preprocessing={"shape": [42, 52, 44], "full_shape": [84, 104, 89]},
    ),
    "laptop": _reduced(
        100,
        [200],
        40,
        repeats=1,
        splits={"small": None, "folds": 2},
        arms={"vae": [], "mixes": []},
        network={"cnn": {"widths": [8, 16, 32], "dense": [32]}},
        generator={"hidden": [8, 16, 16]},
        preprocessing={"shape": [21, 26, 22], "slice_shape": [44, 44], "keep_full": False},
    ),
    "smoke": _reduced(
        2,
        [4],
        1,
        repeats=1,
        export=2,
        splits={"small": None, "folds": 2},
        arms={"vae": []},
        network={"checks": 1, "cnn": {"widths": [2], "dense": []}},
        generator={"hidden": [2], "latent_dim": 2, "metric": {"hidden": [2]}},
        preprocessing={"shape": [10, 13, 11], "slice_shape": [11, 11], "keep_full": False},
    ),
}


def scales_with(changes: dict[str, Any], **own: dict[str, Any]) -> dict[Scale, dict[str, Any]]:
    """Every scale with these `changes`, and with its `own`."""
    return {
        scale: merged(merged(SCALES.get(scale, {}), changes), own.get(scale, {}))
        for scale in get_args(Scale)
    }


STUDY = Study(
    About(
        name="mri",
        title="Augmentation of brain MRI",
        description=(
            "Do scans from a convolutional RHVAE help a CNN to tell patients from controls? The "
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
        reference={
            "cohort": {"simulation": {"size": 240}},
            "splits": {"test_per_class": 40, "small": None},
            "search": {"draws": 0},
            "training": {"epochs": 30},
            "preprocessing": {"shape": [21, 26, 22], "keep_full": False},
        },
        smoke={"cohort": {"simulation": {"size": 16, "atrophy": 0}}},
    ),
    plan,
    inputs=INPUTS,
)

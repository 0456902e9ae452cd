"""Do synthetic samples help a classifier on the user's own data?"""

from typing import Any

from pydantic import Field

from workflow_lib.augmentation.design import OwnDesign
from workflow_lib.augmentation.settings import LEAST
from workflow_lib.data.settings import DataError
from workflow_lib.evaluation.claims import About
from workflow_lib.pipeline.config import ConfigError
from workflow_lib.pipeline.jobs import Job
from workflow_lib.settings import Several
from workflow_lib.studies.shared.comparison import compare
from workflow_lib.studies.shared.own_data import own_data, own_datasets
from workflow_lib.studies.shared.study import Setup, Study


class OwnAugmentationSettings(OwnDesign):
    """A repeat deals the folds anew, and trains new generators and classifiers in each."""

    datasets: Several[str] | None = Field(None, description="Entries of `datasets`; null for all")
    made_elsewhere: dict[str, str] = Field(
        {}, description="For an entry with a fixed test set, the entry of its synthetic samples"
    )


def plan(settings: OwnAugmentationSettings, setup: Setup) -> dict[str, Any]:
    comparisons, synthetic = {}, settings.made_elsewhere
    real = tuple(name for name in setup.config.datasets if name not in synthetic.values())
    for name in synthetic.keys() - real:
        raise ConfigError(
            f"config: settings.own_augmentation.made_elsewhere: no real data '{name}'"
        )
    for name, data in own_datasets(settings.datasets or real, setup).items():
        cohort = Job(
            "own_cohort",
            name,
            data=data,
            least=max(LEAST, settings.splits.folds),
            most=settings.most_per_class,
            seed=setup.config.seed,
            elsewhere=own_data(synthetic[name], setup) if name in synthetic else None,
        )
        images = name in setup.config.datasets and _holds_images(name, setup)
        try:
            design = settings.design(images)
        except ValueError as error:
            raise ConfigError(f"config: settings.own_augmentation.{error}") from None
        elsewhere = {"your samples": cohort} if name in synthetic else {}
        comparisons[name] = compare(design, setup, name, cohort, elsewhere=elsewhere)
    return {"comparisons": comparisons}


def _holds_images(name: str, setup: Setup) -> bool:
    from workflow_lib.data.own.arrays import holds_images

    try:
        return holds_images(setup.config.datasets[name].path)
    except DataError as error:
        raise ConfigError(f"config: datasets.{name}: {error}") from None


_TINY = {"network": {"steps": 5}, "generator": {"hidden": [8]}, "training": {"epochs": 2}}

STUDY = Study(
    About(
        name="own_augmentation",
        own=True,
        title="Does synthetic data help your classifier?",
        question="Does synthetic data help on your data, and what should you train?",
        description=(
            "Logistic regression, an SVM, boosted trees and a network learn from each entry of "
            "`datasets`, with and without samples from an RHVAE, SMOTE, warps of images and your own "
            "generators. The best pipeline with augmentation meets the best without, both chosen on "
            "validation rows and scored on real rows that neither has seen."
        ),
    ),
    OwnAugmentationSettings,
    {
        "paper": {"repeats": 10, "arms": {"vae": [200], "mixes": [200], "alone": [200]}},
        "smoke": {
            "repeats": 1,
            "splits": {"folds": 2},
            "arms": {"rhvae": [5], "warps": [5], "smote": [5], "own": 5},
            "tables": _TINY,
            "images": _TINY,
            "export": 5,
        },
    },
    plan,
    by_default=False,
    inputs=("datasets", "made_elsewhere", "export"),
)

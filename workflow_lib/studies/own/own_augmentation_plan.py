"""Do synthetic samples help a classifier on the user's own data?"""

from typing import Any

from pydantic import Field, NonNegativeInt, PositiveInt

from workflow_lib.augmentation.cohorts.settings import LEAST, SearchSettings, SplitSettings
from workflow_lib.augmentation.settings import (
    ClassifierName,
    CNNSettings,
    NetworkSettings,
)
from workflow_lib.data.settings import DataError
from workflow_lib.evaluation.claims import About
from workflow_lib.models.settings import MetricSettings, ModelSettings, TrainingSettings
from workflow_lib.pipeline.config import ConfigError
from workflow_lib.pipeline.jobs import Job
from workflow_lib.settings import Settings, Several
from workflow_lib.studies.mri.design import CohortArms, CohortDesign, compare
from workflow_lib.studies.shared.own_data import own_datasets
from workflow_lib.studies.shared.study import Setup, Study

_NETWORK = NetworkSettings(steps=300, checks=5, balanced=True, batch_size=32, learning_rate=3e-3)
_TRAINING = TrainingSettings(
    epochs=200, batch_size=100, learning_rate=3e-3, clip_norm=100, stack=25
)
_GENERATOR = ModelSettings(
    latent_dim=5,
    hidden=(64,),
    activation="tanh",  # bounded: with ReLU, training diverges on thousands of features
    metric=MetricSettings(temperature=0.8, regularization=0.01, hidden=(32,)),
)


class Models(Settings):
    """The classifier and the generators for one kind of data. The defaults are for tables."""

    classifier: ClassifierName = Field(
        "MLP", description="A CNN or DenseNet needs images or volumes"
    )
    network: NetworkSettings = _NETWORK.model_copy(update={"hidden": 128})
    generator: ModelSettings = _GENERATOR
    training: TrainingSettings = _TRAINING


class OwnAugmentationSettings(Settings):
    """A repeat deals the folds anew, and trains new generators and classifiers in each."""

    datasets: Several[str] | None = Field(None, description="Entries of `datasets`; null for all")
    repeats: PositiveInt = Field(10, description="A verdict needs three")
    most_per_class: int = Field(1000, ge=10, description="Larger classes are sampled down to this")
    splits: SplitSettings = SplitSettings(small=None)
    arms: CohortArms = CohortArms(
        published=(100, 500), alone=(500,), vae=(500,), warps=(500,), mixes=(500,), repeated=()
    )
    tables: Models = Models()
    images: Models = Models(
        classifier="CNN",
        network=_NETWORK.model_copy(
            update={"cnn": CNNSettings(widths=(8, 16, 32), dense=(32,), dropout=0.3)}
        ),
        generator=_GENERATOR.model_copy(update={"likelihood": "bernoulli", "offset": True}),
        training=_TRAINING.model_copy(update={"learning_rate": 1e-3}),
    )
    export: NonNegativeInt = Field(200, description="Samples a class to write; at most an arm's")

    def design(self, images: bool) -> CohortDesign:
        """Only images can be warped, and only tables are scaled column by column."""
        models = self.images if images else self.tables
        if not images and (
            models.classifier in ("CNN", "DenseNet") or models.generator.network != "mlp"
        ):
            raise ConfigError("config: settings.own_augmentation.tables: convolutions need images")
        return CohortDesign(
            **dict(models),
            repeats=self.repeats,
            splits=self.splits.model_copy(update={"standardise": not images}),
            arms=self.arms if images else self.arms.model_copy(update={"warps": ()}),
            search=SearchSettings(draws=0),
            export=self.export,
        )


def plan(settings: OwnAugmentationSettings, setup: Setup) -> dict[str, Any]:
    comparisons = {}
    for name, data in own_datasets(settings.datasets, setup).items():
        cohort = Job(
            "own_cohort",
            name,
            data=data,
            least=max(LEAST, settings.splits.folds),
            most=settings.most_per_class,
            seed=setup.config.seed,
        )
        design = settings.design(name in setup.config.datasets and _holds_images(name, setup))
        comparisons[name] = compare(design, setup, name, cohort)
    return {"comparisons": comparisons}


def _holds_images(name: str, setup: Setup) -> bool:
    from workflow_lib.data.own.arrays import holds_images

    try:
        return holds_images(setup.config.datasets[name].path)
    except DataError as error:
        raise ConfigError(f"config: datasets.{name}: {error}") from None


_TINY = {
    "network": {"steps": 5, "checks": 1},
    "generator": {"hidden": [8], "latent_dim": 2},
    "training": {"epochs": 2},
}

STUDY = Study(
    About(
        name="own_augmentation",
        title="Does synthetic data help your classifier?",
        description=(
            "A classifier learns from the real samples of each entry of `datasets`, with and without "
            "samples from an RHVAE, and is scored on real samples that neither has seen. The "
            "controls are a plain VAE, blends of real samples, warps of images, and shuffled labels."
        ),
    ),
    OwnAugmentationSettings,
    {
        "reference": {"repeats": 3},
        "laptop": {"repeats": 3, "splits": {"folds": 3}, "arms": {"alone": []}},
        "smoke": {
            "repeats": 1,
            "splits": {"folds": 2},
            "arms": {"published": [5], "alone": [], "vae": [], "warps": [5], "mixes": [5]},
            "tables": _TINY,
            "images": _TINY,
            "export": 5,
        },
    },
    plan,
    by_default=False,
    inputs=("datasets", "export"),
)

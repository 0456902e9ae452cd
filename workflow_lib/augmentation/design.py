"""What is compared on one fixed set of samples, and with what effort. Imports nothing heavy."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field, NonNegativeInt, PositiveInt

from workflow_lib.augmentation.settings import (
    BASELINE,
    COVARIATES,
    EXACT,
    FULL,
    LECTURE_COUNTS,
    LECTURE_RHVAE,
    MIXES,
    POSTERIORS,
    REPEATED,
    RHVAE,
    SAMPLER_OF,
    SHUFFLED,
    SMOTE,
    TRANSFORMS,
    VAE,
    WARPS,
    Arm,
    AutoencoderSettings,
    Changes,
    ClassifierName,
    CNNSettings,
    Counts,
    NetworkSettings,
    PlainName,
    SearchSettings,
    SplitSettings,
    Trial,
    WarpSettings,
)
from workflow_lib.models.settings import MetricSettings, ModelSettings, TrainingSettings
from workflow_lib.settings import Settings

PLAIN: tuple[PlainName, ...] = ("logistic regression", "SVM", "boosted trees")
REFIT = "Train the verdict's two pipelines again, with the validation rows that chose them"
# Each method's key among the arms.
KEYS = {REPEATED: "repeated", RHVAE: "rhvae", LECTURE_RHVAE: "published", EXACT: "exact"}
KEYS |= {VAE: "vae", TRANSFORMS: "transforms", WARPS: "warps", SMOTE: "smote", MIXES: "mixes"}


class CohortArms(Settings):
    """Each method's numbers of added samples a class; an empty list leaves it out."""

    rhvae: Counts = Field((2000,), description="RHVAE samples that cover the training set")
    published: Counts = Field(LECTURE_COUNTS, description="Those of the lecture's sampler")
    alone: Counts = Field(LECTURE_COUNTS, description="RHVAE samples, without the real ones")
    exact: Counts = Field((), description="The RHVAE under its exact bound")
    vae: Counts = Field((2000,), description="A plain VAE with the RHVAE's networks")
    transforms: Counts = Field((2000,), description="MONAI's affine map, bias field, gamma, noise")
    warps: Counts = Field((), description="Affine and elastic warps, new in every batch")
    smote: Counts = Field((), description="Blends of a real sample and a near one of its class")
    mixes: Counts = Field((2000,), description="Blends of any two real samples of a class")
    repeated: Counts = Field(
        (10_000,), description="Real samples repeated: equal steps under network.epochs"
    )
    own: PositiveInt = Field(200, description="Samples a class asked of your own generators")
    full: bool = Field(True, description="Real scans at full resolution, if those are kept")
    shuffled: bool = Field(True, description="A control that learns from shuffled labels")

    @classmethod
    def only(cls, **given: Any) -> "CohortArms":
        """No arms beyond the real samples and those `given`."""
        none = dict.fromkeys([*KEYS.values(), "alone"], ())
        return cls.model_validate(none | {"full": False} | given)

    def listed(self, own: Mapping[str, object]) -> tuple[Arm, ...]:
        """The arms of every classifier, with those of the user's `own` generators."""
        counts = {method: sorted(set(getattr(self, key))) for method, key in KEYS.items()}
        sampler = LECTURE_RHVAE if self.published else RHVAE
        return (
            Arm(method=BASELINE),
            *(Arm(method=method, count=count) for method in counts for count in counts[method]),
            *(Arm(method=name) for name in own),
            *(Arm(method=sampler, count=count, real=False) for count in sorted(set(self.alone))),
        )


class CohortDesign(Settings):
    """The defaults are the lecture's MRI protocol where it is stated, and else ours."""

    repeats: PositiveInt = Field(20, description="Each has new generators and classifiers")
    splits: SplitSettings = SplitSettings()
    arms: CohortArms = CohortArms()
    classifier: ClassifierName | None = Field("CNN", description="The network; null for none")
    plain: tuple[PlainName, ...] = Field(PLAIN, description="The classifiers beside it")
    network: NetworkSettings = NetworkSettings(
        epochs=100,
        checks=100,
        cycle=False,
        balanced=True,
        batch_size=8,
        learning_rate=1e-4,
        weight_decay=0,
        label_smoothing=0,
    )
    refit: bool = Field(False, description=REFIT)
    full_dense: tuple[PositiveInt, ...] = Field(
        (1300, 50), description="The baseline CNN's dense layers at full resolution"
    )
    search: SearchSettings = SearchSettings()
    generator: ModelSettings = Field(
        ModelSettings(
            latent_dim=10,
            network="convolutional",
            hidden=(16, 32, 64, 64),
            activation="relu",
            likelihood="fitted",  # under Bernoulli's, grey scans collapse to their mean
            metric=MetricSettings(temperature=1.5, regularization=0.01, hidden=(4, 8, 8, 8)),
        ),
        description="Shared by the VAE and the RHVAEs; each arm sets the posterior and objective",
    )
    training: TrainingSettings = TrainingSettings(
        optimiser="adam", epochs=1000, batch_size=50, patience=50, clip_norm=1000
    )
    changes: Changes = Changes(warps=WarpSettings(linear=0.02, shift=0.02, elastic=0.02))
    export: NonNegativeInt = Field(10, description="Synthetic samples a class to write out")

    def generator_of(self, method: str) -> AutoencoderSettings:
        model = ModelSettings(**self.generator.model_dump() | POSTERIORS[method])
        return AutoencoderSettings(model=model, training=self.training, sampler=SAMPLER_OF[method])

    def counts(self) -> dict[str, int]:
        """The most samples a class that each autoencoder must give."""
        arms = sorted(self.arms.listed({}), key=lambda arm: arm.count)
        return {arm.method: arm.count for arm in arms if arm.method in POSTERIORS}

    def trial(self, classifier: str, generators: Mapping[str, object], full: bool = False) -> Trial:
        """All arms of one classifier. If `full`, the samples exist at full resolution too."""
        arms = self.arms.listed(generators)
        if classifier == "CNN" and full and self.arms.full:
            arms = (arms[0], Arm(method=FULL), *arms[1:])
        if classifier == (*self.plain, self.classifier)[0] and self.arms.shuffled:
            arms = (*arms, Arm(method=SHUFFLED))
        return Trial(
            name=classifier,
            classifier=classifier,
            network=self.network,
            arms=arms[:1] if classifier == COVARIATES else arms,
            full_dense=self.full_dense,
            refit=self.refit,
        )

    def classifiers(self) -> list[str]:
        """The built-in ones, the simplest first: of equals on validation, the first is chosen."""
        return list(dict.fromkeys(filter(None, (*self.plain, self.classifier, COVARIATES))))


_NETWORK = NetworkSettings(steps=300, balanced=True, batch_size=32, learning_rate=3e-3)
SHORT_TRAINING = TrainingSettings(epochs=20, batch_size=256, learning_rate=0.01, stack=32)
ON_SCORES = ModelSettings(
    latent_dim=10,
    network="components",
    likelihood="fitted",
    hidden=(32,),
    metric=MetricSettings(temperature=1.5, regularization=0.01, hidden=(16,)),
)


class Models(Settings):
    """The network and the generators for one kind of data. The defaults are for tables."""

    classifier: ClassifierName | None = Field(
        "MLP", description="A CNN or DenseNet needs images or volumes"
    )
    network: NetworkSettings = _NETWORK.model_copy(
        update={"hidden": 64, "steps": 100, "learning_rate": 0.01}
    )
    generator: ModelSettings = ON_SCORES
    training: TrainingSettings = SHORT_TRAINING


class OwnDesign(Settings):
    """A repeat deals the folds anew, and trains new generators and classifiers in each."""

    repeats: PositiveInt = Field(3, description="A verdict needs three")
    most_per_class: int = Field(1000, ge=10, description="Larger classes are sampled down to this")
    splits: SplitSettings = SplitSettings(small=None, redeal=True, standardise=True)
    arms: CohortArms = CohortArms.only(rhvae=(200,), warps=(200,), smote=(200,))
    plain: tuple[PlainName, ...] = Field(PLAIN, description="The classifiers beside the network")
    refit: bool = Field(True, description=REFIT)
    tables: Models = Models()
    images: Models = Models(
        classifier="CNN",
        network=_NETWORK.model_copy(
            update={
                "cnn": CNNSettings(
                    widths=(8, 16, 32), dense=(32,), dropout=0.3, stride=None, centred=True
                )
            }
        ),
    )
    changes: Changes = Changes(warps=WarpSettings(adapt=True))
    export: NonNegativeInt = Field(200, description="Samples a class to write; at most an arm's")

    def design(self, images: bool) -> CohortDesign:
        """Only images can be warped."""
        models = self.images if images else self.tables
        if not images and (
            models.classifier in ("CNN", "DenseNet") or models.generator.network == "convolutional"
        ):
            raise ValueError("tables: convolutions need images")
        shared = {key: value for key, value in self if key in CohortDesign.model_fields}
        arms = self.arms.model_copy(update={} if images else {"warps": (), "transforms": ()})
        return CohortDesign(
            **shared | dict(models) | {"arms": arms}, search=SearchSettings(draws=0)
        )

"""Settings of the augmentation benchmark. Imports nothing heavy, so planning stays quick."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from workflow_lib.models.settings import ModelSettings, SamplingSettings, TrainingSettings
from workflow_lib.settings import Settings

PlainName = Literal["logistic regression", "SVM", "boosted trees", "random forest", "k-NN"]
ClassifierName = Literal["DenseNet", "CNN", "MLP", PlainName]
COVARIATES = "age, sex and site"  # the classifier that sees nothing else
Counts = tuple[PositiveInt, ...]  # of added samples a class
Size = Literal["small", "full"]  # of a training set
LEAST = 5  # participants a class: two to train on, and others to choose and to score with
LECTURE_COHORTS = {"test": ("ADNI", 403, 362), "external": ("AIBL", 429, 76)}  # controls, patients
LECTURE_COUNTS = (500, 1000, 2000, 3000, 5000, 10_000)  # of synthetic scans

# Methods that add nothing new, then classical ones, then those with a generator.
BASELINE, REPEATED, FULL, SHUFFLED = "baseline", "repeated", "full resolution", "shuffled labels"
BASIC, WARPS, TRANSFORMS, MIXES, SMOTE = "basic", "warps", "MRI transforms", "mixes", "SMOTE"
RHVAE, VAE, LECTURE_RHVAE, EXACT = "RHVAE", "VAE", "RHVAE published", "RHVAE exact"
MORPHS = "morphs + warps"
REAL_ONLY = (BASELINE, REPEATED, FULL)
NO_GENERATOR = (*REAL_ONLY, SHUFFLED, BASIC, WARPS, TRANSFORMS, MIXES, SMOTE)
# What each autoencoder changes in the model settings that they share, and its sampler.
POSTERIORS = {
    RHVAE: {"posterior": "riemannian", "objective": "published"},
    VAE: {"posterior": "gaussian", "objective": "exact"},
    LECTURE_RHVAE: {"posterior": "riemannian", "objective": "published"},
    EXACT: {"posterior": "riemannian", "objective": "exact"},
}
SAMPLER_OF = {RHVAE: "cover", VAE: "prior", LECTURE_RHVAE: "geometry", EXACT: "geometry"}
METHODS = (*NO_GENERATOR, *POSTERIORS, MORPHS)


class SplitSettings(Settings):
    """Splits by participant, balanced for age, sex and site. Imported splits come first."""

    protocol: Literal["auto", "held-out", "cross-validation"] = Field(
        "auto", description="auto holds out a test set if each class has three times its size"
    )
    test_per_class: PositiveInt = Field(100, description="Participants of the held-out test set")
    folds: int = Field(5, ge=2, description="Of the cross-validation, dealt anew in each repeat")
    validation_share: float = Field(0.2, gt=0, lt=1, description="Of what the test set leaves")
    small: int | None = Field(
        50, ge=2, description="Participants a class in the small training set; null for none"
    )
    redeal: bool = Field(
        False, description="Beside a fixed test set, deal the validation set anew in each repeat"
    )
    standardise: bool = Field(
        False, description="Fill a table's gaps and scale the samples, from training rows"
    )


class SearchSettings(Settings):
    """The random search for the optimised CNN."""

    draws: NonNegativeInt = Field(100, description="Networks tried; 0 for no optimised CNN")
    folds: PositiveInt = Field(
        5, description="Cross-validation within the training set; 1 uses the validation set"
    )
    jobs: PositiveInt = Field(20, description="Jobs that share the draws")
    epochs: PositiveInt | None = Field(50, description="Replaces network.epochs, if that is set")
    most_convolutions: PositiveInt = Field(3, description="In a block")
    widest: int = Field(16, ge=4, description="Most channels of the first block")


class DrawSettings(Settings):
    """A small labelled set, drawn from a data set's training file."""

    per_class: int = Field(50, ge=3, description="Samples a class, validation included")
    validation_share: float = Field(0.2, gt=0, lt=1, description="Of each class's samples")
    least_share: float = Field(
        1.0, gt=0, le=1, description="Classes keep from this share to all of their samples"
    )
    development: PositiveInt | None = Field(
        None, description="Score on this many unused samples of the training file; null: test file"
    )


class WarpSettings(Settings):
    """Standard deviations of a random warp, in coordinates that span [−1, 1]."""

    linear: NonNegativeFloat = Field(0.13, description="Of each entry of the linear map")
    shift: NonNegativeFloat = Field(0.07, description="Of the translation")
    elastic: NonNegativeFloat = Field(0.07, description="Of the displacement at each knot")
    knots: int = Field(5, ge=2, description="Knots of the elastic field along each axis")
    adapt: bool = Field(False, description="Warp less, the more alike the training samples are")


class TransformSettings(Settings):
    """MONAI's random transforms of a scan."""

    bias: NonNegativeFloat = Field(0.05, description="Largest coefficient of the log bias field")
    gamma: float = Field(1.25, ge=1, description="Contrast: an exponent between 1 / this and this")
    noise: NonNegativeFloat = Field(0.02, description="Largest standard deviation of added noise")
    degrees: NonNegativeFloat = Field(3, description="Largest rotation about each axis")
    stretch: NonNegativeFloat = Field(0.02, description="Largest scaling and shift, as a share")


class BasicSettings(Settings):
    """The lecture's basic augmentation. It names the three changes but not their sizes."""

    noise: NonNegativeFloat = Field(0.1, description="Standard deviation of the added noise")
    crop: float = Field(0.85, gt=0, le=1, description="Least share of each axis that a crop keeps")
    degrees: NonNegativeFloat = Field(15, description="Largest rotation")


class Changes(Settings):
    """The classical transforms."""

    basic: BasicSettings = BasicSettings()
    warps: WarpSettings = WarpSettings()
    transforms: TransformSettings = TransformSettings()


class AutoencoderSettings(Settings):
    """A VAE as a generator."""

    model: ModelSettings
    training: TrainingSettings
    sampler: str = Field("prior", description="The name of its sampler")
    sampling: SamplingSettings = SamplingSettings()


class MorphSettings(Settings):
    """A generator that deforms a sample towards a similar one of its class."""

    neighbours: PositiveInt = Field(20, description="A sample's partners are among its nearest")
    partners: PositiveInt = Field(6, description="Samples that each sample is registered to")
    knots: int = Field(6, ge=2, description="Knots of a deformation along each axis")
    stiffness: NonNegativeFloat = Field(0.06, description="Weight on the deformation's roughness")
    iterations: PositiveInt = Field(30, description="Adam steps of the registration")
    overshoot: NonNegativeFloat = Field(0.25, description="Reach past either end of a morph")


class Arm(Settings):
    """One way to fill a training set."""

    method: str
    count: int = 0  # added samples a class; 0: all that a generator made; `basic`: a factor
    real: bool = True  # false: synthetic samples only
    warped: bool = False  # warp the generator's samples, and add as many warped real ones


class CNNSettings(Settings):
    """The defaults are Conv5_FC3 for scans of 84 × 104 × 89."""

    widths: tuple[PositiveInt, ...] = Field(
        (8, 16, 32, 64, 128), min_length=1, description="Channels of each pooled block"
    )
    convolutions: PositiveInt = Field(1, description="In each block")
    stride: PositiveInt | None = Field(
        1, description="Of the first convolution; null is 2 for all but small images"
    )
    dense: tuple[PositiveInt, ...] = Field((350, 25), description="Hidden fully connected layers")
    dropout: float = Field(0.5, ge=0, lt=1, description="Before the first of them")
    slope: float = Field(0, ge=0, lt=1, description="Of the activation below zero; 0 is ReLU")
    centred: bool = Field(False, description="Subtract the mean scan first, which speeds learning")


class NetworkSettings(Settings):
    """A neural classifier and its training, which is the same in every arm."""

    steps: PositiveInt = Field(10_000, description="AdamW steps")
    epochs: PositiveInt | None = Field(
        None, description="Replaces `steps`; larger training sets then get more steps"
    )
    cycle: bool = Field(True, description="Raise the learning rate, then lower it to zero")
    checks: NonNegativeInt = Field(
        0, description="Validate this many times, and keep the best weights"
    )
    real_share: float | None = Field(
        0.5,
        ge=0,
        lt=1,
        description="Real samples keep this share of each batch, and set the normalisation and "
        "the threshold; null pools them with the added ones",
    )
    balanced: bool = Field(False, description="Weigh the classes equally in the loss")
    fast: bool = Field(True, description="On a GPU: bfloat16 convolutions and a CUDA graph")
    batch_size: int = Field(64, ge=2, description="Samples a step")
    learning_rate: PositiveFloat = Field(0.02, description="At the peak of the cycle")
    weight_decay: NonNegativeFloat = Field(0.05, description="AdamW's decay")
    label_smoothing: float = Field(0.1, ge=0, lt=1, description="Of the cross-entropy")
    depth: int = Field(20, ge=10, description="DenseNet: (depth − 4) // 6 layers in each block")
    growth: PositiveInt = Field(10, description="DenseNet: channels that a layer adds")
    stride: PositiveInt = Field(1, description="DenseNet: stride of the first convolution")
    hidden: PositiveInt = Field(400, description="MLP: width of the hidden layer")
    cnn: CNNSettings = CNNSettings()


class Trial(Settings):
    """Arms to compare. They share one classifier and its settings, and so its number of steps."""

    name: str
    classifier: str  # a ClassifierName, or the name of a user's own
    network: NetworkSettings
    test_size: int | None = None  # score only this many test samples
    full_dense: tuple[int, ...] | None = None  # the CNN's dense layers at full resolution
    refit: bool = False  # train each fold's chosen pipelines again, with the validation rows too
    keep: bool = False  # save each fold's best network
    arms: tuple[Arm, ...]

"""Settings of the augmentation benchmark. Imports nothing heavy, so planning stays quick."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from workflow_lib.models.settings import ModelSettings, TrainingSettings
from workflow_lib.settings import Settings

ClassifierName = Literal["DenseNet", "CNN", "MLP", "random forest", "k-NN", "SVM"]
Counts = tuple[PositiveInt, ...]  # of added samples a class
# Methods. All but the first three have a generator.
BASELINE, BASIC, WARPS = "baseline", "basic", "warps"
VAE, LECTURE_RHVAE, EXACT, MORPHS = "VAE", "RHVAE published", "RHVAE exact", "morphs + warps"
# Controls of the cohort studies, none of which has a generator.
REPEATED, MIXES, SHUFFLED, FULL = "repeated", "mixes", "shuffled labels", "full resolution"
UNSEEN = "unseen real"  # stands beside the generators in the memorisation measure
# What each autoencoder changes in the model settings that they share.
POSTERIORS = {
    VAE: {"posterior": "gaussian", "objective": "exact"},
    LECTURE_RHVAE: {"posterior": "riemannian", "objective": "published"},
    EXACT: {"posterior": "riemannian", "objective": "exact"},
}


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


class BasicSettings(Settings):
    """The lecture's basic augmentation. It names the three changes but not their sizes."""

    noise: NonNegativeFloat = Field(0.1, description="Standard deviation of the added noise")
    crop: float = Field(0.85, gt=0, le=1, description="Least share of each axis that a crop keeps")
    degrees: NonNegativeFloat = Field(15, description="Largest rotation")


class Changes(Settings):
    """The classical transforms."""

    basic: BasicSettings = BasicSettings()
    warps: WarpSettings = WarpSettings()


class AutoencoderSettings(Settings):
    """A VAE as a generator. It samples its learned metric if it has one, and else its prior."""

    model: ModelSettings
    training: TrainingSettings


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
    count: int = 0  # samples a class that the method adds; for `basic`, the factor on the size
    real: bool = True  # false: synthetic samples only
    warped: bool = False  # warp the generator's samples, and add as many warped real ones


class CNNSettings(Settings):
    """The defaults are Conv5_FC3 for scans of 84 × 104 × 89."""

    widths: tuple[PositiveInt, ...] = Field(
        (8, 16, 32, 64, 128), min_length=1, description="Channels of each pooled block"
    )
    convolutions: PositiveInt = Field(1, description="In each block")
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
        0, description="Cohort studies: validate this many times, and keep the best weights"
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
    arms: tuple[Arm, ...]

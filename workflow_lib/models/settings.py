"""Settings of models and their training. Imports nothing heavy, so planning stays quick."""

from typing import Literal

from pydantic import Field, PositiveFloat, PositiveInt

from workflow_lib.settings import Settings


class ModelSettings(Settings):
    """The parts that make up a VAE."""

    latent_dim: PositiveInt = Field(2, description="Dimension d of the latent space")
    hidden: tuple[PositiveInt, ...] = Field((128, 128), description="Hidden layer widths")
    activation: Literal["tanh", "relu"] = Field("tanh", description="Of the hidden layers")
    prior: Literal["standard", "energy"] = Field("standard", description="p(z)")
    likelihood: Literal["gaussian", "bernoulli"] = Field("gaussian", description="p(x | z)")


class TrainingSettings(Settings):
    """Adam on shuffled mini-batches. The defaults are the metric paper's (App. E.2)."""

    epochs: PositiveInt = Field(500, description="Passes over the training data")
    batch_size: PositiveInt = Field(128, description="Samples a step")
    learning_rate: PositiveFloat = Field(1e-3, description="Adam's step size")


class PrecisionSettings(Settings):
    """The post-hoc RBF network for the decoder's precision (metric paper, Eq. 16, App. E.2)."""

    centres: PositiveInt = Field(100, description="Number K of kernels")
    bandwidth_scale: PositiveFloat = Field(1.0, description="Factor on each kernel's width")
    variance_cap: float = Field(
        1000.0, gt=1, description="Variance far from the codes, over the mean variance on them"
    )
    iterations: PositiveInt = Field(200, description="Updates of the weights")


class CalibrationSettings(Settings):
    """The scale of both metrics (metric paper, App. B)."""

    magnification_cap: float = Field(
        100.0, gt=1, description="Upper bound of the conformal magnification factor"
    )
    quantile: float = Field(
        1.0, gt=0, le=1, description="Share of the codes whose magnification factor is at most 1"
    )

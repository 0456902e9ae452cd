"""Settings of models and their training. Imports nothing heavy, so planning stays quick."""

from typing import Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from workflow_lib.settings import Settings


class FlowSettings(Settings):
    """The tempered leapfrog flow of an HVAE or RHVAE."""

    steps: PositiveInt = Field(3, description="Number K of leapfrog steps")
    step_size: PositiveFloat = Field(1e-3, description="ε; at 0.01, set training.clip_norm")
    tempering: float = Field(0.3, gt=0, le=1, description="b = √β₀; 1 for no tempering")
    iterations: PositiveInt = Field(3, description="Fixed-point iterations of an implicit step")


class MetricSettings(Settings):
    """The RHVAE's learned metric."""

    temperature: PositiveFloat = Field(0.8, description="Width T of the kernels")
    regularization: PositiveFloat = Field(1e-3, description="Floor λ of the inverse metric")
    hidden: tuple[PositiveInt, ...] | None = Field(
        None, description="Of the network that gives each L; null for the encoder's"
    )


class ModelSettings(Settings):
    """The parts that make up a VAE."""

    latent_dim: PositiveInt = Field(2, description="Dimension d of the latent space")
    network: Literal["mlp", "convolutional", "paper", "recurrent"] = Field(
        "mlp",
        description="Convolutions take one-channel signals, images or volumes; `paper` and "
        "`recurrent` are the metric paper's networks for images and for strings",
    )
    hidden: tuple[PositiveInt, ...] = Field(
        (128, 128), description="Hidden layer widths, or channels of the stride-2 convolutions"
    )
    activation: Literal["tanh", "relu"] = Field("tanh", description="Of the hidden layers")
    prior: Literal["standard", "energy", "vamp"] = Field("standard", description="p(z)")
    pseudo_inputs: PositiveInt = Field(50, description="Components of the VampPrior")
    likelihood: Literal["gaussian", "bernoulli", "categorical"] = Field(
        "gaussian", description="p(x | z); categorical samples are one-hot, (length, symbols)"
    )
    posterior: Literal["gaussian", "hamiltonian", "riemannian"] = Field(
        "gaussian", description="q(z | x): that of a plain VAE, an HVAE or an RHVAE"
    )
    objective: Literal["exact", "published"] = Field(
        "exact", description="The evidence bound, or the loss in the RHVAE authors' code"
    )
    beta: float = Field(1.0, ge=0, description="Weight β of the divergence from the prior")
    regulariser: Literal["none",] = Field("none", description="A further term of the loss")
    weight: float = Field(1.0, ge=0, description="Of the regulariser")
    flow: FlowSettings = FlowSettings()
    metric: MetricSettings = MetricSettings()

    @model_validator(mode="after")
    def _compatible(self) -> Self:
        if self.objective == "published" and self.posterior != "riemannian":
            raise ValueError("the published objective needs the riemannian posterior")
        if self.posterior != "gaussian" and self.prior != "standard":
            raise ValueError(f"the {self.posterior} posterior needs the standard prior")
        if self.network == "convolutional" and () in (self.hidden, self.metric.hidden):
            raise ValueError("a convolutional network needs at least one entry in `hidden`")
        return self


class TrainingSettings(Settings):
    """Adam on shuffled mini-batches. The defaults are the metric paper's (App. E.2)."""

    epochs: PositiveInt = Field(500, description="Passes over the training data, at most")
    batch_size: PositiveInt = Field(128, description="Samples a step")
    learning_rate: PositiveFloat = Field(1e-3, description="Adam's step size")
    patience: PositiveInt | None = Field(
        None, description="Stop after this many epochs with no lower loss, and keep the best"
    )
    clip_norm: PositiveFloat | None = Field(None, description="Largest norm of a gradient")
    stack: PositiveInt | None = Field(
        None, description="Most models in one step; null for all on a GPU, and 1 on a CPU"
    )
    cuda_graph: bool = Field(False, description="On a GPU, replay steps as a graph (unverified)")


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

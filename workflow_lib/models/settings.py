"""Settings of models and their training. Imports nothing heavy, so planning stays quick."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from workflow_lib.settings import Settings

PosteriorName = Literal[
    "gaussian",
    "hamiltonian",
    "riemannian",
    "point",
    "quantised",
    "spherical",
    "planar",
    "autoregressive",
]
RegulariserName = Literal[
    "none",
    "capacity",
    "total-correlation",
    "factor",
    "mmd",
    "adversary",
    "decoder-norm",
    "decoder-gradient",
    "metric",
]


class FlowSettings(Settings):
    """The tempered leapfrog flow of an HVAE or RHVAE."""

    steps: PositiveInt = Field(3, description="Number K of leapfrog steps")
    step_size: PositiveFloat = Field(1e-3, description="Size ε of a leapfrog step")
    tempering: float = Field(0.3, gt=0, le=1, description="b = √β₀; 1 for no tempering")
    iterations: PositiveInt = Field(3, description="Fixed-point iterations of an implicit step")
    detach_forces: bool = Field(
        False, description="HVAE: no gradient through the forces, as in pythae; faster, but biased"
    )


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
    network: Literal["mlp", "convolutional", "paper", "recurrent", "components"] = Field(
        "mlp",
        description="Convolutions take one-channel signals, images or volumes; `paper` and "
        "`recurrent` are the metric paper's networks for images and for strings; `components` "
        "models principal component scores, at the same cost for any resolution",
    )
    scores: PositiveInt = Field(64, description="Most scores of the `components` network")
    hidden: tuple[PositiveInt, ...] = Field(
        (128, 128), description="Hidden layer widths, or channels of the stride-2 convolutions"
    )
    activation: Literal["tanh", "relu"] = Field("tanh", description="Of the hidden layers")
    offset: bool = Field(
        False, description="Model only the differences from the mean sample; for aligned scans"
    )
    prior: Literal["standard", "energy", "vamp", "mixture", "own"] = Field(
        "standard", description="p(z); `own` stands for a prior from the user's file"
    )
    pseudo_inputs: PositiveInt = Field(50, description="Components of the VampPrior")
    components: PositiveInt = Field(10, description="Of the Gaussian-mixture prior")
    likelihood: Literal["gaussian", "fitted", "bernoulli", "categorical"] = Field(
        "gaussian",
        description="p(x | z). The noise of `gaussian` depends on z, and that of `fitted` does "
        "not, which suits small sets; categorical samples are one-hot, (length, symbols)",
    )
    posterior: PosteriorName = Field("gaussian", description="q(z | x)")
    transforms: PositiveInt = Field(2, description="Of a planar or autoregressive posterior")
    codebook: PositiveInt = Field(32, description="Vectors of a quantised posterior")
    importance_samples: PositiveInt = Field(
        1, description="Draws in the bound; an IWAE has several"
    )
    objective: Literal["exact", "published"] = Field(
        "exact", description="The evidence bound, or the loss in the RHVAE authors' code"
    )
    beta: float = Field(1.0, ge=0, description="Weight β of the divergence from the prior")
    reconstruction: Literal["likelihood", "ms-ssim", "features"] = Field(
        "likelihood", description="What compares a sample with its reconstruction in training"
    )
    regulariser: RegulariserName = Field("none", description="A further term of the loss")
    weight: float = Field(1.0, ge=0, description="Of the regulariser")
    capacity: float = Field(1.5, ge=0, description="Target divergence, in nats a latent dimension")
    critic_weight: float = Field(1.0, ge=0, description="Of a VAE-GAN decoder's adversarial loss")
    auxiliary: PositiveInt = Field(128, description="Width of latent critics and autoregressions")
    flow: FlowSettings = FlowSettings()
    metric: MetricSettings = MetricSettings()

    @model_validator(mode="after")
    def _compatible(self) -> Self:
        if self.objective == "published" and self.posterior != "riemannian":
            raise ValueError("the published objective needs the riemannian posterior")
        if self.prior != "standard":
            if self.posterior not in ("gaussian", "planar", "autoregressive"):
                raise ValueError(f"the {self.posterior} posterior needs the standard prior")
            for term in {self.regulariser, self.reconstruction} & {"mmd", "adversary", "features"}:
                raise ValueError(f"the {term} term needs the standard prior")
        plain = (self.beta, self.reconstruction, self.regulariser) == (1, "likelihood", "none")
        if self.posterior in ("hamiltonian", "riemannian") and not plain:
            raise ValueError(f"a {self.posterior} posterior takes no beta or further term")
        if self.importance_samples > 1 and not (
            plain and (self.posterior, self.prior) == ("gaussian", "standard")
        ):
            raise ValueError("several importance samples need an otherwise plain VAE")
        if self.regulariser == "total-correlation" and self.posterior != "gaussian":
            raise ValueError("the total-correlation regulariser needs the gaussian posterior")
        if self.posterior == "spherical" and self.latent_dim < 2:
            raise ValueError("a spherical posterior needs a latent_dim of at least 2")
        if self.reconstruction == "ms-ssim" and self.likelihood != "bernoulli":
            raise ValueError("MS-SSIM needs samples in [0, 1], and so the bernoulli likelihood")
        if self.offset and self.likelihood == "categorical":
            raise ValueError("an offset would leave the categorical likelihood unnormalised")
        if self.network == "components" and self.likelihood != "fitted":
            raise ValueError("the components network needs the fitted likelihood")
        if self.network == "convolutional" and () in (self.hidden, self.metric.hidden):
            raise ValueError("a convolutional network needs at least one entry in `hidden`")
        return self


class Member(Settings):
    """A named model of a study, with the user's file that it is built from, if any, by kind."""

    name: str
    settings: ModelSettings
    files: dict[str, Path] = {}


class TrainingSettings(Settings):
    """Steps on shuffled mini-batches. With `optimiser: adam`, the metric paper's (App. E.2)."""

    optimiser: Literal["soap", "adam"] = Field(
        "soap", description="SOAP is Adam in each weight matrix's eigenbases, and needs fewer steps"
    )
    epochs: PositiveInt = Field(500, description="Passes over the training data, at most")
    batch_size: PositiveInt = Field(128, description="Samples a step")
    learning_rate: PositiveFloat | None = Field(
        None, description="The largest step size; null for 0.003 with SOAP and 0.001 with Adam"
    )
    schedule: Literal["decay", "constant"] | None = Field(
        None, description="`decay` rises, stays, and falls to zero; null for that with SOAP only"
    )
    longest_side: PositiveInt = Field(
        520, description="SOAP leaves longer sides of a weight matrix in their own basis"
    )
    held_out: float | None = Field(
        None,
        ge=0,
        lt=1,
        description="Share of the samples (at most 1,000) that only choose the epoch to keep; "
        "null for 0.15 with the fitted likelihood, and else 0",
    )
    patience: PositiveInt | None = Field(
        None,
        description="Stop after this many epochs with no lower loss, and keep the best; with "
        "held-out samples their loss counts, and null stands for a fifth of the epochs",
    )
    clip_norm: PositiveFloat | None = Field(None, description="Largest norm of a gradient")
    stack: PositiveInt | None = Field(
        None, description="Most models in one step; null for all on a GPU, and 1 on a CPU"
    )
    cuda_graph: bool = Field(True, description="On a GPU, replay steps as a CUDA graph")

    @property
    def peak_rate(self) -> float:
        return self.learning_rate or {"soap": 3e-3, "adam": 1e-3}[self.optimiser]

    @property
    def decays(self) -> bool:
        return self.schedule == "decay" if self.schedule else self.optimiser == "soap"

    def held_out_share(self, model: ModelSettings) -> float:
        return 0.15 * (model.likelihood == "fitted") if self.held_out is None else self.held_out


ADAM = TrainingSettings(optimiser="adam")  # the metric paper's recipe


class SamplingSettings(Settings):
    """The samplers that are fitted to a trained model's codes."""

    codes: PositiveInt = Field(10_000, description="Most codes that a mixture or flow is fitted to")
    components: PositiveInt = Field(10, description="Most components of the mixture")
    flow_steps: PositiveInt = Field(2000, description="Adam steps of the flow")
    flow_width: PositiveInt = Field(128, description="Of the two hidden layers of each transform")
    centres: PositiveInt = Field(
        1000, description="Most kernels of a metric that is built on codes"
    )
    transitions: int = Field(60, ge=4, description="Of each of the geometry sampler's chains")


class PrecisionSettings(Settings):
    """The post-hoc RBF network for the decoder's precision (metric paper, Eq. 16, App. E.2)."""

    centres: PositiveInt = Field(100, description="Number K of kernels")
    bandwidth_scale: PositiveFloat = Field(1.0, description="Factor on each kernel's width")
    variance_cap: float = Field(
        1000.0, gt=1, description="Variance far from the codes, over the mean variance on them"
    )
    iterations: PositiveInt = Field(200, description="Most updates of the weights")


class CalibrationSettings(Settings):
    """The scale of both metrics (metric paper, App. B)."""

    magnification_cap: float = Field(
        100.0, gt=1, description="Upper bound of the conformal magnification factor"
    )
    quantile: float = Field(
        1.0, gt=0, le=1, description="Share of the codes whose magnification factor is at most 1"
    )

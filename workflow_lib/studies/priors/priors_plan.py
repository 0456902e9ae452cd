"""Three priors compared by test likelihood (metric paper, section 6.1, Tables 1 to 3)."""

from typing import Any, Literal

from pydantic import Field, PositiveInt

from workflow_lib.evaluation.claims import About, Claim
from workflow_lib.evaluation.evidence_settings import EvidenceSettings
from workflow_lib.models.settings import ADAM, ModelSettings, TrainingSettings
from workflow_lib.pipeline.jobs import Job
from workflow_lib.settings import Context, Settings, Several
from workflow_lib.studies.shared.members import repeated, soap
from workflow_lib.studies.shared.study import METRIC_PAPER, Setup, Study

Inputs = Literal["pixels", "whitened"]
PRIORS = ("standard", "vamp", "energy")
LEVEL = 2  # nats by which a likelihood may fall short of the published one
# Table 1: each row's name, and its negative log-likelihoods in the order of PRIORS.
PUBLISHED_NLL = {
    ("mnist", "pixels"): ("MNIST", (85.38, 83.28, 83.56)),
    ("fashion-mnist", "pixels"): ("FMNIST", (227.12, 224.15, 224.53)),
    ("mnist", "whitened"): ("MNIST (100)", (95.51, 90.24, 91.70)),
    ("fashion-mnist", "whitened"): ("FMNIST (100)", (87.17, 81.83, 84.06)),
}


class PriorsSettings(Settings):
    """The defaults are the paper's, where it states them."""

    datasets: Several[Literal["mnist", "mnist-5k", "fashion-mnist"]] = Field(
        ("mnist", "fashion-mnist"), description="The images"
    )
    inputs: Several[Inputs] = Field(
        ("pixels", "whitened"),
        description="Pixels get the convolutional VAE, and principal components the Gaussian one",
    )
    pixels: Literal["sampled", "threshold", "grey"] = Field(
        "sampled", description="Made binary by one draw or at 0.5; on grey, NLL is no likelihood"
    )
    components: int = Field(100, ge=1, le=784, description="Whitened principal components")
    latent_dim: PositiveInt = Field(10, description="Dimension d of the latent space")
    channels: tuple[PositiveInt, ...] = Field(
        (32, 32, 32), min_length=1, max_length=3, description="Of the convolutions"
    )
    hidden: tuple[PositiveInt, ...] = Field((128, 128), description="Of the Gaussian VAE")
    pseudo_inputs: PositiveInt = Field(500, description="Components of the VampPrior")
    repeats: PositiveInt = Field(10, description="VAEs for each prior, from different seeds")
    pixel_training: TrainingSettings = ADAM
    whitened_training: TrainingSettings = ADAM
    evidence: EvidenceSettings = EvidenceSettings()


def model_of(settings: PriorsSettings, inputs: Inputs, prior: str) -> ModelSettings:
    """The VAE of one cell of the table.

    Without an offset the convolutional decoder draws the mean image from z. A VampPrior lets the
    codes drift off to supply it, until the encoder saturates and the posterior collapses.
    """
    parts: dict[str, Any] = {"prior": prior, "hidden": settings.hidden}
    if inputs == "pixels":
        parts |= {
            "network": "paper",
            "likelihood": "bernoulli",
            "hidden": settings.channels,
            "offset": True,
        }
    return ModelSettings(
        latent_dim=settings.latent_dim, pseudo_inputs=settings.pseudo_inputs, **parts
    )


def _samples(settings: PriorsSettings, images: Job, inputs: Inputs) -> Job:
    if inputs == "whitened":
        return Job("whiten", images.label, data=images, components=settings.components)
    if settings.pixels == "grey":
        return images
    return Job("binarise", images.label, data=images, rule=settings.pixels)


def plan(settings: PriorsSettings, setup: Setup) -> dict[str, Any]:
    runs = []
    for dataset in settings.datasets:
        images = setup.prepared(dataset)
        for inputs in settings.inputs:
            data = _samples(settings, images, inputs)
            context: Context = {"dataset": dataset, "inputs": inputs}
            shared = {"data": data, "device": setup.device, "context": context}
            kinds = {prior: model_of(settings, inputs, prior) for prior in PRIORS}
            training = settings.pixel_training if inputs == "pixels" else settings.whitened_training
            label = f"{dataset}-{inputs}"
            models = repeated(label, data, kinds, training, settings.repeats, context, setup)
            scores = Job(
                "score_priors", models.label, **shared, models=models, settings=settings.evidence
            )
            whitening = data if inputs == "whitened" else None
            runs.append({**context, "scores": scores, "whitening": whitening})
    return {"runs": runs}


_TABLE = f"{METRIC_PAPER}, section 6.1, Tables 1 to 3"

CLAIMS = {
    **{
        f"values {name}": Claim(
            text=f"{name}: the three priors reach the published test likelihoods",
            source=_TABLE,
            published="standard {:.2f}, VampPrior {:.2f}, energy-based {:.2f}".format(*values),
            quantity="largest excess over the published NLL, in nats",
            below=LEVEL,
            evidence="likelihood",
            needs="the paper's 500 epochs, at the paper scale",
        )
        for name, values in PUBLISHED_NLL.values()
    },
    **{
        f"gain {name}": Claim(
            text=f"{name}: the energy-based prior is better than the standard normal",
            source=_TABLE,
            published=f"by {standard - energy:.2f} nats",
            quantity="the standard prior's NLL minus the energy-based prior's",
            above=0,
            evidence="likelihood",
        )
        for name, (standard, _, energy) in PUBLISHED_NLL.values()
    },
    "comparable": Claim(
        text="The energy-based prior is comparable to the VampPrior",
        source=_TABLE,
        published="worse by 0.28 to 2.23 nats",
        quantity="the energy-based prior's NLL minus the VampPrior's, largest over the rows",
        below=2.5,
        evidence="likelihood",
    ),
    "vamp_best": Claim(
        text="The VampPrior has the best likelihood in every row",
        source=_TABLE,
        published="by at least 0.28 nats",
        quantity="the next best NLL minus the VampPrior's, least over the rows",
        above=0,
        needs="the paper's 500 epochs, at the paper scale",
        evidence="likelihood",
    ),
    "variance": Claim(
        text="100 principal components keep over 90% of the variance",
        source=f"{METRIC_PAPER}, section 6.1, App. E.2",
        published="> 90%",
        quantity="share of the training variance, least over the data sets (equal in all repeats)",
        above=0.9,
    ),
    "bounded": Claim(
        text="Counting the batch's codes in the constant keeps the energy from extreme values",
        source=f"{METRIC_PAPER}, App. C",
        published="no extreme values of f or C",
        quantity="largest f − log C on the training codes, in nats, over the rows",
        below=10,
        evidence="checks",
    ),
}

STUDY = Study(
    About(
        name="priors",
        title="The energy-based prior beside the standard normal and the VampPrior",
        question="Does a learned prior fit the data better than the standard normal?",
        description=(
            "The conformal metric is built on a learned prior, so that prior must fit the codes. "
            "This study compares three priors by the test likelihood of a convolutional VAE on "
            "pixels, and of a Gaussian VAE on whitened principal components "
            f"({METRIC_PAPER}, section 6.1)."
        ),
        claims=CLAIMS,
    ),
    PriorsSettings,
    {
        "reference": {  # the whole table, in half an hour of one CPU core
            "channels": [16, 16, 32],
            "hidden": [256, 256],
            "repeats": 3,
            "pixel_training": soap(2, 128, 0.006),
            "whitened_training": soap(24, 512, 0.007),
            "evidence": {"draws": 1000, "samples": 60, "rough_draws": 4, "constant_draws": 2**18},
        },
        "laptop": {
            "datasets": ["mnist-5k"],
            "channels": [8, 16, 32],
            "pseudo_inputs": 50,
            "repeats": 1,
            "pixel_training": soap(5, 64, 0.01),
            "whitened_training": soap(30, 200, 0.004),
            "evidence": {"draws": 300, "samples": 20, "rough_draws": 5, "constant_draws": 2**16},
        },
        "smoke": {
            "datasets": ["mnist-5k"],
            "channels": [2, 2, 2],
            "hidden": [16],
            "pseudo_inputs": 5,
            "repeats": 1,
            "pixel_training": soap(1, 500),
            "whitened_training": soap(2, 500),
            "evidence": {"draws": 20, "samples": 5, "rough_draws": 1, "constant_draws": 1000},
        },
    },
    plan,
)

"""The RHVAE's latent spaces, interpolations and samples (lecture, to "Sampling Comparison")."""

from typing import Any, Literal

from pydantic import Field, PositiveInt

from workflow_lib.evaluation.claims import About, Claim
from workflow_lib.pipeline.jobs import Job
from workflow_lib.settings import Several
from workflow_lib.studies.rhvae.small_vaes import (
    MODELS,
    SHAPES,
    ImageSet,
    ModelName,
    SmallVAESettings,
    small_set,
)
from workflow_lib.studies.shared.members import soap
from workflow_lib.studies.shared.study import LECTURE, Setup, Study

SetName = Literal["shapes", "mnist", "emnist", "fashion", "mnist-5k"]
SETS: dict[SetName, ImageSet] = {
    "shapes": ImageSet(SHAPES),
    "mnist": ImageSet("mnist", (0, 1, 2), "mnist/reduced120.csv"),
    "emnist": ImageSet("emnist-letters", (13,), "emnist/emnist-letters-m120-images-idx3-ubyte.gz"),
    "fashion": ImageSet("fashion-mnist", (1, 5, 8), "fashion-mnist/reduced120.csv"),
    "mnist-5k": ImageSet("mnist-5k", (0, 1, 2)),
}
SIZE = 120


class RHVAESettings(SmallVAESettings):
    """Every model is trained on 120 images of every data set."""

    datasets: Several[SetName] = Field(
        ("shapes", "mnist", "emnist", "fashion"), description="shapes are simulated"
    )
    models: Several[ModelName] = Field(tuple(MODELS), description="The models to compare")
    samples: int = Field(500, ge=16, description="Images from each model and sampler")
    pairs: int = Field(50, ge=3, description="Interpolations under each learned metric")
    likelihood_draws: PositiveInt = Field(500, description="For each of 100 held-out images")


def plan(settings: RHVAESettings, setup: Setup) -> dict[str, Any]:
    runs = []
    for seed in setup.seeds(settings.repeats):
        for name in settings.datasets:
            data = small_set(name, SETS[name], SIZE, seed, setup)
            job = Job(
                "score_vaes",
                data.label,
                data=data,
                models=[(m, settings.trained(m, data, seed, setup)) for m in settings.models],
                samples=settings.samples,
                pairs=settings.pairs,
                draws=settings.likelihood_draws,
                context={"dataset": name, "seed": seed},
            )
            runs.append(job)
    return {"runs": runs}


def _sampling_claim(rival: str, images: str, slide: str) -> Claim:
    return Claim(
        text=f"On {images}, samples from the RHVAE's metric look more real than {rival}",
        source=f'{LECTURE}, "{slide}"',
        published="shown in pictures",
        quantity="distance from a sample to the nearest held-out image, the RHVAE's over the rival's",
        below=1,
        ratio=True,
        evidence="sample_quality",
    )


_LATENT_SPACES = f'{LECTURE}, "The Learned Latent Space examples"'
_SLIDES = {
    "shapes": ("discs and rings", "Sampling Comparison"),
    "real": ("120 real images", "Sampling Comparison - Higher Dimension"),
}
_RIVALS = {"VAE": "a VAE's from N(0, I)", "VAMP": "a VampPrior's"}

CLAIMS = {
    "hvae_poor": Claim(
        text="On a small data set a Hamiltonian VAE performs poorly",
        source=f'{LECTURE}, "Solution 2: Hamiltonian VAE"',
        published="stated",
        quantity="held-out log p(x) in nats, the HVAE's minus the VAE's, mean over data sets",
        below=0,
        evidence="fit",
    ),
    "posterior": Claim(
        text="Following the learned metric improves on the HVAE's posterior",
        source=f'{LECTURE}, "Improve Posterior Sampling - Riemannian HMC"',
        published="stated",
        quantity="held-out log p(x) in nats, the RHVAE's minus the HVAE's, mean over data sets",
        above=0,
        evidence="fit",
    ),
    "close": Claim(
        text="Samples from the metric lie close to the data",
        source=f'{LECTURE}, "Improve Data Generation - Sample With the Metric"',
        published="stated",
        quantity="distance to the nearest training image, from the RHVAE's metric over from its "
        "prior, mean over data sets",
        below=1,
        ratio=True,
        evidence="sample_quality",
    ),
    "populated": Claim(
        text="Geodesics of the learned metric travel through the most populated areas",
        source=f'{LECTURE}, "Learn the Metric"',
        published="stated",
        quantity="latent distance to the nearest code, geodesic over straight, mean over data sets",
        below=1,
        ratio=True,
        evidence="interpolation_quality",
    ),
    "interpolation": Claim(
        text="Geodesic interpolations look more real than straight ones",
        source=_LATENT_SPACES,
        published="shown in pictures",
        quantity="distance to the nearest held-out image, geodesic over straight, mean over data sets",
        below=1,
        ratio=True,
        evidence="interpolation_quality",
    ),
    **{
        f"{kind}_{rival}": _sampling_claim(text, *slide)
        for kind, slide in _SLIDES.items()
        for rival, text in _RIVALS.items()
    },
}

STUDY = Study(
    About(
        name="rhvae",
        title="Latent spaces, interpolations and samples of the RHVAE",
        question="Does a learned metric give more realistic samples from 120 images?",
        featured=True,
        description=(
            "The Riemannian Hamiltonian VAE learns a metric that is small near its training codes. "
            "This study trains it on 120 images, beside a plain VAE, a VampPrior and a Hamiltonian "
            "VAE, and compares geodesic with straight interpolation, and samples from the metric "
            f"with samples from the priors ({LECTURE}). The lecture shows pictures; the measures "
            "are this project's. Claims are judged with the authors' published objective."
        ),
        claims=CLAIMS,
    ),
    RHVAESettings,
    {
        "reference": {
            "repeats": 8,
            "training": {"epochs": 200, "batch_size": 60},
            "likelihood_draws": 50,
        },
        "laptop": {
            "datasets": ["shapes", "mnist-5k"],
            "repeats": 1,
            "hidden": [128],
            "training": soap(80, 60),
            "pairs": 20,
            "likelihood_draws": 50,
        },
        "smoke": {
            "datasets": ["shapes"],
            "models": ["VAMP", "RHVAE published"],
            "repeats": 1,
            "hidden": [32],
            "training": soap(30, 60),
            "samples": 16,
            "pairs": 3,
            "likelihood_draws": 5,
        },
    },
    plan,
)

"""PCA and noisy ICA on simulated sources (lecture, "PCA" to "Comparison: 100 images")."""

from typing import Any

from pydantic import Field

from workflow_lib.evaluation.claims import About, Claim
from workflow_lib.linear.settings import FitSettings, ImageSettings, ScalingSettings
from workflow_lib.pipeline.jobs import Job
from workflow_lib.settings import Settings
from workflow_lib.studies.shared.study import LECTURE, Setup, Study


class ICASettings(Settings):
    """A repeat draws fresh data for every experiment."""

    repeats: int = Field(20, ge=1, description="Independent data sets of each kind")
    size: int = Field(1000, ge=20, description="Points in a cloud, and in a law's own data")
    images: ImageSettings = ImageSettings()
    fit: FitSettings = FitSettings(n_init=8)
    scaling: ScalingSettings = ScalingSettings()


def plan(settings: ICASettings, setup: Setup) -> dict[str, Any]:
    setup.data["Simulated point clouds, images and sources."] = None
    shared = {"size": settings.size, "images": settings.images, "fit": settings.fit}
    return {
        "runs": [
            Job("separate_sources", f"seed{seed}", seed=seed, **shared)
            for seed in setup.seeds(settings.repeats)
        ],
        "timings": [
            Job("time_ica", f"seed{seed}", settings=settings.scaling, seed=seed)
            for seed in setup.seeds(settings.scaling.repeats)
        ],
        "images": settings.images,
    }


def _claim(
    evidence: str, text: str, slide: str, quantity: str, published: str = "a figure", **range: float
) -> Claim:
    source = f'{LECTURE}, "{slide}"'
    return Claim(
        text=text, source=source, published=published, quantity=quantity, evidence=evidence, **range
    )


CLAIMS = {
    "equivalent": _claim(
        "clouds",
        "To PCA, a Gaussian cloud and a mixture of two Gaussians are equivalent",
        "PCA",
        "relative distance between the two clouds' fitted covariances",
        below=0.15,
    ),
    "sources": _claim(
        "clouds",
        "ICA finds the two sources of the mixed cloud",
        "Independent Component Analysis",
        "degrees between BG-ICA's vectors and the cloud's arms",
        below=5,
    ),
    "resampling": _claim(
        "clouds",
        "Points resampled from the ICA model are more like the mixed cloud than a Gaussian's",
        "Independent Component Analysis",
        "share of resampled and fresh points told apart, PCA minus BG-ICA",
        above=0,
    ),
    "identifiable": _claim(
        "clouds",
        "Gaussian sources cannot be identified",
        "Independent Factor analysis",
        "degrees between BG-ICA's vectors and those that made the Gaussian cloud",
        "stated",
        above=5,
    ),
    "spectrum": _claim(
        "images",
        "Two eigenvalues stand out in the images of two sources",
        "Results of the PCA decomposition",
        "second over third eigenvalue, with the most images and the most noise",
        above=2,
    ),
    "orthogonal": _claim(
        "sources",
        "The first two principal components are orthogonal images, not the sources",
        "Results of the PCA decomposition",
        "degrees from the true images, with the most images and the least noise",
        above=10,
    ),
    **{
        f"{n} images": _claim(
            "angles",
            f"From {n} images, noisy ICA recovers the two sources better than PCA",
            f"Comparison: {n} images per training set",
            "degrees from the true images, PCA minus BG-ICA, mean over noises",
            above=0,
        )
        for n in ImageSettings().sizes
    },
}

STUDY = Study(
    About(
        name="ica",
        title="PCA and noisy ICA on simulated sources",
        question="Does noisy ICA find hidden sources that PCA misses?",
        description=(
            f"The linear models of {LECTURE}, scored against the sources that made the data. The "
            "lecture shows these experiments as pictures, without numbers and without the recipe "
            "for its data, so the data and each claim's range are this project's."
        ),
        claims=CLAIMS,
    ),
    ICASettings,
    {
        "reference": {"repeats": 8, "fit": {"max_iter": 150, "n_init": 6}},
        "laptop": {
            "repeats": 1,
            "fit": {"max_iter": 150, "n_init": 4},
            "scaling": {"observations": 1800, "iterations": 20, "factors": [1, 3], "repeats": 1},
        },
        "smoke": {
            "repeats": 1,
            "size": 200,
            "images": {"sizes": [30], "noises": [0.1, 1.5], "laws": ["BG", "ET"]},
            "fit": {"max_iter": 20, "n_init": 1},
            "scaling": {"observations": 500, "pixels": 32, "sources": 2, "repeats": 1},
        },
    },
    plan,
)

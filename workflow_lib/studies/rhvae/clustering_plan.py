"""k-medoids under straight and geodesic distances (lecture, "Results - Clustering")."""

from typing import Any, Literal

from pydantic import Field

from workflow_lib.evaluation.claims import About, Claim
from workflow_lib.pipeline.jobs import Job
from workflow_lib.settings import Several
from workflow_lib.studies.rhvae.small_vaes import SHAPES, ImageSet, SmallVAESettings, small_set
from workflow_lib.studies.shared.members import soap
from workflow_lib.studies.shared.study import LECTURE, Setup, Study

SetName = Literal[
    "shapes", "mnist-1", "mnist-2", "mnist-3", "fashion-1", "fashion-2", "fashion-3", "mnist-5k"
]
# The lecture does not name its classes. The first triples are those of its 120-image sets.
SETS: dict[SetName, ImageSet] = {
    "shapes": ImageSet(SHAPES),
    "mnist-1": ImageSet("mnist", (0, 1, 2)),
    "mnist-2": ImageSet("mnist", (3, 4, 5)),
    "mnist-3": ImageSet("mnist", (6, 7, 8)),
    "fashion-1": ImageSet("fashion-mnist", (1, 5, 8)),
    "fashion-2": ImageSet("fashion-mnist", (0, 2, 7)),
    "fashion-3": ImageSet("fashion-mnist", (3, 4, 9)),
    "mnist-5k": ImageSet("mnist-5k", (0, 1, 2)),
}
# The lecture's mean F1 in per cent: straight, then geodesic.
PUBLISHED_F1: dict[SetName, tuple[float, float]] = {
    "shapes": (62.68, 77.43),
    "mnist-1": (91.55, 93.94),
    "mnist-2": (71.17, 73.78),
    "mnist-3": (77.67, 78.66),
    "fashion-1": (89.63, 90.48),
    "fashion-2": (92.25, 93.16),
    "fashion-3": (78.40, 80.53),
}
FAMILIES: dict[str, list[SetName]] = {
    "simulated shapes": ["shapes"],
    "MNIST": ["mnist-1", "mnist-2", "mnist-3"],
    "Fashion-MNIST": ["fashion-1", "fashion-2", "fashion-3"],
}


class ClusteringSettings(SmallVAESettings):
    """A repeat is one of the lecture's subsets: fresh images, and an RHVAE trained on them."""

    datasets: Several[SetName] = Field(tuple(PUBLISHED_F1), description="shapes are simulated")
    model: Literal["RHVAE published", "RHVAE exact"] = Field(
        "RHVAE published", description="The model that learns the metric"
    )
    size: int = Field(450, ge=12, description="Images in a subset; the lecture does not say")
    resolution: int = Field(200, ge=10, description="Nodes along a side of Dijkstra's grid")


def plan(settings: ClusteringSettings, setup: Setup) -> dict[str, Any]:
    runs, own = [], setup.methods("metric", ("straight", "geodesic"))
    for seed in setup.seeds(settings.repeats):
        for name in settings.datasets:
            data = small_set(name, SETS[name], settings.size, seed, setup)
            job = Job(
                "cluster",
                data.label,
                model=settings.trained(settings.model, data, seed, setup),
                resolution=settings.resolution,
                context={"dataset": name, "seed": seed},
                own=own,
            )
            runs.append(job)
    classes = {name: SETS[name].classes for name in settings.datasets}
    return {"runs": runs, "classes": classes, "published": PUBLISHED_F1, "families": FAMILIES}


def _claim(family: str) -> Claim:
    gains = [PUBLISHED_F1[name][1] - PUBLISHED_F1[name][0] for name in FAMILIES[family]]
    return Claim(
        text=f"On {family}, k-medoids finds the classes better with geodesic distances",
        source=f'{LECTURE}, "Clustering" (k-medoids and distance maps) and "Results - Clustering"',
        published=f"{sum(gains) / len(gains):.1f} points of F1 more",
        quantity="F1 in per cent, geodesic minus straight, mean over data sets",
        above=0,
        evidence="f1",
    )


STUDY = Study(
    About(
        name="clustering",
        title="Clustering with geodesic distances",
        question="Do distances along shortest paths find the classes better than straight ones?",
        description=(
            "k-medoids clusters an RHVAE's two-dimensional codes, once with straight distances and "
            f"once with geodesic distances under the learned metric ({LECTURE}). The lecture names "
            "neither its classes nor its subsets' sizes, so only the gain from geodesics can be "
            "compared with it, not the level of F1."
        ),
        claims={family: _claim(family) for family in FAMILIES},
    ),
    ClusteringSettings,
    {
        "reference": {
            "repeats": 9,
            "size": 240,
            "resolution": 100,
            "training": {"epochs": 200, "batch_size": 60},
        },
        "laptop": {
            "datasets": ["shapes", "mnist-5k"],
            "repeats": 1,
            "size": 120,
            "resolution": 100,
            "hidden": [128],
            "training": soap(80, 60),
        },
        "smoke": {
            "datasets": ["shapes"],
            "repeats": 1,
            "size": 120,
            "resolution": 30,
            "hidden": [32],
            "training": soap(30, 60),
        },
    },
    plan,
)

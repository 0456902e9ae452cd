"""How the default clusters of `LatentGeometry` compare with plain methods on real data."""

from typing import Any, Literal, get_args

from pydantic import Field, NonNegativeInt, PositiveInt

from workflow_lib.data.sources import RemoteFile, Source
from workflow_lib.data.usps_source import USPS
from workflow_lib.evaluation.claims import About
from workflow_lib.pipeline.jobs import Job
from workflow_lib.settings import Settings, Several
from workflow_lib.studies.land.cortex_plan import cortex_table
from workflow_lib.studies.shared.study import Setup, Study

# The method was designed on the first half, and then run on the second.
Development = Literal["cortex", "mnist", "usps", "wine", "breast-cancer", "glass"]
HeldOut = Literal["fashion-mnist", "emnist-letters", "digits", "iris", "ionosphere", "biopsies"]
HELD_OUT = get_args(HeldOut)
EMBEDDED = ("wine", "breast-cancer", "digits", "iris")  # in scikit-learn
TABLES = {
    "glass": ("glass.data", "2732c9170bf8c483f33da3c58929c067", "German 1987"),
    "ionosphere": ("ionosphere.csv", "a49bc18511a602542b02ce7020507a56", "Sigillito et al. 1989"),
    "biopsies": (
        "breast-cancer-wisconsin.data",
        "52b89051b9bd37a91a54e8570b963719",
        "Wolberg 1990",
    ),
}
_COPIES = "https://raw.githubusercontent.com/jbrownlee/Datasets/master"


class OwnPanelSettings(Settings):
    """A repeat has another seed and, of a large set of images, other rows."""

    sets: Several[Development | HeldOut] = Field(
        get_args(Development) + HELD_OUT, description="The real data sets"
    )
    repeats: PositiveInt = Field(10, description="Of each real set")
    images: int = Field(3000, ge=100, description="Drawn from each large set of images")
    cloud_rows: Several[int] = Field((60, 300, 1500), description="Sizes of the simulated clouds")
    clouds: NonNegativeInt = Field(30, description="Of each shape and size; none has clusters")


def _files(name: str, setup: Setup) -> dict[str, Any]:
    if name in EMBEDDED:
        setup.data["Wine, breast cancer, digits and iris: UCI data, embedded in scikit-learn."] = (
            None
        )
        return {}
    if name == "cortex":
        return {"table": cortex_table(setup)}
    if name not in TABLES:
        return setup.files(name, USPS if name == "usps" else None)
    file, md5, authors = TABLES[name]
    source = Source(
        title=f"UCI table {file}",
        credit=f"{authors}, UCI Machine Learning Repository, CC BY 4.0",
        files={"table": RemoteFile(name=file, url=f"{_COPIES}/{file}", md5=md5)},
        folder="tables",
    )
    return setup.files(name, source)


def plan(settings: OwnPanelSettings, setup: Setup) -> dict[str, Any]:
    seeds = list(setup.seeds(settings.repeats))
    jobs = [
        Job(
            "own_score_set",
            name,
            name=name,
            files=_files(name, setup),
            most=settings.images,
            seeds=seeds,
        )
        for name in settings.sets
    ]
    for rows in settings.cloud_rows if settings.clouds else ():
        jobs.append(
            Job("own_score_clouds", str(rows), size=rows, seeds=list(setup.seeds(settings.clouds)))
        )
    return {"scores": jobs}


STUDY = Study(
    About(
        name="own_panel",
        title="The default clusters, beside scikit-learn's",
        question="Are the default clusters better than those of k-means, Ward or spectral clustering?",
        description=(
            "`LatentGeometry` and three plain methods cluster the same scaled rows of real cells, "
            "images and tables, with and without being told the number of classes. The method was "
            "designed on one half of the sets, and then run on the other. Simulated clouds without "
            "clusters show how often it finds some anyway."
        ),
    ),
    OwnPanelSettings,
    {
        "reference": {"repeats": 3, "clouds": 5},
        "laptop": {"sets": EMBEDDED, "repeats": 3, "cloud_rows": [300], "clouds": 3},
        "smoke": {"sets": ["wine"], "repeats": 1, "cloud_rows": [30], "clouds": 1},
    },
    plan,
    by_default=False,
)

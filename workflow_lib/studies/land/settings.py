"""Which mixtures to fit to a latent space. Imports nothing heavy, so planning stays quick."""

from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from workflow_lib.settings import Settings

NEIGHBOURS = 21  # of the classifier that draws the true clusters (metric paper, Fig. 13)
CLASSIFIER = f"{NEIGHBOURS}-NN"
TIMING = "timing"  # the method of the rows that set a fit beside SciPy's solver


class MixtureSettings(Settings):
    """What all mixtures of one comparison share."""

    components: PositiveInt | None = Field(
        None, description="Null for one a class or, without classes, the GMM's best BIC"
    )
    centres: PositiveInt = Field(120, description="k-means centres that quantise the codes")
    sample: PositiveInt = Field(
        2000, description="Random codes for the fits of density and clusters"
    )
    nodes: int = Field(2048, ge=128, description="First quadrature nodes of each LAND normaliser")
    centre_nodes: int | None = Field(
        None, ge=128, description="Likewise on centres; null for nodes"
    )
    steps: NonNegativeInt = Field(10, description="Most moves of the means in a stage of the fit")
    pullback_elements: int = Field(64, ge=8, description="Finest mesh of a pull-back geodesic")
    test_points: PositiveInt | None = Field(None, description="Test codes scored; null for all")
    resolution: int = Field(80, ge=8, le=400, description="Points a side of the figures' grid")


class Fit(Settings):
    """One mixture: of Gaussians if it has no `metric`, else of LANDs."""

    metric: str | None = None  # "conformal", "pull-back" or the name of a user's
    volume: Literal["riemannian", "fitted"] = "riemannian"
    goal: Literal["density", "clusters"] = "density"
    points: Literal["centres", "sample", "all"] = "centres"
    times: PositiveInt = 1  # as many components as the others have

    @property
    def name(self) -> str:
        parts = [f"LAND, {self.metric}" if self.metric else "GMM"]
        parts += ["fitted volume"] * (self.volume == "fitted")
        parts += ["for clusters"] * (self.goal == "clusters")
        parts += ["all codes"] * (self.points == "all")
        return ", ".join(parts + [f"{self.times}× components"] * (self.times > 1))


def best_fits(metric: str) -> list[Fit]:
    """The LAND mixtures meant for density and for clusters."""
    return [
        Fit(metric=metric, volume="fitted", points="sample"),
        Fit(metric=metric, goal="clusters", points="sample"),
    ]


GMM, LAND, LAND_PULLBACK = Fit(), Fit(metric="conformal"), Fit(metric="pull-back")  # the paper's
GMM_ALL, GMM_LARGE = Fit(points="all"), Fit(points="all", times=3)
LAND_ALL = Fit(metric="conformal", points="all")
LAND_FITTED, LAND_CLUSTERS = best_fits("conformal")
FITS = [GMM, LAND, GMM_ALL, LAND_FITTED, LAND_CLUSTERS, GMM_LARGE]  # in every repeat

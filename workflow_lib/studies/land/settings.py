"""Which mixtures to fit to a latent space. Imports nothing heavy, so planning stays quick."""

from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from workflow_lib.evaluation.settings import MetricName
from workflow_lib.settings import Settings

NEIGHBOURS = 21  # of the classifier that draws the true clusters (metric paper, Fig. 13)
CLASSIFIER = f"{NEIGHBOURS}-NN"


class MixtureSettings(Settings):
    """What all mixtures of one comparison share."""

    components: PositiveInt | None = Field(
        None, description="Null for one a class or, without classes, the GMM's best BIC"
    )
    centres: PositiveInt = Field(120, description="k-means centres that quantise the codes")
    nodes: int = Field(2048, ge=128, description="Quadrature nodes of each LAND normaliser")
    steps: NonNegativeInt = Field(10, description="Most moves of the means in a stage of the fit")
    pullback_elements: int = Field(64, ge=8, description="Finest mesh of a pull-back geodesic")
    test_points: PositiveInt | None = Field(None, description="Test codes scored; null for all")
    resolution: int = Field(80, ge=8, le=400, description="Points a side of the figures' grid")


class Fit(Settings):
    """One mixture: of Gaussians if it has no `metric`, else of LANDs."""

    metric: MetricName | None = None
    volume: Literal["riemannian", "euclidean"] = "riemannian"
    quantised: bool = True

    @property
    def name(self) -> str:
        parts = [f"LAND, {self.metric}" if self.metric else "GMM"]
        parts += ["Euclidean volume"] * (self.volume == "euclidean")
        return ", ".join(parts + ["all codes"] * (not self.quantised))


GMM, GMM_ALL = Fit(), Fit(quantised=False)
LAND, LAND_ALL = Fit(metric="conformal"), Fit(metric="conformal", quantised=False)
LAND_FLAT, LAND_PULLBACK = Fit(metric="conformal", volume="euclidean"), Fit(metric="pull-back")

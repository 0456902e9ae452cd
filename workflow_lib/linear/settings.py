"""Settings of noisy ICA and its experiments. Imports nothing heavy."""

from typing import Annotated, Literal, get_args

from pydantic import Field, PositiveFloat, PositiveInt

from workflow_lib.settings import Settings, Several

LawName = Literal["IFA", "logistic", "Laplace", "EG", "BG", "EBG", "ET"]
Start = Literal["annealed", "random"]
Size = Annotated[int, Field(ge=10)]


class FitSettings(Settings):
    """Arguments of `NoisyICA`."""

    max_iter: int = Field(300, ge=1, description="SAEM iterations; the last third are averaged")
    n_init: int = Field(4, ge=1, description="Starts, of which the most likely is kept")


class ImageSettings(Settings):
    """Images of a cross and a square. The lecture gives the sizes and noises, not μ and α."""

    sizes: Several[Size] = Field((30, 50, 100), description="Images in a training set")
    noises: Several[PositiveFloat] = Field((0.1, 0.5, 0.8, 1.5), description="Values of σ")
    mu: float = Field(2.0, description="Mean of a source that is on")
    alpha: float = Field(0.8, ge=0.5, le=1, description="Probability that a source is on")
    laws: Several[LawName] = Field(get_args(LawName), description="The laws fitted")


class ScalingSettings(Settings):
    """Simulated data of USPS's size, and multiples of it in one direction at a time."""

    observations: int = Field(7291, ge=100, description="Observations at factor 1")
    pixels: int = Field(256, ge=32, description="Pixels at factor 1")
    sources: int = Field(20, ge=1, le=32, description="Sources simulated and fitted")
    factors: Several[PositiveInt] = Field((1, 3, 10), description="Multiples of each size")
    iterations: int = Field(60, ge=1, description="Iterations of annealing, and then of SAEM")
    repeats: int = Field(3, ge=1, description="Timings of each size")


class GroupTestSettings(Settings):
    """How a population is decomposed and its groups are compared."""

    by: Literal["label", "cdr"] | None = Field(
        None, description="What defines a cohort's groups; unset, cdr for oasis1 and else label"
    )
    smoothing: float = Field(
        1.7, ge=0, le=20, description="Blur of images, a deviation in pixels: 8 mm FWHM at 2 mm"
    )
    standardise: bool = Field(
        True, description="Scale a table's columns; turn it off if they share a unit"
    )
    sources: int = Field(5, ge=1, le=50, description="Decomposition vectors beside the mean")
    laws: Several[LawName] = Field(("logistic", "BG", "ET"), description="The laws fitted")
    fit: FitSettings = FitSettings(n_init=1)
    variance: float = Field(0.95, gt=0, le=1, description="The share that the wider PCA keeps")
    shuffles: int = Field(9999, ge=99, le=10**5, description="Relabellings in the permutation test")

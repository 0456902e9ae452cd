"""Settings of evaluations. Imports nothing heavy, so planning stays quick."""

from typing import Literal, get_args

from workflow_lib.settings import Settings

MetricName = Literal["conformal", "pull-back"]
METRICS: tuple[MetricName, ...] = get_args(MetricName)
OURS, PAPER_SOLVER, ACCURATE = "latentbench", "SciPy, published", "SciPy, accurate"  # solvers
LENGTHS = ", lengths only"  # ends the name of a setting with first-order steps only


class PairSettings(Settings):
    """Which codes to join: random points of each class, each with each."""

    points_per_class: int
    across_classes: bool = False
    count: int | None = None  # keep only this many of the pairs


class Entry(Settings):
    """A solver at one setting, in a race."""

    solver: str
    setting: str  # its name in tables
    options: dict[str, int | float]
    dtype: Literal["float32", "float64"] = "float64"
    default: bool = False  # the solver's setting for the headline comparison
    as_callable: bool = False  # hide a conformal metric's closed-form derivatives
    limit: int | None = None  # solve only this many of the pairs

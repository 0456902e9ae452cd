"""Settings of evaluations. Imports nothing heavy, so planning stays quick."""

from typing import Literal, get_args

from workflow_lib.settings import Settings

MetricName = Literal["conformal", "pull-back"]
METRICS: tuple[MetricName, ...] = get_args(MetricName)
OURS, PUBLISHED, ACCURATE = "latentbench", "SciPy, published", "SciPy, accurate"  # solvers


class PairSettings(Settings):
    """Which codes to join: random points of each class, each with each."""

    points_per_class: int
    across_classes: bool = False
    count: int | None = None  # keep only this many of the pairs

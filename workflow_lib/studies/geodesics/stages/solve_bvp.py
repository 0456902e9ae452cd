"""Time the metric paper's solver on the first `limit` pairs."""

from pathlib import Path

from workflow_lib.evaluation.curves import choose_pairs
from workflow_lib.evaluation.settings import MetricName, PairSettings
from workflow_lib.evaluation.solvers import solve_scipy
from workflow_lib.models.latent_space import LatentSpace


def main(
    out: Path,
    metrics: Path,
    metric: MetricName,
    pairs: PairSettings,
    seed: int,
    tolerance: float,
    limit: int | None,
) -> None:
    space = LatentSpace.load(metrics)
    start, end = choose_pairs(space.codes, space.labels, pairs, seed)
    solve_scipy(space.metrics[metric], start[:limit], end[:limit], tolerance, space.codes).save(out)

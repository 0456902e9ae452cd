"""Time this project's geodesic solver."""

from pathlib import Path

from workflow_lib.evaluation.curves import choose_pairs
from workflow_lib.evaluation.settings import MetricName, PairSettings
from workflow_lib.evaluation.solvers import solve_batched
from workflow_lib.models.latent_space import LatentSpace


def main(
    out: Path, metrics: Path, metric: MetricName, pairs: PairSettings, seed: int, tolerance: float
) -> None:
    space = LatentSpace.load(metrics)
    start, end = choose_pairs(space.codes, space.labels, pairs, seed)
    solve_batched(space.metrics[metric], start, end, tolerance=tolerance).save(out)

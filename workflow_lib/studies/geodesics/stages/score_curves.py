"""Measure several solvers' answers to one problem."""

from pathlib import Path

from workflow_lib.evaluation.curves import Solution, score
from workflow_lib.evaluation.rows import Rows
from workflow_lib.evaluation.settings import MetricName
from workflow_lib.models.latent_space import LatentSpace
from workflow_lib.settings import Context


def main(
    out: Path, metrics: Path, metric: MetricName, solutions: dict[str, Path], context: Context
) -> None:
    answers = {name: Solution.load(folder) for name, folder in solutions.items()}
    rows = Rows(context)
    for name, measures in score(LatentSpace.load(metrics).metrics[metric], answers).items():
        rows.add(name, measures, metric=metric)
    rows.save(out)

"""Time and score geodesic solvers on one problem: the built-in ones, or a user's after them."""

from pathlib import Path

import numpy as np

from workflow_lib.evaluation.rows import Rows
from workflow_lib.evaluation.settings import Entry, PairSettings
from workflow_lib.settings import Context
from workflow_lib.studies.geodesics.race import pose, race


def main(
    out: Path,
    metrics: Path | None,
    pairs: PairSettings,
    entries: list[Entry],
    context: Context,
    decoder: bool = False,
    own_metric: Path | None = None,
    own_solver: Path | None = None,
    rivals: Path | None = None,
) -> None:
    rows, name, seed = Rows(context), str(context["metric"]), int(context["seed"])
    known = [np.load(rivals / "shortest.npy")] if rivals else []
    shortest = np.empty(0)
    with rows.attempt(name):
        problem = pose(metrics, name, pairs, seed, own_metric, decoder)
        shortest = race(problem, entries, rows, own_solver, known, seed)
    np.save(out / "shortest.npy", shortest)
    rows.save(out)

"""Time and score several geodesic solvers on one problem."""

from pathlib import Path

from workflow_lib.evaluation.race import pose, race
from workflow_lib.evaluation.rows import Rows
from workflow_lib.evaluation.settings import Entry, PairSettings
from workflow_lib.settings import Context


def main(
    out: Path, metrics: Path | None, pairs: PairSettings, entries: list[Entry], context: Context
) -> None:
    rows = Rows(context)
    race(pose(metrics, str(context["metric"]), pairs, int(context["seed"])), entries, rows)
    rows.save(out)

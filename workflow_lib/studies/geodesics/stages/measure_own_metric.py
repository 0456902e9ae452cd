"""The geodesics study's measurements under a user's metric."""

from pathlib import Path

from workflow_lib.evaluation.curves import choose_pairs, score
from workflow_lib.evaluation.magnification import measure
from workflow_lib.evaluation.rows import Rows
from workflow_lib.evaluation.settings import OURS, PAPER_SOLVER, PairSettings
from workflow_lib.evaluation.solvers import solve_batched, solve_scipy
from workflow_lib.methods import own_code
from workflow_lib.models.latent_space import LatentSpace
from workflow_lib.settings import Context
from workflow_lib.studies.shared.own_metric import load_metric


def main(
    out: Path,
    metrics: Path,
    file: Path,
    samples: int,
    pairs: PairSettings,
    limit: int | None,
    tolerance: float,
    paper_tolerance: float,
    context: Context,
) -> None:
    """SciPy gets the first `limit` pairs. Only a metric that did not fail leaves a solution."""
    space, rows, seed = LatentSpace.load(metrics), Rows(context), int(context["seed"])
    start, end = choose_pairs(space.codes, space.labels, pairs, seed)
    with rows.attempt(str(context["metric"])), own_code(file):
        metric = load_metric(file, space, seed)
        rows.add("magnification", measure(metric, space.codes, samples, seed, out / "own.npz"))
        ours = solve_batched(metric, start, end, tolerance=tolerance)
        theirs = solve_scipy(metric, start[:limit], end[:limit], paper_tolerance, space.codes)
        for name, measures in score(metric, {OURS: ours, PAPER_SOLVER: theirs}).items():
            rows.add(name, measures)
        ours.save(out)
    rows.save(out)

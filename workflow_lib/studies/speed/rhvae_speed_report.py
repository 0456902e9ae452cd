"""The rhvae_speed study's tables."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from workflow_lib.evaluation.claims import StudyRun
from workflow_lib.evaluation.rows import read_rows
from workflow_lib.report.tables import number, over_repeats
from workflow_lib.report.writer import write_section

CASE = ["task", "d", "size"]
FASTER = "times faster than pythae"


def _with_ratios(rows: pd.DataFrame) -> pd.DataFrame:
    """The timed rows, and each time's ratio to pythae's in the same repeat."""
    rows = rows.dropna(subset="task").astype({"d": int, "size": int})
    times = rows[rows["measure"] == "ms"]
    is_peer = times["method"] == "pythae"
    peer = times[is_peer].set_index([*CASE, "seed"])["value"].rename("peer")
    ours = times[~is_peer].join(peer, [*CASE, "seed"], how="inner")
    return pd.concat([rows, ours.assign(measure=FASTER, value=ours["peer"] / ours["value"])])


def main(out: Path, study: StudyRun, runs: Sequence[Path]) -> None:
    rows = read_rows(runs)
    timed = _with_ratios(rows)
    training, sampling = (timed[timed["task"] == task] for task in ("training", "sampling"))
    with write_section(out, study, rows) as section:
        measures = ["ms", FASTER, "loss difference", "gradient difference"]
        section.table(
            "training",
            over_repeats(training, ["d", "size", "method"], measures),
            "CPU time of one training step on a batch of the given size, mean ± SD over repeats. "
            "`published` and `exact` are latentbench's objectives; pythae has the published one. "
            "The differences from pythae are relative, with equal weights and noise: from the "
            "second leapfrog step pythae also differentiates through the momentum.",
        )
        measures = ["ms", FASTER, "distance to a centroid", "equal to a centroid"]
        section.table(
            "sampling",
            over_repeats(sampling, ["d", "size", "method"], measures),
            "CPU time of the given number of latent draws from one trained metric, with each "
            "sampler's default settings. The last column is a share of the draws.",
        )
        ratios = timed[(timed["measure"] == FASTER) & (timed["method"] != "exact")]
        for (task, d, size), ratio in ratios.groupby(CASE, sort=False)["value"]:
            what = f"a step on {size} images" if task == "training" else f"drawing {size} samples"
            section.finding(
                f"At d = {d}, {what} is {number(ratio.mean())}× as fast as in pythae "
                f"({number(ratio.min())} to {number(ratio.max())} over repeats)."
            )

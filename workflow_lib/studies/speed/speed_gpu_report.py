"""The speed_gpu study's tables."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from workflow_lib.evaluation.claims import StudyRun
from workflow_lib.evaluation.rows import read_rows
from workflow_lib.evaluation.settings import OURS
from workflow_lib.report.tables import number, over_repeats
from workflow_lib.report.writer import write_section


def main(
    out: Path,
    study: StudyRun,
    steps: Path,
    batches: Sequence[Path],
    workloads: Mapping[str, Mapping[str, int]],
) -> None:
    """`workloads` holds, for each experiment, its number of steps of each timed task."""
    rows = read_rows([steps, *batches])
    times = rows[rows["measure"] == "ms"]
    ours = times[times["method"] == OURS].set_index("task")["value"]
    others = times[times["method"] != OURS].set_index("task")
    table = pd.DataFrame({"ms": ours, "baseline": others["method"], "its ms": others["value"]})
    table = table.reindex(ours.index).fillna({"baseline": ""})
    table["times as fast"] = table["its ms"] / table["ms"]
    with write_section(out, study, rows) as section:
        section.table(
            "steps",
            table.reset_index(),
            "The median time of a training step on random inputs, for each model of a stack.",
        )
        for task, line in table.dropna().iterrows():
            section.finding(
                f"{task}: a step is {number(line['times as fast'])}× as fast as in {line['baseline']}."
            )
        section.table(
            "accuracy",
            over_repeats(
                rows[rows["task"] == "CNN training"], ["method"], ["balanced accuracy", "seconds"]
            ),
            "The CNN trained on simulated scans with and without bfloat16 and the CUDA graph, mean "
            "± SD over seeds. The time includes tuning and capture.",
        )
        section.table(
            "geodesics",
            over_repeats(
                rows.dropna(subset="batch"), ["batch"], ["seconds", "peak MB", "not converged"]
            ),
            "One call for so many conformal geodesics between random MNIST codes, d = 2, float32.",
        )
        minutes = {
            name: sum(count * ours[task] for task, count in counts.items()) / 60_000
            for name, counts in workloads.items()
        }
        section.table(
            "extrapolated",
            pd.DataFrame(minutes.items(), columns=["experiment", "minutes"]),
            "Extrapolated from the timed steps, not run. Scoring and job start-up come on top.",
        )
        parts = "; ".join(f"{name}, {number(value)}" for name, value in minutes.items())
        section.finding(f"Extrapolated minutes of training: {parts}.")

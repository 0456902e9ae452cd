"""How often the verdict says "helps", without a gain and with one."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from workflow_lib.evaluation.claims import StudyRun
from workflow_lib.evaluation.rows import read_rows
from workflow_lib.report.figures import COLOURS, panels
from workflow_lib.report.writer import write_section
from workflow_lib.studies.augmentation.augmentation_verdict_plan import LEAST_FOUND, MOST_FALSE

VERDICTS = {"helps": COLOURS[0], "cannot tell": COLOURS[7], "hurts": COLOURS[1]}


def main(out: Path, study: StudyRun, jobs: Sequence[Path]) -> None:
    rows = read_rows(jobs)
    cases = rows.pivot_table("value", ["dataset", "seed"], "measure", sort=False).reset_index()
    cases = cases.reindex(columns=["dataset", "gain", "low", "high", "visible"])
    sides = [cases["low"] > 0, cases["high"] < 0]
    cases["verdict"] = np.select(sides, ["helps", "hurts"], "cannot tell")
    helps, known = cases["verdict"] == "helps", cases["dataset"] == "warps"
    with write_section(out, study, rows) as section:
        section.finding(
            f"The verdict says “helps” on {helps[~known].sum()} of {(~known).sum()} data sets without "
            f"a gain (at most {MOST_FALSE:.0%} should), and on {helps[known].sum()} of {known.sum()} "
            f"with one (at least {LEAST_FOUND:.0%} should)."
        )
        section.figure(
            "cases",
            _figure(cases),
            "Each case's gain with its 95% interval, in points of AUC for the tables and of "
            "balanced accuracy for the images. Only the warps have a true gain.",
            headline=True,
        )
        by_kind = cases.groupby("dataset", sort=False)
        table = by_kind["verdict"].value_counts().unstack().reindex(columns=list(VERDICTS))
        table = table.fillna(0).astype(int).join(by_kind[["gain", "visible"]].mean())
        section.table(
            "verdicts",
            table.rename(columns={"visible": "smallest visible gain"})
            .rename_axis("case")
            .reset_index(),
            "The number of cases with each verdict, and means over the cases in points.",
        )


def _figure(cases: pd.DataFrame) -> Figure:
    kinds = cases.groupby("dataset", sort=False)
    figure, (axes,) = panels(1, len(kinds), 2.8, 3, sharey=True)
    marks = {}
    for panel, (kind, own) in zip(axes, kinds, strict=True):
        panel.axhline(0, color="black", linewidth=0.7)
        for place, case in enumerate(own.sort_values("gain").itertuples(), 1):
            colour = VERDICTS[case.verdict]
            panel.plot([place, place], [case.low, case.high], color=colour)
            (marks[case.verdict],) = panel.plot(place, case.gain, "o", color=colour, markersize=3)
        panel.set(title=kind, xlabel="case, by gain")
    axes[0].set_ylabel("points gained")
    figure.legend(marks.values(), marks, loc="outside lower center", ncols=3)
    return figure

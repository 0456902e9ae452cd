"""The default clusters beside plain methods: by set, by half, and on clouds without clusters."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from workflow_lib.evaluation.claims import StudyRun
from workflow_lib.evaluation.rows import read_rows
from workflow_lib.report.writer import SectionWriter, write_section
from workflow_lib.studies.own.figures import panel_scores
from workflow_lib.studies.own.own_geometry_report import CHOSEN, GIVEN, OURS, PLAIN
from workflow_lib.studies.own.own_panel_plan import HELD_OUT

NUMBERS = {CHOSEN: "not given", GIVEN: "given"}
HALVES = ("development", "held-out")


def main(out: Path, study: StudyRun, scores: Sequence[Path]) -> None:
    rows = read_rows(scores)
    rows = rows.assign(half=np.where(rows["dataset"].isin(HELD_OUT), HALVES[1], HALVES[0]))
    scored = rows[rows["measure"].isin(NUMBERS)]
    scored = scored.assign(number=scored["measure"].map(NUMBERS))
    sets = scored.pivot_table("value", ["number", "half", "dataset"], "method", sort=False)
    means = sets.groupby(["half", "number"]).mean()
    means["lead"] = means[OURS] - means[PLAIN].max(axis=1)
    with write_section(out, study, rows.drop(columns="half")) as section:
        for half in means.index.unique("half")[::-1]:
            _verdict(section, half, means.loc[half], scored[scored["half"] == half])
        repeats = scored["seed"].nunique()
        averaged = f" Means over {repeats} repeats." * (repeats > 1)
        named = scored.assign(
            dataset=scored["dataset"] + np.where(scored["half"] == HALVES[1], " *", "")
        )
        section.figure(
            "scores",
            panel_scores({f"Number of clusters {n}": part for n, part in named.groupby("number")}),
            "Agreement of the clusters with the classes: 1 for equal partitions, 0 for unrelated "
            f"ones. A star marks the held-out sets.{averaged}",
            headline=True,
        )
        section.table(
            "means",
            means.round(3).reset_index().rename(columns={"number": "number of clusters"}),
            "The mean adjusted Rand index (ARI) over each half of the sets, and our lead over the "
            "plain method with the best mean. Without the number, those choose it by silhouette.",
        )
        found = rows[rows["method"] == OURS].pivot_table("value", "dataset", "measure")
        table = sets.round(3).reset_index().join(found[["classes", "clusters"]].round(1), "dataset")
        table["clusters"] = table["clusters"].where(
            table["number"] != NUMBERS[GIVEN], table["classes"]
        )
        section.table(
            "sets",
            table.rename(columns={"number": "number of clusters", "clusters": "our clusters"}),
            f"The ARI on each set.{averaged}",
        )
        if len(clouds := rows[rows["measure"] == "false clusters"]):
            _clouds(section, clouds)


def _verdict(section: SectionWriter, half: str, means: pd.DataFrame, rows: pd.DataFrame) -> None:
    ours, best, count = means[OURS], means[PLAIN].max(axis=1), rows["dataset"].nunique()
    chosen, given = NUMBERS.values()
    section.finding(
        f"On {count} {half} set{'s' * (count > 1)}, the default clusters agree with the classes at "
        f"{ours[chosen]:.2f} (mean adjusted Rand index) and the best plain method's at "
        f"{best[chosen]:.2f}; told the number of classes, at {ours[given]:.2f} and {best[given]:.2f}."
    )


def _clouds(section: SectionWriter, rows: pd.DataFrame) -> None:
    table = rows.astype({"rows": int}).pivot_table("value", "dataset", "rows", "sum", sort=False)
    section.table(
        "clouds",
        table.astype(int).add_suffix(" rows").rename_axis("cloud").reset_index(),
        f"Simulated clouds of one population: in how many of {rows['seed'].nunique()} it finds "
        "clusters. The plain methods always do.",
    )
    section.finding(
        f"It finds clusters in {rows['value'].sum():.0f} of {len(rows)} simulated clouds that have none."
    )

"""The LAND study's findings, tables and claims."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from workflow_lib.evaluation.claims import StudyRun
from workflow_lib.evaluation.rows import read_rows
from workflow_lib.report.tables import in_percent, number, over_repeats, span
from workflow_lib.report.writer import SectionWriter, write_section
from workflow_lib.studies.land.exhibits import add_answers, add_mixtures, by_repeat, spread_of
from workflow_lib.studies.land.settings import GMM_ALL, LAND, LAND_ALL, LAND_PULLBACK, TIMING


def main(out: Path, study: StudyRun, mixtures: Sequence[Path]) -> None:
    rows = read_rows(mixtures)
    timed = rows["method"] == TIMING
    with write_section(out, study, rows) as section:
        add_answers(section, rows)
        add_mixtures(section, rows[~timed], mixtures, sources={"densities": "Paper, Fig. 5"})
        if timed.any():
            _timing(section, rows[timed])
        seconds, likelihood = by_repeat(rows, "seconds"), by_repeat(rows, "log-likelihood")
        seconds = seconds.dropna(axis=1, how="all")  # refused fits
        if {LAND.name, LAND_PULLBACK.name} <= set(seconds):
            _pullback(section, rows)
        if LAND_ALL.name in seconds:
            points = by_repeat(rows, "points")[LAND_ALL.name].max()
            section.finding(
                f"A LAND mixture on all {number(points)} codes takes "
                f"{span(seconds[LAND_ALL.name])} s. Its test log-likelihood is "
                f"{number(likelihood[LAND_ALL.name].mean())}, and the GMM's on the same codes "
                f"{number(likelihood[GMM_ALL.name].mean())}."
            )
            section.claim("all_codes_prohibitive", seconds[LAND_ALL.name].dropna() / 60)


def _pullback(section: SectionWriter, rows: pd.DataFrame) -> None:
    seeds = rows.loc[rows["method"] == LAND_PULLBACK.name, "seed"]
    rows = rows[rows["seed"].isin(seeds)]

    def ratio(measure: str) -> pd.Series:
        values = by_repeat(rows, measure)
        return values[LAND_PULLBACK.name] / values[LAND.name]

    likelihood = by_repeat(rows, "log-likelihood")
    gain = likelihood[LAND.name] - likelihood[LAND_PULLBACK.name]
    section.finding(
        f"Under the pull-back metric the fit takes {span(ratio('seconds'))}× as long, and its test "
        f"log-likelihood is {number(likelihood[LAND_PULLBACK.name].mean())} against the conformal's "
        f"{number(likelihood[LAND.name].mean())} on the same codes."
    )
    # Smoother kernels favour the pull-back, and its roughness is what two claims are about.
    width = section.study.settings["precision.bandwidth_scale"]
    limit = None if width == 1 else f"the RBF kernels have {width} times the paper's width"
    section.claim("conformal_adapts", gain, limit=limit)
    section.claim(
        "precisions_underestimated", np.log10(ratio("median squared radius")), limit=limit
    )
    section.claim("conformal_faster", np.log10(ratio("seconds")))


def _timing(section: SectionWriter, rows: pd.DataFrame) -> None:
    table = over_repeats(rows, ["d"], list(rows["measure"].unique()))
    section.table(
        "speed",
        in_percent(table, ["failed", "SciPy failed", "median gap of Logs"]),
        f"{spread_of(rows)}The conformal fit on k-means centres, on one CPU thread; the last "
        "three measures are in per cent. SciPy's time is an estimate: it solved a random sample of "
        "every round's pairs from the same starting curves, at the authors' tolerance of "
        f"{section.study.settings['paper_tolerance']}, and each round's time was scaled up. It works "
        "in float64, and latentbench's solver in float32. The paper reports 10 minutes.",
    )
    ours, ratio = (by_repeat(rows, m)[TIMING] for m in ("seconds", "speed-up"))
    section.finding(
        f"The paper's conformal fit takes {span(ours)} s, an estimated {span(ratio)}× "
        "faster than the same fit on SciPy's solver."
    )

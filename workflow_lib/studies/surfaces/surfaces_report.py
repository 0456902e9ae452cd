"""The surfaces study's findings, tables and claims."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from workflow_lib.evaluation.claims import StudyRun
from workflow_lib.evaluation.rows import read_rows
from workflow_lib.evaluation.settings import METRICS
from workflow_lib.report.tables import in_percent, number, over_repeats, span
from workflow_lib.report.writer import SectionWriter, write_section
from workflow_lib.studies.surfaces import figures
from workflow_lib.studies.surfaces.figures import SurfaceRun
from workflow_lib.studies.surfaces.settings import (
    NARROW,
    REGULARISED,
    SIMILAR,
    UNREGULARISED,
    WIDE,
)

CROSSES = [f"{name} crosses" for name in ("straight", *METRICS)]
CONVERGED = [f"{name} converged" for name in METRICS]
BENDS = [f"{name} bend" for name in METRICS]


def main(out: Path, study: StudyRun, runs: Mapping[str, SurfaceRun]) -> None:
    rows = read_rows(folder for run in runs.values() for folder in (run.models, run.comparison))
    with write_section(out, study, rows) as section:
        section.figure(
            "data",
            figures.data(runs),
            "The simulated training points, in space and from above.",
            source="Paper, Fig. 10",
        )
        # A surface whose training diverged has a row that says so, and no results.
        if runs := {surface: run for surface, run in runs.items() if run.file().exists()}:
            _whole(section, runs, rows)
            if "plain" in runs:
                _middle(section, runs["plain"], rows[rows["region"] == "middle"])
            if runs := {name: run for name, run in runs.items() if run.file(REGULARISED).exists()}:
                _regulariser(section, runs, rows[rows["dataset"].isin(list(runs))])


def _by_seed(rows: pd.DataFrame, *factors: str) -> pd.DataFrame:
    return rows.pivot_table("value", "seed", [*factors, "measure"])


def _whole(section: SectionWriter, runs: Mapping[str, SurfaceRun], rows: pd.DataFrame) -> None:
    rows = rows[rows["region"] == "whole"]
    section.figure(
        "paths",
        figures.paths(runs, UNREGULARISED),
        "Shortest paths under both metrics with the paper's narrow kernels. A darker "
        "background is a larger magnification factor; the ball's codes are orange.",
        headline=True,
        source="Paper, Fig. 3",
    )
    section.figure(
        "distances",
        figures.distances(runs),
        "Distance between the two metrics' curves for each pair (Fig. 3), with narrow kernels.",
    )
    shares = ["dissimilar", *CROSSES, *CONVERGED]
    table = over_repeats(
        rows, ["dataset", "method", "kernels"], ["curve distance", "median gap", *shares]
    )
    section.table(
        "paths",
        in_percent(table, shares),
        "Simulated surfaces, mean ± SD over repeats. Curve distance is the paper's ∫ ‖c₁ − c₂‖² dt. "
        "The gap is its root over the chord. The rest are per cent of the pairs: those with a gap "
        f"over {SIMILAR}, those whose decoded path crosses the centre, and those that converged. An "
        "unconverged path is the shortest found.",
    )
    values = _by_seed(rows[rows["method"] == UNREGULARISED], "kernels", "dataset")
    narrow = values[NARROW]
    for surface in {"plain", "hole"} & set(runs):
        section.claim(f"{surface}_similar", narrow[surface, "median gap"])
    if "hole" in runs:
        straight, conformal, pullback = (narrow["hole", name] for name in CROSSES)
        section.claim("hole_avoided", np.maximum(conformal, pullback) / straight)
        leaks = values[WIDE, "hole", "pull-back crosses"] - pullback
        limit = None if leaks.mean() > 0 else "the paper names no width, and only one was tried"
        section.claim("wide_leaks", leaks, limit=limit)
    if "ball" in runs:
        straight, conformal, pullback = (narrow["ball", name] for name in CROSSES)
        section.claim("ball_opposite", np.minimum(conformal - straight, straight - pullback))
    if {"hole", "ball"} <= set(runs):
        section.claim("ball_differs", narrow["ball", "dissimilar"] - narrow["hole", "dissimilar"])
    alike = [f"{1 - narrow[name, 'dissimilar'].mean():.0%} ({name})" for name in runs]
    section.finding(
        "On the simulated surfaces, the two metrics give nearly the same path for this share of "
        f"the pairs: {', '.join(alike)}."
    )
    for surface in (name for name in runs if name != "plain"):
        section.finding(
            "The simulated {} is crossed by {:.0%} of straight lines, {:.0%} of conformal paths and "
            "{:.0%} of pull-back paths.".format(surface, *narrow[surface][CROSSES].mean())
        )


def _middle(section: SectionWriter, run: SurfaceRun, rows: pd.DataFrame) -> None:
    section.figure(
        "lengths",
        figures.lengths(run),
        "The middle of the plain surface, with wide kernels (the paper's Fig. 8) and narrow ones "
        "(Fig. 9). Top: paths over the pull-back's magnification factor. Bottom: their lengths.",
        headline=True,
        source="Paper, Fig. 8; Paper, Fig. 9",
    )
    names = ["uncertainty share", *BENDS, "length difference", "length correlation"]
    section.table(
        "lengths",
        over_repeats(rows, ["kernels"], names),
        "The middle of the plain surface, with both metrics scaled on its codes; mean ± SD over "
        "repeats. The share is that of the uncertainty term in the pull-back's trace. Bend is a "
        "path's gap to its chord, and the difference is relative; both are medians over pairs.",
    )
    values = _by_seed(rows, "kernels")
    wide, narrow = values[WIDE], values[NARROW]
    section.claim("wide_certain", wide["uncertainty share"])
    section.claim("wide_straight", wide[BENDS].max(axis=1))
    section.claim("wide_equal", wide["length difference"])
    section.claim("narrow_unequal", narrow["length difference"])
    section.claim("narrow_bent", narrow["pull-back bend"] / wide["pull-back bend"])
    section.claim("near_similar", narrow["close gap"])
    section.finding(
        "In the middle of the plain surface the two metrics' lengths differ by "
        f"{wide['length difference'].mean():.0%} with wide kernels, and by "
        f"{narrow['length difference'].mean():.0%} with the paper's narrow ones."
    )


def _regulariser(
    section: SectionWriter, runs: Mapping[str, SurfaceRun], rows: pd.DataFrame
) -> None:
    section.figure(
        "regularised",
        figures.paths(runs, REGULARISED),
        "Shortest paths with narrow kernels, after training with the regulariser.",
    )
    whole = rows[rows["region"] == "whole"]
    gap = _by_seed(whole[whole["measure"] == "mean gap"], "method", "kernels", "dataset")
    ratio = (gap[REGULARISED] / gap[UNREGULARISED]).droplevel("measure", axis=1)
    nll = rows[rows["measure"] == "NLL"].pivot_table("value", "seed", ["method", "dataset"])
    effects = {f"gap ratio, {kernels}": ratio[kernels] for kernels in (NARROW, WIDE)}
    effects |= {"test NLL": nll[UNREGULARISED], "NLL cost": nll[REGULARISED] - nll[UNREGULARISED]}
    long = pd.concat(effects, names=["measure"])[list(runs)].stack().rename("value").reset_index()
    section.table(
        "regulariser",
        over_repeats(long, ["dataset"], list(effects)),
        "The mean gap between the two metrics' paths with the regulariser over that without, for "
        "narrow and wide kernels; the test negative log-likelihood without it, and what it adds, in "
        "nats. Mean ± SD over repeats.",
    )
    section.claim("regulariser", ratio[NARROW].mean(axis=1))
    section.finding(
        "The regulariser multiplies the mean gap between the two metrics' paths by "
        + ", ".join(f"{number(ratio[NARROW, name].mean())} ({name})" for name in runs)
        + f", and costs {span(effects['NLL cost'].mean())} nats of test likelihood."
    )

"""The geodesics study's findings, tables and claims."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from workflow_lib.evaluation.claims import StudyRun
from workflow_lib.evaluation.curves import Solution
from workflow_lib.evaluation.rows import read_rows
from workflow_lib.evaluation.settings import ACCURATE, METRICS, OURS, PAPER_SOLVER
from workflow_lib.linear.pca import Whitening
from workflow_lib.report.tables import in_percent, over_repeats, span
from workflow_lib.report.writer import SectionWriter, write_section
from workflow_lib.studies.geodesics import figures
from workflow_lib.studies.geodesics.figures import GeodesicRun, spread


def main(out: Path, study: StudyRun, data: Path, runs: Sequence[GeodesicRun]) -> None:
    rows = read_rows(
        folder for run in runs for folder in (run.magnification, *run.scores, *run.own.values())
    )
    rows = rows.sort_values(["metric", "d"], kind="stable")
    shown = [run for run in runs if run.images]
    with write_section(out, study, rows) as section:
        rows, slowdown = rows[rows["measure"] != "not run"], _paired_time_ratios(runs)
        section.finding(
            f"With the paper's solver a shortest path takes {span(slowdown.mean())} times as long under "
            "the decoder's pull-back metric as under the prior's conformal one."
        )
        for run in shown:
            if run.explored:
                section.explorer(figures.explorable(run, run.explored))
            if run.d == 2:
                section.figure(
                    "latent_space",
                    figures.latent_space(run),
                    "Training codes, coloured by class, and geodesics within each class, over the "
                    "magnification factor √det M. Each metric is scaled by its values on the codes. "
                    "A dotted curve is the shortest found for a pair whose length had not settled.",
                    headline=True,
                    source="Paper, Fig. 1",
                )
        section.figure(
            "interpolations",
            figures.interpolations(shown),
            "Decoded points at equal steps along straight lines and geodesics, for the farthest pair "
            "of each class. Images are rebuilt from their principal components.",
        )
        section.figure(
            "magnification",
            figures.magnification(shown),
            "Magnification factors in the first repeat. Left: both metrics on the training codes. "
            "Right: the conformal metric on the codes and in their bounding box.",
            source="Paper, Fig. 4 (left); Paper, Fig. 11",
        )
        _magnification(section, rows)
        section.figure(
            "efficiency",
            figures.efficiency(rows[rows["method"] != "magnification"]),
            "Time and failures of each solver"
            + (": means over repeats, with their range." if rows["seed"].nunique() > 1 else "."),
            headline=True,
            source="Paper, Fig. 4 (right)",
        )
        _solvers(section, rows, slowdown)
        section.figure(
            "training",
            figures.training(runs),
            "Training loss of every VAE, on whitened principal components that keep "
            f"{Whitening.load(data).explained.sum():.1%} of the training images' variance.",
        )


def _by_repeat(rows: pd.DataFrame, metric: str, method: str, measure: str) -> pd.DataFrame:
    """One measure, with a row for each seed and a column for each d."""
    chosen = (rows["metric"] == metric) & (rows["method"] == method) & (rows["measure"] == measure)
    return rows[chosen].pivot(index="seed", columns="d", values="value")


def _magnification(section: SectionWriter, rows: pd.DataFrame) -> None:
    def measure(metric: str, name: str) -> pd.DataFrame:
        return _by_repeat(rows, metric, "magnification", name)

    names = ["median on codes", "median in box", "share of box above 1"]
    table = over_repeats(rows[rows["method"] == "magnification"], ["metric", "d"], names)
    published = {"conformal": "stable in d", "pull-back": "extreme on some codes as d grows"}
    section.table(
        "magnification",
        table.assign(published=table["metric"].map(published).fillna("")),
        f"Magnification factors as powers of ten{spread(rows)}. Calibration puts the largest "
        "value on the codes at 0. The paper gives plots, not numbers.",
    )
    depth: dict[str, pd.DataFrame] = {
        metric: measure(metric, "depth on codes") for metric in METRICS
    }
    low, high = depth["conformal"].columns[[0, -1]]
    conformal, pullback = (_factor(depth[metric][high].mean()) for metric in METRICS)
    section.finding(
        f"At d = {high} the most magnified code is magnified about {conformal} times as much as a "
        f"typical one under the conformal metric, and {pullback} times under the pull-back."
    )
    gap = measure("conformal", "median in box") - measure("conformal", "median on codes")
    section.claim("small_near_codes", gap.min(axis=1))
    section.claim("pullback_bimodal", measure("pull-back", "mode separation")[high])
    section.claim("no_extreme_prior", depth["conformal"].max(axis=1))
    share = measure("pull-back", "uncertainty share at largest")
    section.claim("uncertainty_dominates", share[high])
    cheap, dear = (measure(metric, "µs an equation") for metric in METRICS)
    section.claim("equation_cheaper", (dear / cheap).min(axis=1))
    if low < high:
        empty = measure("conformal", "share of box above 1")
        section.claim("box_empties", empty[high] - empty[low])
        for key, metric in (("conformal_stable", "conformal"), ("pullback_unstable", "pull-back")):
            section.claim(key, depth[metric][high] - depth[metric][low])


def _factor(power: float) -> str:
    """10 to that `power`, to two digits or as a whole power."""
    return f"{float(f'{10**power:.2g}'):,.0f}" if power < 6 else f"10^{power:.0f}"


def _paired_time_ratios(runs: Sequence[GeodesicRun]) -> pd.DataFrame:
    """The published solver's pull-back time over its conformal time, on the pairs that both got."""
    ratios = []
    for run in runs:
        fast, slow = (
            Solution.load(run.solutions[metric][PAPER_SOLVER]).seconds for metric in METRICS
        )
        ratios.append((run.context["seed"], run.d, slow.sum() / fast[: len(slow)].sum()))
    return pd.DataFrame(ratios, columns=["seed", "d", "ratio"]).pivot(
        index="seed", columns="d", values="ratio"
    )


def _solvers(section: SectionWriter, rows: pd.DataFrame, slowdown: pd.DataFrame) -> None:
    def failures(metric: str, method: str, measure: str = "failed") -> str:
        pairs = _by_repeat(rows, metric, method, "pairs")
        count = (_by_repeat(rows, metric, method, measure) * pairs).to_numpy().sum()
        return f"{count:,.0f} of {pairs.to_numpy().sum():,.0f}"

    shares = ["restarted", "failed", "unsettled", "within 0.1%"]
    table = over_repeats(
        rows[rows["method"] != "magnification"],
        ["metric", "d", "method"],
        ["pairs", "ms a pair", *shares],
    )
    table = in_percent(table, shares)
    published = {"conformal": "fast; no restart", "pull-back": "slow; over 25% fail"}
    settings = section.study.settings
    section.table(
        "solvers",
        table.assign(
            published=table["metric"]
            .map(published)
            .where(table["method"] == PAPER_SOLVER)
            .fillna("")
        ),
        f"Solvers on one CPU thread in float64{spread(rows)}. SciPy's tolerance is "
        f"{settings['paper_tolerance']} as published and {settings['tolerance']} when accurate. The "
        "last four measures are per cent of the pairs: those that needed the graph start, those that "
        "the solver reports as not converged, those of them whose length was still falling, and those "
        "whose curve is that close in length to "
        "the shortest that any solver found. Under the pull-back, only SciPy's pairs have a rival.",
    )
    ours, scipy = (_by_repeat(rows, "conformal", m, "ms a pair").mean() for m in (OURS, ACCURATE))
    section.finding(
        f"Under the conformal metric latentbench's solver takes {span(ours)} ms a pair, "
        f"{span(scipy / ours)}× faster than SciPy at the same tolerance. It fails on "
        f"{failures('conformal', OURS)} pairs, and SciPy on {failures('conformal', ACCURATE)}."
    )
    section.finding(
        f"The paper's solver fails on {failures('pull-back', PAPER_SOLVER)} pull-back pairs and "
        f"{failures('conformal', PAPER_SOLVER)} conformal ones. latentbench's finds no settled length "
        f"for {failures('pull-back', OURS, 'unsettled')} pull-back pairs, and no accurate Log map for "
        f"{failures('pull-back', OURS)}."
    )
    section.claim("conformal_faster", np.log10(slowdown).min(axis=1))
    failed, pairs = (
        _by_repeat(rows, "pull-back", PAPER_SOLVER, m).iloc[:, -1] for m in ("failed", "pairs")
    )
    section.claim("pullback_fails", failed, trials=int(pairs.sum()))
    restarted, pairs = (
        _by_repeat(rows, "conformal", PAPER_SOLVER, m) for m in ("restarted", "pairs")
    )
    section.claim("conformal_direct", restarted.mean(axis=1), trials=int(pairs.to_numpy().sum()))
    failed, times = (
        _by_repeat(rows, "conformal", PAPER_SOLVER, m) for m in ("failed", "ms a pair")
    )
    if (restarts := (restarted * pairs).sum(axis=1)).all():
        rescued = 1 - (failed * pairs).sum(axis=1) / restarts
        section.claim("graph_helps", rescued, trials=round(restarts.sum()))
    if times.shape[1] > 1:
        section.claim("conformal_scales", np.log10(times.iloc[:, -1] / times.iloc[:, 0]))

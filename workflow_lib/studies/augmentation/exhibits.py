"""Tables, figures and findings that every augmentation study shows."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from workflow_lib.augmentation.settings import (
    BASELINE,
    BASIC,
    EXACT,
    LECTURE_RHVAE,
    MORPHS,
    RHVAE,
    VAE,
    WARPS,
)
from workflow_lib.evaluation.rows import read_rows
from workflow_lib.report.figures import COLOURS, literal, panels
from workflow_lib.report.tables import SPREAD
from workflow_lib.report.writer import SectionWriter
from workflow_lib.settings import Context, Settings
from workflow_lib.studies.augmentation.design import WARPED
from workflow_lib.studies.augmentation.selection import Gain, by_repeat, where
from workflow_lib.studies.shared.comparison_report import report_health

AUTOENCODERS = (VAE, LECTURE_RHVAE, EXACT, RHVAE)
METHODS = (BASELINE, BASIC, *AUTOENCODERS, WARPS, MORPHS, WARPED)
COLOUR = dict(zip(METHODS, [COLOURS[i] for i in (7, 5, 1, 0, 9, 3, 2, 4, 8)], strict=True))


def in_order(methods: Iterable[str]) -> list[str]:
    """The distinct `methods`: the lecture's and the controls, then those of the wider family."""
    present = dict.fromkeys(methods)
    return [m for m in METHODS if m in present] + [m for m in present if m not in METHODS]


def colours(methods: Iterable[str]) -> dict[str, Any]:
    """The lecture's arms and the controls keep their colours in every figure."""
    spare = cycle([COLOURS[6], "black"])
    return {method: COLOUR.get(method) or next(spare) for method in in_order(methods)}


class DrawRun(Settings):
    """The folders of one repeat."""

    context: Context
    draw: Path
    generators: dict[str, Path]
    scores: Path


def rows_of(runs: Sequence[DrawRun]) -> pd.DataFrame:
    """Of the runs' classifiers and generators, which several runs may share."""
    folders = (folder for run in runs for folder in (run.scores, *run.generators.values()))
    return read_rows(dict.fromkeys(folders))


def gains(best: pd.DataFrame, by: str) -> pd.DataFrame:
    """For each level of `by` and each method in `best`: its accuracy and gain on the baseline."""
    records = []
    for (level, real, method), lines in best.groupby([by, "real", "method"], sort=False):
        group = where(best, {by: level})
        gain = Gain.of(by_repeat(group, method, real) - by_repeat(group, BASELINE))
        measured = {"gain": gain.mean, "low": gain.low, "high": gain.high, "reading": gain.reading}
        counts = lines["count"].astype(str).where(lines["test"].notna(), "failed")
        records.append(
            {
                by: level,
                "method": method,
                "training set": "with real" if real else "synthetic only",
                "counts chosen": ", ".join(counts) if method != BASELINE else "",
                "accuracy": lines["test"].mean(),
                f"accuracy{SPREAD}": lines["test"].std(),
            }
            | ({"reading": ""} if method == BASELINE else measured)
        )
    table = pd.DataFrame(records).replace([np.inf, -np.inf], np.nan)
    return table.reindex(columns=[*table.columns[:6], "gain", "low", "high", "reading"]).round(
        {"gain": 2, "low": 2, "high": 2}
    )


def _gain_figure(table: pd.DataFrame, by: str) -> Figure:
    table = table[(table["training set"] == "with real") & (table["method"] != BASELINE)]
    methods = list(palette := colours(table["method"]))
    groups = list(table.groupby(by, sort=False))
    shape = -(-max(1, len(groups)) // 4), min(4, max(1, len(groups)))
    figure, axes = panels(*shape, 2.9, max(2.6, 0.3 * len(methods)), sharey=True)
    for panel, (level, lines) in zip(axes.flat, groups, strict=False):
        panel.axvline(0, color="black", linewidth=0.7)
        for line in lines.itertuples():
            place, colour = methods.index(line.method), palette[line.method]
            panel.plot([line.low, line.high], [place, place], color=colour)
            panel.plot(line.gain, place, "o", color=colour)
        panel.set(title=literal(str(level)), xlabel="points gained on the baseline")
    axes[0, 0].set_yticks(range(len(methods)), list(map(literal, methods)))
    axes[0, 0].set_ylim(len(methods) - 0.5, -0.6)
    return figure


def report_gains(
    section: SectionWriter,
    name: str,
    best: pd.DataFrame,
    by: str,
    figure: bool = True,
    source: str = "",
) -> None:
    """Paired gains for each level of `by`, and how the generators fare against the warps."""
    table = gains(best, by)
    method = (
        "Each method's number of samples is chosen in each repeat on validation data. Gains are "
        "in points of test accuracy, paired with the same repeat's baseline."
    )
    if several := best["seed"].nunique() > 1:
        method += " The 95% intervals are not adjusted for the number of comparisons."
    if figure:
        section.figure(name, _gain_figure(table, by), method, headline=True, source=source)
    section.table(name, table, f"Test accuracy in percent{', mean ± SD' * several}. {method}")
    leads = {
        (f"{level} {by}" if isinstance(level, int) else str(level)): lead
        for level, group in best.groupby(by, sort=False)
        if (lead := _lead_of_warps(group))
    }
    for ahead, opening in (
        (True, "Warps alone beat every VAE and RHVAE in these cases, by"),
        (False, "A generator matches or beats the warps in these cases, where they lead by"),
    ):
        parts = [
            f"{level} {gain} over {rival}"
            for level, (rival, gain) in leads.items()
            if (gain.mean > 0) == ahead
        ]
        if parts:
            section.finding(f"{opening} so many points: {'; '.join(parts)}.")


def report_failures(section: SectionWriter, best: pd.DataFrame, by: str) -> None:
    """Name the methods whose figures rest on fewer repeats than the others'."""
    ran = best.groupby([by, "method", "seed"], sort=False)["test"].count() > 0
    parts = [
        f"{method} in {(~repeats).sum()} of {len(repeats)} repeats ({by}: {level})"
        for (level, method), repeats in ran.groupby(level=[0, 1], sort=False)
        if not repeats.all()
    ]
    if parts:
        section.finding(f"Failed, and so left out of means and intervals: {'; '.join(parts)}.")


def _lead_of_warps(best: pd.DataFrame) -> tuple[str, Gain] | None:
    """The autoencoder with the best mean test score, and the warps' gain on it."""
    rivals = [m for m in in_order(best["method"]) if m in AUTOENCODERS or m not in METHODS]
    leads = [(m, Gain.of(by_repeat(best, WARPS) - by_repeat(best, m))) for m in rivals]
    measured = [lead for lead in leads if np.isfinite(lead[1].mean)]
    return min(measured, key=lambda lead: lead[1].mean, default=None)


def report_generators(section: SectionWriter, rows: pd.DataFrame, by: str) -> dict[object, str]:
    """The generators' health. Returns why no claim is settled, for each level of `by` that has one.

    That is where the lecture's RHVAE collapsed in most classes.
    """
    report_health(section, rows, by)
    shares = (
        rows[rows["measure"] == "collapsed"].groupby(["method", by], sort=False)["value"].mean()
    )
    collapsed = list(shares.index[shares >= 0.5])
    if parts := [f"{method} ({by}: {level})" for method, level in collapsed]:
        section.finding(
            "These generators collapsed, with samples far less varied than real ones, and settle no "
            f"claim: {'; '.join(parts)}."
        )
    return {level: "the generator collapsed" for name, level in collapsed if name == LECTURE_RHVAE}


def paired(
    scores: pd.DataFrame, first: Mapping[str, object], second: Mapping[str, object], by: str
) -> pd.DataFrame:
    """The first arm's score minus the second's: a row for each seed, a column for each level."""
    one, other = (
        where(scores, {"real": True, **arm}).pivot(index="seed", columns=by, values="test")
        for arm in (first, second)
    )
    return (one - other)[one.columns.intersection(other.columns)]

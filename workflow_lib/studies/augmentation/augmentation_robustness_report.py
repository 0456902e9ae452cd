"""Findings and claims on augmentation across classifiers and training-set sizes."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from workflow_lib.augmentation.selection import Gain, arm_scores, chosen, where
from workflow_lib.augmentation.settings import BASELINE, LECTURE_RHVAE
from workflow_lib.evaluation.claims import StudyRun
from workflow_lib.evaluation.rows import read_rows
from workflow_lib.report.figures import literal, panels
from workflow_lib.report.writer import SectionWriter, write_section
from workflow_lib.studies.augmentation.exhibits import (
    DrawRun,
    colours,
    paired,
    report_failures,
    report_gains,
    report_generators,
)

SIZE = "per class"


def main(out: Path, study: StudyRun, runs: Sequence[DrawRun]) -> None:
    rows = read_rows(run.scores for run in runs)
    best = chosen(arm_scores(rows))
    classifiers, sizes = (where(best, {"trial": name}) for name in ("classifiers", "sizes"))
    with write_section(out, study, rows) as section:
        report_failures(section, best, SIZE)
        for name, gains in _rhvae_gains(
            section, classifiers, "classifier", "by classifier"
        ).items():
            if name in study.about.claims:
                section.claim(name, gains)
        report_gains(section, "classifiers", classifiers, "classifier")

        by_size = _rhvae_gains(section, sizes, SIZE, "for the DenseNet, by real images a class")
        if len(by_size.columns):
            section.claim("few_samples", by_size[by_size.columns.min()])
        section.figure(
            "sizes",
            _curves(sizes),
            "The DenseNet's test accuracy against the number of real images a class, validation "
            "included: means over repeats, with their range. Every point takes the same number "
            "of optimisation steps.",
            headline=True,
        )
        report_gains(section, "sizes", sizes, SIZE, figure=False)
        report_generators(section, rows, SIZE)


def _rhvae_gains(section: SectionWriter, best: pd.DataFrame, by: str, title: str) -> pd.DataFrame:
    """State and return the published RHVAE's gains for each level of `by`."""
    gains = paired(best, {"method": LECTURE_RHVAE}, {"method": BASELINE}, by)
    if parts := [f"{level}: {Gain.of(v)}" for level, v in gains.items() if v.notna().any()]:
        section.finding(f"Points gained with {LECTURE_RHVAE} samples, {title}. {'; '.join(parts)}.")
    return gains


def _curves(best: pd.DataFrame) -> Figure:
    figure, ((panel,),) = panels(1, 1, 5, 3.4)
    palette = colours(best["method"])
    for method, lines in best.groupby("method", sort=False):
        values = lines.groupby(SIZE)["test"].agg(["mean", "min", "max"])
        panel.plot(values["mean"], "o-", color=palette[method], label=literal(method))
        panel.fill_between(
            values.index,
            values["min"],
            values["max"],
            color=palette[method],
            alpha=0.15,
            linewidth=0,
        )
    sizes = sorted(best[SIZE].unique())
    panel.set(xscale="log", xlabel="real images a class", ylabel="test accuracy (%)")
    panel.set_xticks(sizes, sizes)
    panel.minorticks_off()
    panel.legend()
    return figure

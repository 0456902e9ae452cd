"""Findings and claims on augmentation across classifiers and training-set sizes."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from workflow_lib.augmentation.settings import BASELINE, LECTURE_RHVAE
from workflow_lib.evaluation.claims import StudyRun
from workflow_lib.report.figures import literal, panels
from workflow_lib.report.writer import write_section
from workflow_lib.studies.augmentation.exhibits import (
    DrawRun,
    colours,
    paired,
    report_failures,
    report_gains,
    report_generators,
    rows_of,
)
from workflow_lib.studies.augmentation.selection import Gain, arm_scores, chosen, where

SIZE = "per class"


def main(out: Path, study: StudyRun, runs: Sequence[DrawRun]) -> None:
    rows = rows_of(runs)
    best = chosen(arm_scores(rows))
    classifiers, sizes = (where(best, {"trial": name}) for name in ("classifiers", "sizes"))
    with write_section(out, study, rows) as section:
        by_classifier, by_size = _rhvae_gains(classifiers, "classifier"), _rhvae_gains(sizes, SIZE)
        section.finding(_answer(by_classifier))
        if parts := [f"{size}: {Gain.of(gains)}" for size, gains in by_size.items()]:
            section.finding(
                f"Points that the DenseNet gains, by images a class. {'; '.join(parts)}."
            )
        report_failures(section, best, SIZE)
        slide = 'Lecture, "Robustness Across Classifiers"'
        report_gains(section, "classifiers", classifiers, "classifier", source=slide)
        section.figure(
            "sizes",
            _curves(sizes),
            "The DenseNet's test accuracy against the number of real images a class, validation "
            "included"
            + ": means over repeats, with their range" * (best["seed"].nunique() > 1)
            + ". Every point takes the same number of optimisation steps.",
            source='Lecture, "A Note on the Method Scalability"',
        )
        report_gains(section, "sizes", sizes, SIZE, figure=False)
        limits = report_generators(section, rows, SIZE)
        for name in by_classifier.columns.intersection(list(study.about.claims)):
            limit = limits.get(study.settings["draw.per_class"])
            section.claim(name, by_classifier[name], limit=limit)
        for least in sorted(by_size)[:1]:
            section.claim("few_samples", by_size[least], limit=limits.get(least))


def _rhvae_gains(best: pd.DataFrame, by: str) -> pd.DataFrame:
    return paired(best, {"method": LECTURE_RHVAE}, {"method": BASELINE}, by)


def _answer(gains: pd.DataFrame) -> str:
    parts = [f"{name} {own.mean():+.1f}" for name, own in gains.items() if own.notna().any()]
    if not parts:
        return "The lecture's RHVAE gave no result for any classifier."
    return f"The lecture's RHVAE changes the accuracy by these points: {', '.join(parts)}."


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

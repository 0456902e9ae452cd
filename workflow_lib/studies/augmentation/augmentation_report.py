"""The augmentation study's tables, findings and claims."""

from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from workflow_lib.augmentation.dealing import TRAIN, VALIDATION, Deal
from workflow_lib.augmentation.folds import Place
from workflow_lib.augmentation.generators import stored
from workflow_lib.augmentation.settings import (
    BASELINE,
    BASIC,
    LECTURE_RHVAE,
    MORPHS,
    RHVAE,
    VAE,
    WARPS,
)
from workflow_lib.evaluation.claims import StudyRun
from workflow_lib.evaluation.neighbours import nearest
from workflow_lib.report.figures import draw_strips, panels
from workflow_lib.report.tables import SPREAD
from workflow_lib.report.writer import SectionWriter, write_section
from workflow_lib.studies.augmentation.design import WARPED
from workflow_lib.studies.augmentation.exhibits import (
    METHODS,
    DrawRun,
    in_order,
    paired,
    report_failures,
    report_gains,
    report_generators,
    rows_of,
)
from workflow_lib.studies.augmentation.published import published
from workflow_lib.studies.augmentation.selection import (
    Gain,
    arm_scores,
    by_repeat,
    chosen,
    where,
)

SLIDE = 'Lecture, "Robustness Across Data Sets"'
POOLED = ["MNIST", "MNIST unbalanced", "Fashion"]  # the columns with the lecture's data sets
OTHER_LETTERS = "the letters are a–j from a split of EMNIST's test file, not the lecture's data"


def main(out: Path, study: StudyRun, runs: Sequence[DrawRun]) -> None:
    rows = rows_of(runs)
    every = arm_scores(rows)
    scores = every[every["trial"] != "longer"]
    best = chosen(scores)
    best = best.assign(column=best["dataset"] + ", " + best["trial"])
    with write_section(out, study, rows) as section:
        section.finding(_answer(best))
        for number, (recipe, own) in enumerate(scores.groupby("trial", sort=False)):
            for real, name, subject in (
                (True, "real_plus_synthetic", "real samples with what each arm adds"),
                (False, "synthetic_only", "synthetic samples alone, below the real-only baseline"),
            ):
                section.table(
                    f"{name}_{recipe}" if number else name,
                    _lecture_table(own, real),
                    f"The DenseNet's test accuracy in percent under the {recipe} recipe, trained on "
                    f"{subject}{', ± SD over redrawn training sets' * (own['seed'].nunique() > 1)}, "
                    "beside the lecture's. Counts are added samples a class. A dash is an arm that "
                    "was not run, or that the lecture lacks.",
                    source="" if number else f"{SLIDE}, table {2 - real}",
                )
        report_failures(section, best, "column")
        for _, lines in best.groupby("column", sort=False):
            _describe_column(section, lines)
        report_gains(section, "gains", best, "column")
        _beyond_warps(section, chosen(where(every, {"dataset": "MNIST"})))
        limits = report_generators(section, rows, "dataset")
        first = [run for run in runs if run.context["seed"] == runs[0].context["seed"]]
        section.figure(
            "samples",
            _samples(first),
            "The first sample of each class's generator in the first repeat, each above the "
            "training image of its class that lies nearest to it. Morphs are shown unwarped.",
        )
        section.table("data", pd.DataFrame(map(_sizes, first)), "Real samples in each draw.")
        for recipe, own in scores.groupby("trial", sort=False):
            _claims(section, str(recipe), own, limits)


def _answer(best: pd.DataFrame) -> str:
    """On the first data set, under each recipe."""
    dataset = best["dataset"].iloc[0]
    parts = [
        f"{gain.mean:+.1f} points"
        + f" (95% interval {gain.low:+.1f} to {gain.high:+.1f})" * bool(np.isfinite(gain.low))
        + f" under the {recipe} classifier recipe"
        for recipe, own in where(best, {"dataset": dataset}).groupby("trial", sort=False)
        for gain in [Gain.of(by_repeat(own, LECTURE_RHVAE) - by_repeat(own, BASELINE))]
        if np.isfinite(gain.mean)
    ]
    if not parts:
        return f"The lecture's RHVAE has no result on {dataset}."
    return f"On {dataset}, the lecture's RHVAE changes the accuracy by {' and '.join(parts)}."


def _sizes(run: DrawRun) -> dict[str, object]:
    parts = Deal.load(run.draw).parts
    sizes = {"training": (parts == TRAIN).sum(), "validation": (parts == VALIDATION).sum()}
    return {"dataset": run.context["dataset"], **sizes}


def _lecture_table(scores: pd.DataFrame, real: bool) -> pd.DataFrame:
    shown = scores[(scores["real"] == real) | (scores["method"] == BASELINE)]
    arms = set(zip(shown["method"], shown["count"], strict=True))
    records, methods = [], in_order(shown["method"])
    for method, count in sorted(arms, key=lambda arm: (methods.index(arm[0]), arm[1])):
        label = {BASELINE: method, BASIC: f"{method} ×{count}"}.get(method, f"{method} {count:,}")
        record: dict[str, object] = {"arm": label}
        for column in scores["dataset"].unique():
            ours = where(shown, {"dataset": column, "method": method, "count": count})["test"]
            theirs = published(column, real or method == BASELINE, method, count)
            for name, pair in ((column, (ours.mean(), ours.std())), (f"{column}, lecture", theirs)):
                record[name], record[name + SPREAD] = pair
        records.append(record)
    return pd.DataFrame(records)


def _describe_column(section: SectionWriter, best: pd.DataFrame) -> None:
    (column, recipe), baseline = best[["dataset", "trial"]].iloc[0], by_repeat(best, BASELINE)
    further = [method for method in in_order(best["method"]) if method not in METHODS]
    parts = [
        f"{method} {values.mean():.1f}%, {Gain.of(values - baseline)}"
        for method in (LECTURE_RHVAE, RHVAE, VAE, WARPS, *further)
        if (values := by_repeat(best, method)).notna().any()
    ]
    section.finding(
        f"{column}, {recipe} recipe: the baseline reaches {baseline.mean():.1f}% (lecture: "
        f"{published(column, True, BASELINE, 0)[0]}%)."
        + (f" Accuracy and paired gain with added samples: {'; '.join(parts)}." if parts else "")
    )


def _beyond_warps(section: SectionWriter, best: pd.DataFrame) -> None:
    """Warped synthetic samples against warps alone on MNIST, in the tables and with longer training."""
    records, parts = [], []
    for (trial, lines), method in product(best.groupby("trial", sort=False), (MORPHS, WARPED)):
        warps, both = by_repeat(lines, WARPS), by_repeat(lines, method)
        if np.isfinite((gain := Gain.of(both - warps)).mean):
            part = "longer" if trial == "longer" else "mnist"
            steps = section.study.settings[f"{part}.network.steps"]
            record = {"trial": trial, "steps": steps, "method": method}
            for name, values in (("accuracy", both), ("warps alone", warps)):
                record |= {name: values.mean(), name + SPREAD: values.std()}
            bounds = {"gain": gain.mean, "low": gain.low, "high": gain.high}
            records.append(record | bounds | {"reading": gain.reading})
            parts.append(f"{method} {both.mean():.1f}% ({trial}, {steps:,} steps), {gain}")
    if records:
        section.table(
            "beyond_warps",
            pd.DataFrame(records).replace([np.inf, -np.inf], np.nan),
            "MNIST test accuracy in percent when half of the warped samples are synthetic, and the "
            "paired gain on warps alone. The longer trial also has a wider DenseNet.",
        )
        section.finding(
            f"Warped synthetic samples on MNIST, and their gain on warps alone: {'; '.join(parts)}."
        )


def _samples(runs: Sequence[DrawRun]) -> Figure:
    most = max(1, *(len(run.generators) for run in runs))
    columns = min(2, len(runs))
    figure, axes = panels(-(-len(runs) // columns), columns, 5.2, 0.4 + 0.8 * most)
    for panel in axes.flat:
        panel.set_axis_off()
    for panel, run in zip(axes.flat, runs, strict=False):
        train, strips = Place(cohort=run.draw, deal=run.draw).folds()[0].samples(TRAIN), {}
        for method, synthetic in stored(run.generators, 0).items():
            labels, rows = np.unique(synthetic.samples.y, return_index=True)
            known = (np.asarray(train.x[train.y == label]) for label in labels)
            strips[method] = made = np.asarray(synthetic.samples.x[rows])
            # Strips are named by their keys, which must differ.
            strips["nearest real".rjust(12 + len(strips))] = np.concatenate(
                [x[nearest(one[None], x)[1]] for one, x in zip(made, known, strict=True)]
            )
        if strips:
            panel.set_axis_on()
            draw_strips(panel, strips)
            panel.set_title(run.context["dataset"])
    return figure


def _claims(
    section: SectionWriter, recipe: str, scores: pd.DataFrame, limits: Mapping[object, str]
) -> None:
    """`limits` has the data sets on which the RHVAE settles nothing."""
    best, ours, baseline = chosen(scores), {"method": LECTURE_RHVAE}, {"method": BASELINE}
    for column, gains in paired(best, ours, baseline, "dataset").items():
        repeats = where(best, {"dataset": column})["seed"].unique()
        stand_in = OTHER_LETTERS if column.startswith("EMNIST") else None
        section.claim(f"{recipe} {column}", gains[repeats], None, limits.get(column), stand_in)
    if len(level := by_repeat(scores, LECTURE_RHVAE, dataset="MNIST", count=2000)):
        section.claim(f"{recipe} level", level, limit=limits.get("MNIST"))

    def pooled(key: str, differences: pd.DataFrame) -> None:
        """Judge the mean over columns, in the repeats that all of them have."""
        if columns := [column for column in POOLED if column in differences]:
            repeats = scores.groupby("seed")["dataset"].agg(lambda ran: set(columns) <= set(ran))
            means = differences.loc[repeats, columns].mean(axis=1, skipna=False)
            collapsed = next(filter(None, map(limits.get, columns)), None)
            limit = collapsed if columns == POOLED else f"only {', '.join(columns)} ran"
            section.claim(f"{recipe} {key}", means, limit=limit)

    alone, plain, basic = ours | {"real": False}, {"method": VAE}, {"method": BASIC}
    for key, table, first, second in (
        ("beats_basic", best, ours, basic),
        ("beats_vae", best, ours, plain),
        ("vae_like_basic", best, plain, basic),
        ("alone_like_real", best, alone, baseline),
        ("alone_beats_vae", scores, alone | {"count": 200}, plain | {"real": False, "count": 200}),
        ("more_is_better", scores, ours | {"count": 2000}, ours | {"count": 200}),
    ):
        pooled(key, paired(table, first, second, "dataset"))
    swing = paired(scores, basic | {"count": 5}, basic | {"count": 10}, "dataset")
    if {"MNIST", "Fashion"} <= set(swing):
        repeats = where(best, {"dataset": "Fashion"})["seed"].unique()
        section.claim(f"{recipe} basic_depends", (swing["MNIST"] - swing["Fashion"])[repeats])

"""The augmentation study's tables, findings and claims."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from workflow_lib.augmentation.draws import Draw
from workflow_lib.augmentation.generators import Synthetic
from workflow_lib.augmentation.selection import (
    Gain,
    arm_scores,
    by_repeat,
    chosen,
    where,
)
from workflow_lib.augmentation.settings import (
    BASELINE,
    BASIC,
    EXACT,
    LECTURE_RHVAE,
    MORPHS,
    UNSEEN,
    VAE,
    WARPS,
)
from workflow_lib.evaluation.claims import StudyRun
from workflow_lib.evaluation.neighbours import nearest
from workflow_lib.evaluation.rows import read_rows
from workflow_lib.report.figures import draw_strips, panels
from workflow_lib.report.tables import SPREAD, over_repeats
from workflow_lib.report.writer import SectionWriter, write_section
from workflow_lib.studies.augmentation.exhibits import (
    METHODS,
    DrawRun,
    in_order,
    paired,
    report_failures,
    report_gains,
    report_generators,
)
from workflow_lib.studies.augmentation.published import published

POOLED = ["MNIST", "MNIST unbalanced", "Fashion"]  # the columns with the lecture's data sets
OTHER_LETTERS = "the letters are a–j from a split of EMNIST's test file, not the lecture's data"


def main(out: Path, study: StudyRun, runs: Sequence[DrawRun]) -> None:
    rows = read_rows(run.scores for run in runs)
    every = arm_scores(rows)
    scores = where(every, {"trial": "tables"})
    best = chosen(scores)
    with write_section(out, study, rows) as section:
        for real, name, subject in (
            (True, "real_plus_synthetic", "real samples with what each arm adds"),
            (False, "synthetic_only", "synthetic samples alone, below the real-only baseline"),
        ):
            section.table(
                name,
                _lecture_table(scores, real),
                f"The DenseNet's test accuracy in percent, trained on {subject}: mean ± SD over "
                "redrawn training sets, beside the lecture's. Counts are added samples a class. A "
                "dash is an arm that was not run, or that the lecture lacks.",
            )
        report_failures(section, best, "dataset")
        for column, lines in best.groupby("dataset", sort=False):
            _describe_column(section, column, lines)
        report_gains(section, "gains", best, "dataset")
        _beyond_warps(section, chosen(where(every, {"dataset": "MNIST"})))
        report_generators(section, rows, "dataset")
        section.figure(
            "samples",
            _samples([run for run in runs if run.context["seed"] == runs[0].context["seed"]]),
            "The first sample of each class's generator in the first repeat, each above the "
            "training image of its class that lies nearest to it. Morphs are shown unwarped.",
            headline=True,
        )
        sizes = [f"{split} samples" for split in ("train", "validation")]
        section.table(
            "data",
            over_repeats(where(rows, {"method": UNSEEN}), ["dataset"], sizes),
            "Real samples in each draw.",
        )
        _claims(section, scores, best)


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


def _describe_column(section: SectionWriter, column: str, best: pd.DataFrame) -> None:
    baseline = by_repeat(best, BASELINE)
    further = [method for method in in_order(best["method"]) if method not in METHODS]
    parts = [
        f"{method} {values.mean():.1f}%, {Gain.of(values - baseline)}"
        for method in (LECTURE_RHVAE, EXACT, VAE, WARPS, *further)
        if (values := by_repeat(best, method)).notna().any()
    ]
    section.finding(
        f"{column}: the baseline reaches {baseline.mean():.1f}% (lecture: "
        f"{published(column, True, BASELINE, 0)[0]}%)."
        + (f" Accuracy and paired gain with added samples: {'; '.join(parts)}." if parts else "")
    )


def _beyond_warps(section: SectionWriter, best: pd.DataFrame) -> None:
    """Morphs against warps on MNIST, in the tables and with longer training."""
    records = []
    for trial, lines in best.groupby("trial", sort=False):
        arms = {method: by_repeat(lines, method) for method in (WARPS, MORPHS)}
        gain = Gain.of(arms[MORPHS] - arms[WARPS])
        if np.isfinite(gain.mean):
            steps = section.study.settings[
                f"{'mnist' if trial == 'tables' else trial}.network.steps"
            ]
            record = {"trial": trial, "steps": steps}
            for method, values in arms.items():
                record |= {method: values.mean(), method + SPREAD: values.std()}
            records.append(record | {"paired gain": str(gain), "reading": gain.reading})
    if not records:
        return
    table = pd.DataFrame(records)
    section.table(
        "beyond_warps",
        table,
        "MNIST test accuracy in percent with warps, and with warped morphs for half the samples. "
        "The longer trial also has a wider DenseNet, so compare within a line.",
    )
    parts = [f"{r[MORPHS]:.1f}% after {r['steps']:,} steps, {r['paired gain']}" for r in records]
    section.finding(
        f"Morphs with warps on MNIST ({section.study.settings['draw.per_class']} images a class), "
        "and their paired gain on warps alone: "
        f"{'; '.join(parts)}."
    )


def _samples(runs: Sequence[DrawRun]) -> Figure:
    most = max(1, *(len(run.generators) for run in runs))
    columns = min(2, len(runs))
    figure, axes = panels(-(-len(runs) // columns), columns, 5.2, 0.4 + 0.8 * most)
    for panel in axes.flat:
        panel.set_axis_off()
    for panel, run in zip(axes.flat, runs, strict=False):
        train, strips = Draw.load_split(run.draw, "train"), {}
        for method, folder in run.generators.items():
            if len(made := Synthetic.load(folder).samples):
                labels, rows = np.unique(made.y, return_index=True)
                known = [train.x[train.y == label] for label in labels]
                strips[method] = made.x[rows]
                # Strips are named by their keys, which must differ.
                strips["nearest real".rjust(12 + len(strips))] = np.concatenate(
                    [x[nearest(made.x[[row]], x)[1]] for row, x in zip(rows, known, strict=True)]
                )
        if strips:
            panel.set_axis_on()
            draw_strips(panel, strips)
            panel.set_title(run.context["dataset"])
    return figure


def _claims(section: SectionWriter, scores: pd.DataFrame, best: pd.DataFrame) -> None:
    ours, baseline = {"method": LECTURE_RHVAE}, {"method": BASELINE}
    for column, gains in paired(best, ours, baseline, "dataset").items():
        repeats = where(best, {"dataset": column})["seed"].unique()
        limit = OTHER_LETTERS if column.startswith("EMNIST") else None
        section.claim(column, gains[repeats], limit=limit)
    if len(level := by_repeat(scores, LECTURE_RHVAE, dataset="MNIST", count=2000)):
        section.claim("level", level)
        gain = Gain.of(level - by_repeat(scores, BASELINE, dataset="MNIST"))
        section.finding(
            f"The lecture's best MNIST arm, 2,000 RHVAE samples a class, reaches {level.mean():.1f}% "
            f"(lecture: {published('MNIST', True, LECTURE_RHVAE, 2000)[0]}%). Against our baseline that "
            f"is {gain} points."
        )

    def pooled(key: str, differences: pd.DataFrame) -> None:
        """Judge the mean over columns, in the repeats that all of them have."""
        if columns := [column for column in POOLED if column in differences]:
            repeats = scores.groupby("seed")["dataset"].agg(lambda ran: set(columns) <= set(ran))
            means = differences.loc[repeats, columns].mean(axis=1, skipna=False)
            limit = None if columns == POOLED else f"only {', '.join(columns)} ran"
            section.claim(key, means, limit=limit)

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
        section.claim("basic_depends", (swing["MNIST"] - swing["Fashion"])[repeats])

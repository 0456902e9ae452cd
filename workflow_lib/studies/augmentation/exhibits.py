"""Tables, figures and findings that every augmentation study shows."""

from collections.abc import Iterable, Mapping
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from workflow_lib.augmentation.memorisation import COPY_RATIO
from workflow_lib.augmentation.selection import Gain, by_repeat, where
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
from workflow_lib.report.figures import COLOURS, literal, panels
from workflow_lib.report.tables import SPREAD, over_repeats
from workflow_lib.report.writer import SectionWriter
from workflow_lib.settings import Context, Settings

AUTOENCODERS = (VAE, LECTURE_RHVAE, EXACT)
METHODS = (BASELINE, BASIC, *AUTOENCODERS, WARPS, MORPHS)
COLOUR = dict(zip(METHODS, [COLOURS[i] for i in (7, 5, 1, 0, 9, 2, 4)], strict=True))


def in_order(methods: Iterable[str]) -> list[str]:
    """The distinct `methods`: the lecture's and the controls, then those of the wider family."""
    present = dict.fromkeys(methods)
    return [m for m in METHODS if m in present] + [m for m in present if m not in METHODS]


def colours(methods: Iterable[str]) -> dict[str, Any]:
    """The lecture's arms and the controls keep their colours in every figure."""
    spare = cycle([COLOURS[3], COLOURS[6], COLOURS[8], "black"])
    return {method: COLOUR.get(method) or next(spare) for method in in_order(methods)}


class DrawRun(Settings):
    """The folders of one repeat."""

    context: Context
    draw: Path
    generators: dict[str, Path]
    scores: Path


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
    figure, axes = panels(1, max(1, len(groups)), 2.9, max(2.6, 0.3 * len(methods)), sharey=True)
    for panel, (level, lines) in zip(axes[0], groups, strict=False):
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
    section: SectionWriter, name: str, best: pd.DataFrame, by: str, figure: bool = True
) -> None:
    """Paired gains for each level of `by`, and how the generators fare against the warps."""
    table = gains(best, by)
    method = (
        "Each method's number of samples is chosen in each repeat on validation data. Gains are "
        "in points of test accuracy, paired with the same repeat's baseline, with 95% intervals "
        "that are not adjusted for the number of comparisons."
    )
    if figure:
        section.figure(name, _gain_figure(table, by), method, headline=True)
    section.table(name, table, f"Test accuracy in percent, mean ± SD over repeats. {method}")
    leads = {
        (f"{level} {by}" if isinstance(level, int) else str(level)): lead
        for level, group in best.groupby(by, sort=False)
        if (lead := _lead_of_warps(group))
    }
    for ahead, opening in (
        (True, "Warps alone beat every VAE and RHVAE on average. Their lead over the best one"),
        (False, "A generator matches or beats the warps on average. The warps' lead"),
    ):
        parts = [
            f"{level} {gain} over {rival}"
            for level, (rival, gain) in leads.items()
            if (gain.mean > 0) == ahead
        ]
        if parts:
            section.finding(f"{opening}, in points with 95% intervals: {'; '.join(parts)}.")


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


def report_generators(section: SectionWriter, rows: pd.DataFrame, by: str) -> None:
    """Memorisation, and how the generators' training and sampling went."""
    rows = where(rows, {"trial": "generators"})
    measures = ["relative distance", "copies", "epochs", "acceptance", "largest R-hat"]
    section.table(
        "generators",
        over_repeats(rows, [by, "method"], measures),
        "Memorisation and sampling, mean ± SD over repeats. Relative distance is the median "
        "distance to the nearest training sample of the class, over that of the test samples. "
        f"Copies is the share of samples below {COPY_RATIO:.2f} on that scale; blur also shortens "
        "distances. The validation samples stand for unseen real ones. R-hat is 1 for well mixed "
        "chains. Morphs are measured before they are warped.",
    )
    means = rows.pivot_table("value", "method", "measure", sort=False)
    parts = [
        f"{method} {line['relative distance']:.2f} and {line['copies']:.1%}"
        for method, line in means.iterrows()
    ]
    if set(means.index) != {UNSEEN}:
        section.finding(
            "Relative distance to the training set and share of near copies, over all draws: "
            f"{'; '.join(parts)}."
        )


def paired(
    scores: pd.DataFrame, first: Mapping[str, object], second: Mapping[str, object], by: str
) -> pd.DataFrame:
    """The first arm's score minus the second's: a row for each seed, a column for each level."""
    one, other = (
        where(scores, {"real": True, **arm}).pivot(index="seed", columns=by, values="test")
        for arm in (first, second)
    )
    return (one - other)[one.columns.intersection(other.columns)]

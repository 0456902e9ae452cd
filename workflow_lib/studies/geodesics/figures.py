"""The geodesics study's figures."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from workflow_lib.evaluation.curves import Solution
from workflow_lib.evaluation.settings import METRICS, OURS
from workflow_lib.report.explorer import explorer
from workflow_lib.report.figures import (
    COLOURS,
    LOG_MAGNIFICATION,
    draw_codes,
    draw_field,
    draw_strips,
    literal,
    panels,
)
from workflow_lib.settings import Context, Settings

SHOWN_CURVES = 24


class GeodesicRun(Settings):
    """The folders of one model's results."""

    context: Context
    model: Path
    magnification: Path
    solutions: dict[str, dict[str, Path]]  # by metric and solver
    scores: list[Path]
    own: dict[str, Path] = {}  # by the name of a user's metric
    images: Path | None = None
    explored: Path | None = None

    @property
    def d(self) -> int:
        return int(self.context["d"])


def spread(rows: pd.DataFrame) -> str:
    """What a caption says of a table's cells."""
    return ", mean ± SD over repeats" if rows["seed"].nunique() > 1 else ""


def latent_space(run: GeodesicRun) -> Figure:
    shown = {
        f"{metric.capitalize()} metric": (
            run.magnification / f"{metric}.npz",
            run.solutions[metric][OURS],
        )
        for metric in METRICS
    }
    for name, folder in run.own.items():
        if (folder / "solution.npz").exists():
            shown[f"Your metric “{literal(name)}”"] = (folder / "own.npz", folder)
    figure, (axes,) = panels(1, len(shown), 5.2, 4.4, sharex=True, sharey=True)
    grid = np.load(run.magnification / "grid.npy")
    for panel, (title, (values, solved)) in zip(axes, shown.items(), strict=True):
        field = draw_field(panel, grid, np.load(values)["grid"])
        figure.colorbar(field, label=LOG_MAGNIFICATION)
        draw_codes(panel, **np.load(run.model / "codes.npz"))
        solution = Solution.load(solved)
        curves = solution.points[:SHOWN_CURVES, ::8]
        styles = ["solid" if sound else "dotted" for sound in solution.settled[:SHOWN_CURVES]]
        panel.add_collection(
            LineCollection(list(curves), color="crimson", linewidth=1.1, linestyles=styles),
            autolim=False,
        )
        panel.scatter(
            *curves[:, [0, -1]].reshape(-1, 2).T, 12, "white", edgecolors="crimson", zorder=3
        )
        panel.set(title=title, xlabel="z₁", ylabel="z₂")
    figure.legend(
        *axes[0].get_legend_handles_labels(),
        title="Class",
        loc="outside right upper",
        markerscale=3,
    )
    return figure


def explorable(run: GeodesicRun, explored: Path) -> dict[str, Any]:
    saved = np.load(explored / "explorer.npz")
    return explorer(
        saved["codes"],
        saved["labels"],
        saved["decoded"],
        dict(zip(saved["names"], zip(saved["points"], saved["frames"], strict=True), strict=True)),
        np.load(run.magnification / "grid.npy"),
        np.load(run.magnification / "conformal.npz")["grid"],
        f"{len(saved['codes'])} training codes, on a ground that is darker where the conformal "
        "metric makes steps longer. Pick a path to see the geodesics beside the straight line.",
    )


def interpolations(runs: Sequence[GeodesicRun]) -> Figure:
    images = {run.d: np.load(run.images / "images.npz") for run in runs if run.images}
    pairs = min(len(strips["straight"]) for strips in images.values())
    figure, axes = panels(len(images), pairs, 3.5, 1.3)
    figure.set_layout_engine("constrained", wspace=0.08)
    for row, (d, strips) in zip(axes, images.items(), strict=True):
        for pair, panel in enumerate(row):
            draw_strips(panel, {name: frames[pair] for name, frames in strips.items()})
            panel.tick_params(labelleft=pair == 0)
        row[0].set_ylabel(f"d = {d}")
    return figure


def magnification(runs: Sequence[GeodesicRun]) -> Figure:
    def values(metric: str, place: str, name: str) -> pd.DataFrame:
        arrays = {run.d: np.load(run.magnification / f"{metric}.npz")[place] for run in runs}
        return pd.concat(
            pd.DataFrame({"d": d, LOG_MAGNIFICATION: v, "": name}) for d, v in arrays.items()
        )

    figure, (axes,) = panels(1, 2, 5.2, 3.6)
    tables = {
        "On the training codes": [values(metric, "codes", metric) for metric in METRICS],
        "Conformal metric": [
            values("conformal", "codes", "codes"),
            values("conformal", "box", "bounding box"),
        ],
    }
    for panel, (title, parts), second in zip(axes, tables.items(), (1, 7), strict=True):
        sns.violinplot(
            pd.concat(parts, ignore_index=True),
            x="d",
            y=LOG_MAGNIFICATION,
            hue="",
            ax=panel,
            palette=[COLOURS[0], COLOURS[second]],
            cut=0,
            density_norm="width",
            inner="quart",
            linewidth=0.6,
        )
        panel.set_title(title)
    return figure


def efficiency(rows: pd.DataFrame) -> Figure:
    rows = rows.assign(metric=rows["metric"].map(literal))
    figure, (axes,) = panels(1, 2, 5.2, 3.6)
    for panel, measure in zip(axes, ("ms a pair", "unsettled"), strict=True):
        sns.lineplot(
            rows[rows["measure"] == measure].rename(columns={"method": "solver"}),
            x="d",
            y="value",
            hue="solver",
            style="metric",
            markers=True,
            errorbar=("pi", 100),
            err_style="bars",
            legend=measure == "unsettled",
            ax=panel,
        )
        panel.set_xticks(rows["d"].unique())
    axes[0].set(yscale="log", ylabel="Time a pair (ms)")
    axes[1].set(
        ylabel="Pairs without a settled length", ylim=(-0.03, max(0.3, axes[1].get_ylim()[1]))
    )
    axes[1].yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    sns.move_legend(axes[1], "upper left", bbox_to_anchor=(1, 1))
    return figure


def training(runs: Sequence[GeodesicRun]) -> Figure:
    figure, ((axes,),) = panels(1, 1, 5.2, 3)
    parts = []
    for run in runs:
        losses = np.load(run.model / "losses.npy")
        parts.append(
            pd.DataFrame(
                {
                    "Epoch": np.arange(len(losses)) + 1,
                    "loss": losses,
                    "d": str(run.d),
                    "seed": run.context["seed"],
                }
            )
        )
    sns.lineplot(
        pd.concat(parts, ignore_index=True),
        x="Epoch",
        y="loss",
        hue="d",
        units="seed",
        estimator=None,
        ax=axes,
    )
    axes.set_ylabel("Negative ELBO (nats)")
    return figure

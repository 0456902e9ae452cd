"""The molecules study's tables, figures and claims."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from workflow_lib.evaluation.claims import StudyRun
from workflow_lib.evaluation.rows import read_rows
from workflow_lib.report.figures import COLOURS
from workflow_lib.report.tables import in_percent, number, over_repeats
from workflow_lib.report.writer import SectionWriter, write_section

VIEWS = ((20, -60), (20, 30), (55, -20))  # elevation and azimuth, in degrees
SHOWN_CURVES, SHOWN_PAIRS = 8, 3
DISTANCE, DIFFERING = "distance to codes", "differing characters"


def main(out: Path, study: StudyRun, models: Path, paths: Path) -> None:
    rows = read_rows([models, paths])
    with write_section(out, study, rows) as section:
        if (paths / "curves.npz").exists():  # else training diverged, and a row says so
            _exhibits(section, paths)
            _measures(section, rows.dropna(subset="points"))


def _exhibits(section: SectionWriter, paths: Path) -> None:
    arrays = np.load(paths / "curves.npz")
    section.figure(
        "latent_space",
        _views(**arrays),
        "Training codes of the first repeat, from three sides (the paper's Figs. 7 and 14). Top: "
        "geodesics between random pairs. Bottom: the random group whose linear and Fréchet means "
        "lie farthest apart, with the geodesics from the latter.",
        headline=True,
    )
    strings = {
        name: frames[:SHOWN_PAIRS] for name, frames in np.load(paths / "strings.npz").items()
    }
    pair, frame = np.indices(strings["straight"].shape).reshape(2, -1)
    columns = {name: frames.ravel() for name, frames in strings.items()}
    section.table(
        "strings",
        pd.DataFrame({"pair": pair + 1, "t": frame / frame.max(), **columns}),
        "The likeliest string at equal Euclidean steps along the first random pairs' paths.",
    )


def _measures(section: SectionWriter, rows: pd.DataFrame) -> None:
    wanted = [DISTANCE, DIFFERING, "valid", "valid start", "converged"]
    names = [name for name in wanted if name in set(rows["measure"])]
    table = over_repeats(rows, ["points", "method"], names)
    section.table(
        "quality",
        in_percent(table, [name for name in names if name in ("valid", "converged")]),
        "Inner points of paths, means of groups, and training molecules; mean ± SD over repeats. "
        "Distance is to the fifth nearest held-out code, at a path's worst point. Characters differ "
        "from the nearest held-out molecule. With RDKit, valid is the per cent of strings that are "
        "molecules, and valid start the length of the longest leading part that is one; most real "
        "strings are invalid once cut short. Converged is per cent of the paths or means.",
    )
    values = rows.pivot_table("value", "seed", ["points", "measure", "method"])
    path, mean = (
        values[points, DISTANCE, "geodesic"] / values[points, DISTANCE, "straight"]
        for points in ("path", "mean")
    )
    differing = values["path"][DIFFERING]
    section.claim("paths_follow", path)
    section.claim("mean_follows", mean)
    section.claim("meaningful", differing["geodesic"] - differing["straight"])
    section.finding(
        f"Geodesics between molecules stray {path.mean():.0%} as far from the held-out codes as "
        f"straight lines, and Fréchet means {mean.mean():.0%} as far as linear means."
    )
    section.finding(
        "Strings along geodesics differ from the nearest held-out molecule in "
        f"{number(differing['geodesic'].mean())} characters, and along straight lines in "
        f"{number(differing['straight'].mean())}. From its own code, the decoder gets "
        f"{values['training', 'characters right', 'decoded'].mean():.0%} of a training string right."
    )


def _views(codes: np.ndarray, curves: np.ndarray, spokes: np.ndarray) -> Figure:
    figure = Figure((4.2 * len(VIEWS), 8), layout="constrained")
    options = {"projection": "3d", "computed_zorder": False}
    axes: Any = figure.subplots(2, len(VIEWS), subplot_kw=options)
    for column, view in zip(axes.T, VIEWS, strict=True):
        for panel, lines in zip(column, (curves[:SHOWN_CURVES], spokes), strict=True):
            panel.scatter(*codes.T, s=3, color="0.25", alpha=0.35, linewidths=0, rasterized=True)
            for line in lines:
                panel.plot(*line.T, color="crimson", linewidth=1.2, marker=".", markevery=[0, -1])
            panel.view_init(*view)
            panel.grid(False)
            panel.locator_params(nbins=4)
            panel.set(xlabel="z₁", ylabel="z₂", zlabel="z₃")
            panel.set_box_aspect(None, zoom=0.9)
        means = {"Linear mean": spokes[:, -1].mean(0), "Fréchet mean": spokes[0, 0]}
        for (name, point), marker, colour in zip(means.items(), "so", COLOURS, strict=False):
            column[1].scatter(
                *point, s=70, marker=marker, color=colour, edgecolors="black", label=name, zorder=5
            )
    figure.legend(*axes[1, 0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure

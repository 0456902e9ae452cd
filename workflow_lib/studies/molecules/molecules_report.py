"""The molecules study's tables, figures and claims."""

from collections.abc import Mapping, Sequence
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
from workflow_lib.studies.molecules.molecules_plan import PAPER, WHOLE

VIEWS = ((20, -60), (20, 30), (55, -20))  # elevation and azimuth, in degrees
SHOWN_CURVES, SHOWN_PAIRS = 8, 2
DISTANCE, DIFFERING = "distance to codes", "differing characters"
RIGHT = "characters right"


def main(out: Path, study: StudyRun, runs: Mapping[str, Sequence[Path]]) -> None:
    """Each model's `runs` are the folders of its training and of its paths."""
    rows = read_rows(folder for folders in runs.values() for folder in folders)
    # Where training diverged there are no curves, and a row says so.
    traced = {
        name: run[-1] for name, run in runs.items() if run and (run[-1] / "curves.npz").exists()
    }
    with write_section(out, study, rows) as section:
        if PAPER in traced:
            _exhibits(section, traced[PAPER])
            _claims(section, rows[rows["model"] == PAPER].dropna(subset="points"))
        if traced:
            _strings(section, traced)
            _measures(section, rows.dropna(subset="points"))


def _exhibits(section: SectionWriter, paths: Path) -> None:
    arrays = np.load(paths / "curves.npz")
    section.figure(
        "latent_space",
        _views(**arrays),
        "The paper's model: training codes of the first repeat, from three sides. Top: "
        "geodesics between random pairs. Bottom: the random group whose linear and Fréchet means "
        "lie farthest apart, with the geodesics from the latter.",
        headline=True,
        source="Paper, Fig. 7; Paper, Fig. 14",
    )


def _strings(section: SectionWriter, traced: Mapping[str, Path]) -> None:
    parts = []
    for model, paths in traced.items():
        strings = {name: x[:SHOWN_PAIRS] for name, x in np.load(paths / "strings.npz").items()}
        pair, frame = np.indices(strings["straight"].shape).reshape(2, -1)
        columns = {name: frames.ravel() for name, frames in strings.items()}
        parts.append(
            pd.DataFrame({"model": model, "pair": pair + 1, "t": frame / frame.max()} | columns)
        )
    section.table(
        "strings",
        pd.concat(parts),
        "The likeliest string at equal Euclidean steps along the first random pairs' paths.",
    )


def _measures(section: SectionWriter, rows: pd.DataFrame) -> None:
    wanted = [RIGHT, DISTANCE, DIFFERING, "valid", "valid start", "converged"]
    names = [name for name in wanted if name in set(rows["measure"])]
    table = over_repeats(rows, ["model", "points", "method"], names)
    section.table(
        "quality",
        in_percent(table, [name for name in names if name in (RIGHT, "valid", "converged")]),
        "Inner points of paths, means of groups, and real molecules, averaged over repeats. "
        "Distance is to the fifth nearest held-out code, at a path's worst point. Characters differ "
        "from the nearest held-out molecule. With RDKit, valid is the per cent of strings that are "
        "molecules, and valid start the length of the longest leading part that is one; most real "
        "strings are invalid once cut short. Converged is per cent of the paths or means.",
    )
    values = (
        rows.groupby(["model", "points", "method", "measure"], sort=False)["value"].mean().to_dict()
    )
    right = [
        f"{values[model, 'training', 'decoded', RIGHT]:.0%} ({model}; held out, "
        f"{values[model, 'held-out', 'decoded', RIGHT]:.0%})"
        for model in rows["model"].unique()
    ]
    section.finding(
        f"From its own code, a training string gets this share of its characters right: {', '.join(right)}."
    )
    if (WHOLE, "path", "geodesic", "valid") in values:
        section.finding(
            f"Of whole molecules, {values[WHOLE, 'training', 'decoded', 'valid']:.0%} of those "
            f"trained on decode to a valid one, and {values[WHOLE, 'held-out', 'decoded', 'valid']:.0%} "
            "of the held-out ones. Between two training molecules, "
            f"{values[WHOLE, 'path', 'geodesic', 'valid']:.0%} of "
            f"the strings are valid along a geodesic, and "
            f"{values[WHOLE, 'path', 'straight', 'valid']:.0%} along a straight line."
        )


def _claims(section: SectionWriter, rows: pd.DataFrame) -> None:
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
        f"With the paper's model, geodesics between molecules stray {path.mean():.0%} as far from "
        f"the held-out codes as straight lines, and Fréchet means {mean.mean():.0%} as far as "
        "linear means."
    )
    section.finding(
        "Its strings along geodesics differ from the nearest held-out molecule in "
        f"{number(differing['geodesic'].mean())} characters, and along straight lines in "
        f"{number(differing['straight'].mean())}."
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

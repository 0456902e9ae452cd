"""The surfaces study's figures. They show the first repeat."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from workflow_lib.data.splits import Splits
from workflow_lib.evaluation.settings import METRICS
from workflow_lib.evaluation.shapes import curve_distances
from workflow_lib.report.figures import COLOURS, LOG_MAGNIFICATION, draw_codes, draw_field, panels
from workflow_lib.settings import Settings
from workflow_lib.studies.surfaces.settings import NARROW, REGULARISED, UNREGULARISED, WIDE

SHOWN_CURVES = 10
PATH_COLOURS = ("blue", "orangered")  # of METRICS


class SurfaceRun(Settings):
    """The folders of one surface's results."""

    data: Path
    models: Path
    comparison: Path

    def file(self, kind: str = UNREGULARISED, region: str = "whole", kernels: str = NARROW) -> Path:
        return self.comparison / f"{kind}-{region}-{kernels}.npz"


def data(runs: Mapping[str, SurfaceRun]) -> Figure:
    figure = Figure((3.8 * len(runs), 6.4), layout="constrained")
    for column, (surface, run) in enumerate(runs.items(), 1):
        samples = Splits.load(run.data).train
        style: Any = {"s": 3, "c": [COLOURS[label] for label in samples.y], "rasterized": True}
        space: Any = figure.add_subplot(2, len(runs), column, projection="3d", title=surface)
        space.scatter(*samples.x.T, linewidths=0, **style)
        space.set(zlim=(-1, 1), zticks=[-1, 0, 1])
        space.set_box_aspect((1, 1, 0.35))
        plane = figure.add_subplot(2, len(runs), len(runs) + column, aspect=1)
        plane.scatter(*samples.x[:, :2].T, linewidths=0, **style)
        plane.set(xlabel="x₁", ylabel="x₂")
    return figure


def _paths(panel: Axes, file: Path, background: int) -> None:
    """Both metrics' paths, over the magnification factor of one."""
    arrays = np.load(file)
    field = draw_field(panel, arrays["grid"], arrays["fields"][background])
    draw_codes(panel, arrays["codes"], arrays["labels"], 2)
    for name, curves, colour in zip(METRICS, arrays["curves"], PATH_COLOURS, strict=True):
        lines = panel.plot(*curves[:SHOWN_CURVES].T, color=colour, linewidth=1.3)
        lines[0].set_label(name)
    ends = curves[:SHOWN_CURVES, [0, -1]]
    panel.scatter(ends[..., 0], ends[..., 1], 9, "black", zorder=3)
    panel.figure.colorbar(field, label=LOG_MAGNIFICATION, ax=panel)
    left, right, bottom, top = field.get_extent()
    panel.set(xlim=(left, right), ylim=(bottom, top))


def _legend(figure: Figure, panel: Axes) -> None:
    lines = [line for line in panel.lines if line.get_label() in METRICS]
    figure.legend(handles=lines, loc="outside upper center", ncols=2)


def paths(runs: Mapping[str, SurfaceRun], kind: str) -> Figure:
    figure, axes = panels(2, len(runs), 4.6, 3.5)
    for column, (surface, run) in zip(axes.T, runs.items(), strict=True):
        for row, panel in enumerate(column):
            _paths(panel, run.file(kind), row)
            panel.set_title(f"{surface}, over the {METRICS[row]} metric")
    _legend(figure, axes[0, 0])
    return figure


def distances(runs: Mapping[str, SurfaceRun]) -> Figure:
    figure, (axes,) = panels(1, len(runs), 3.8, 2.6, sharex=True, sharey=True)
    for panel, (surface, run) in zip(axes, runs.items(), strict=True):
        for kind in (UNREGULARISED, REGULARISED):
            if run.file(kind).exists():
                values = curve_distances(*np.load(run.file(kind))["curves"]).clip(1e-6, 10)
                panel.hist(values, np.logspace(-6, 1, 22).tolist(), alpha=0.6, label=kind)
        panel.set(title=surface, xscale="log", xlabel="∫ ‖c₁ − c₂‖² dt")
    axes[0].set_ylabel("Pairs")
    axes[0].legend()
    return figure


def lengths(run: SurfaceRun) -> Figure:
    figure, axes = panels(2, 2, 4.6, 3.5)
    for (top, bottom), kernels in zip(axes.T, (WIDE, NARROW), strict=True):
        file = run.file(region="middle", kernels=kernels)
        _paths(top, file, 1)
        top.set_title(f"{kernels} kernels")
        values = np.load(file)["lengths"]
        for row, colour in zip(values[:, values[0].argsort()], PATH_COLOURS, strict=True):
            bottom.plot(row, ".-", color=colour, linewidth=0.5)
        bottom.set(xlabel="Pair, by conformal length", ylabel="Length", ylim=0)
    _legend(figure, axes[0, 0])
    return figure

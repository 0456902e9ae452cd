"""Figures of mixtures on a two-dimensional latent space."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from workflow_lib.report.figures import SHOWN_CODES, literal, panels

DECADES = 3  # of density that a figure shows
COLUMNS, MOST_SHOWN = 3, 10  # panels in a row; components in a figure
CURVE_COLOURS = ("#d55e00", "#0072b2")  # the baseline's, and the rival's


class Plane:
    """What one model's `fit_mixtures` jobs saved for figures. `names` are the classes', by label."""

    def __init__(self, folders: Sequence[Path], names: Sequence[str] | None = None) -> None:
        saved = np.load(folders[0] / "plane.npz")
        self.grid, self.regions = saved["grid"], saved["regions"]
        shown = np.random.default_rng(0).permutation(len(saved["codes"]))[:SHOWN_CODES]
        self.codes, self.labels = saved["codes"][shown], saved["labels"][shown]
        self.classes = {c: str(names[c] if names else c) for c in np.unique(saved["labels"])}
        paths = [path for folder in folders for path in sorted(folder.glob("[0-9].npz"))]
        self.fits = {str(fit["name"]): dict(fit) for fit in map(np.load, paths)}

    def frame(self, axes: Axes, title: str) -> None:
        (left, bottom), (right, top) = self.grid[0, 0], self.grid[-1, -1]
        axes.set(xlim=(left, right), ylim=(bottom, top), title=title, xlabel="z₁", ylabel="z₂")
        axes.label_outer()

    def shade(self, axes: Axes, grid: np.ndarray, log_density: np.ndarray) -> ScalarMappable:
        """Filled contours of a density, down to a thousandth of its peak."""
        values = ((log_density - log_density.max()) / np.log(10)).clip(-2 * DECADES, 0)
        levels = np.linspace(-DECADES, 0, 4 * DECADES + 1)
        field = axes.contourf(*np.moveaxis(grid, 2, 0), values, levels, cmap="Blues")
        x, y = self.codes.T
        axes.scatter(x, y, s=1, c="black", linewidths=0, alpha=0.45, rasterized=True)
        return field


def _mark(axes: Axes, means: np.ndarray, colour: str = "darkorange") -> None:
    x, y = means.T
    axes.scatter(x, y, s=30, c=colour, edgecolors="white", linewidths=0.8, zorder=4)


def densities(plane: Plane) -> Figure:
    """Every fit's density: against the Riemannian volume if that is its own, else against dz."""
    totals = {name: np.logaddexp.reduce(fit["joint"]) for name, fit in plane.fits.items()}
    columns = min(COLUMNS, len(totals))
    figure, axes = panels(-(-len(totals) // columns), columns, 3.9, 3.6, sharex=True, sharey=True)
    for panel, (name, total) in zip(axes.flat, totals.items(), strict=False):
        field = plane.shade(panel, plane.fits[name]["grid"], total)
        _mark(panel, plane.fits[name]["means"])
        volume = "the Riemannian volume" if plane.fits[name]["riemannian"] else "dz"
        plane.frame(panel, f"{literal(name)}\nagainst {volume}")
    for panel in axes.flat[len(totals) :]:
        panel.remove()
    bar = figure.colorbar(
        field, ax=figure.axes, label="Density, as a share of its peak", shrink=0.7
    )
    bar.set_ticks(range(-DECADES, 1), labels=[f"{10.0**power:g}" for power in range(-DECADES, 1)])
    return figure


def components(plane: Plane, names: Sequence[str]) -> Figure:
    """A row for each named fit, with a panel for each of the first components."""
    count = min(MOST_SHOWN, len(plane.fits[names[0]]["means"]))
    figure, axes = panels(len(names), count, 2.1, 2.3, sharex=True, sharey=True)
    for row, name in zip(axes, names, strict=True):
        fit = plane.fits[name]
        for k, panel in enumerate(row):
            plane.shade(panel, fit["grid"], fit["joint"][k])
            _mark(panel, fit["means"][k : k + 1])
            plane.frame(panel, f"π = {fit['weights'][k]:.2f}")
        row[0].set_ylabel(name.replace(", ", "\n"))
    return figure


def principal_curves(plane: Plane, baseline: str, rival: str) -> Figure:
    """The classes' regions, if there are classes, beside two fits' principal curves."""
    labelled = len(plane.classes) > 1
    figure, (axes,) = panels(1, 1 + labelled, 5.2, 4.6, sharex=True, sharey=True)
    colours = sns.color_palette(
        "colorblind" if len(plane.classes) <= 10 else "husl", len(plane.classes)
    )
    if labelled:
        axes[0].pcolormesh(
            *np.moveaxis(plane.grid, 2, 0),
            np.searchsorted(list(plane.classes), plane.regions),
            cmap=ListedColormap(colours),
            vmin=-0.5,
            vmax=len(colours) - 0.5,
            alpha=0.2,
            rasterized=True,
        )
        dots = [
            axes[0].scatter(*plane.codes[plane.labels == c].T, 5, color=colour, linewidths=0)
            for c, colour in zip(plane.classes, colours, strict=True)
        ]
        names = list(map(literal, plane.classes.values()))
        figure.legend(dots, names, title="Class", loc="outside left upper", markerscale=3)
        plane.frame(axes[0], "Known classes")
    axes[-1].scatter(*plane.codes.T, 3, "silver", linewidths=0, rasterized=True)
    for name, colour in zip((baseline, rival), CURVE_COLOURS, strict=True):
        for curves in plane.fits[name]["curves"]:
            for curve, width in zip(curves, (1.8, 0.8), strict=True):
                axes[-1].plot(*curve.T, color=colour, linewidth=width)
        _mark(axes[-1], plane.fits[name]["means"], colour)
    axes[-1].legend([Line2D([], [], color=colour) for colour in CURVE_COLOURS], [baseline, rival])
    plane.frame(axes[-1], "Principal axes and geodesics")
    return figure

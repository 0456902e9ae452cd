"""Figures of the geometry of a user's own data."""

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from scipy.optimize import linear_sum_assignment

from workflow_lib.data.own.data import Data
from workflow_lib.report.figures import Arrays, draw_field, panels
from workflow_lib.studies.own.exhibits import draw_classes


def latent_space(codes: np.ndarray, data: Data, found: Arrays) -> Figure:
    figure, ((axes,),) = panels(1, 1, 7.2, 4.8)
    if "grid" in found:
        field = draw_field(axes, found["grid"], found["field"])
        figure.colorbar(field, label="log₁₀ √det M")
    draw_classes(axes, codes, data.y, data.classes, legend=data.label)
    styles = ["solid" if sound else "dotted" for sound in found["converged"]]
    curves = LineCollection(list(found["curves"][..., :2]), color="crimson", linestyles=styles)
    curves.set_linewidth(1)
    axes.add_collection(curves, autolim=False)
    medoids = codes[found["medoids"]]
    axes.scatter(
        medoids[:, 0], medoids[:, 1], 150, "crimson", marker="*", edgecolors="white", zorder=3
    )
    axes.set(xlabel="z₁", ylabel="z₂")
    return figure


def clusters(codes: np.ndarray, found: Arrays) -> Figure:
    """A cluster takes the colour of the first method's cluster that it overlaps most."""
    figure, (axes,) = panels(1, len(found), 2.4, 2.6, sharex=True, sharey=True)
    first, count = next(iter(found.values())), 1 + max(map(np.max, found.values()))
    for panel, (method, labels) in zip(axes, found.items(), strict=True):
        overlaps = np.bincount(labels * count + first, minlength=count**2).reshape(count, count)
        colours = linear_sum_assignment(overlaps, maximize=True)[1]
        draw_classes(panel, codes, colours[labels], [""] * count)
        panel.set(title=method, xlabel="z₁")
    axes[0].set_ylabel("z₂")
    return figure

"""Figures of the geometry of a user's own data."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from scipy.optimize import linear_sum_assignment

from workflow_lib.analysis.drawing import draw_map, name_places
from workflow_lib.report.figures import LOG_MAGNIFICATION, Arrays, draw_field, literal, panels


def _coloured_like(labels: np.ndarray, others: np.ndarray) -> pd.Categorical:
    """`labels`, each renumbered as the one of the `others` that it overlaps most."""
    count = 1 + max(labels.max(), others.max())
    overlaps = np.bincount(labels * count + others, minlength=count**2).reshape(count, count)
    return pd.Categorical(linear_sum_assignment(overlaps, maximize=True)[1][labels], range(count))


def latent_space(
    places: np.ndarray, clusters: np.ndarray, classes: pd.Series | None, found: Arrays
) -> Figure:
    """The map by cluster, with the geodesics in `found`, and beside it by class."""
    figure, (axes,) = panels(1, 1 + (classes is not None), 5.6, 4.4)
    if "grid" in found:
        figure.colorbar(draw_field(axes[0], found["grid"], found["field"]), label=LOG_MAGNIFICATION)
    colours = clusters if classes is None else classes.cat.codes.to_numpy(int)
    draw_map(axes[0], places, _coloured_like(clusters, colours), key=False)
    styles = ["solid" if sound else "dotted" for sound in found["converged"]]
    curves = LineCollection(list(found["curves"]), color="#D55E00", linestyles=styles, linewidths=1)
    axes[0].add_collection(curves, autolim=False)
    if clusters.any():
        name_places(axes[0], places, clusters)
    axes[0].set_title("Clusters, and geodesics" if clusters.any() else "All rows, and geodesics")
    if classes is not None:
        draw_map(axes[1], places, classes, str(classes.name))
        axes[1].set_title("Classes")
    return figure


def clusters(places: np.ndarray, found: pd.DataFrame) -> Figure:
    """A cluster takes the colour of the first method's cluster that it overlaps most."""
    figure, (axes,) = panels(1, found.shape[1], 2.4, 2.6)
    for panel, (method, labels) in zip(axes, found.items(), strict=True):
        colours = _coloured_like(labels.to_numpy(), found.iloc[:, 0].to_numpy())
        draw_map(panel, places, colours, key=False, size=0.3)
        panel.set_title(
            f"{literal(method)}\n{labels.nunique()} clusters".removesuffix("s" * (not labels.any()))
        )
    return figure


def panel_scores(scores: Mapping[str, pd.DataFrame]) -> Figure:
    """For each title, the ARI in a tidy table by `dataset` and `method`."""
    height = 1 + 0.33 * next(iter(scores.values()))["dataset"].nunique()
    figure, (axes,) = panels(1, len(scores), 5, height, sharex=True, sharey=True)
    for panel, (title, table) in zip(axes, scores.items(), strict=True):
        means = table.groupby(["dataset", "method"], sort=False, as_index=False)["value"].mean()
        marks = {"hue": "method", "style": "method", "s": 50, "legend": panel is axes[-1]}
        sns.scatterplot(means, x="value", y="dataset", ax=panel, **marks)
        panel.set(title=title, xlabel="Adjusted Rand index with the classes", ylabel="")
        panel.grid(axis="y", linewidth=0.4)
    sns.move_legend(axes[-1], "upper left", bbox_to_anchor=(1, 1), title=None)
    return figure

"""The family study's figures."""

import math

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from workflow_lib.report.figures import COLOURS, draw_strips, literal, panels
from workflow_lib.studies.family.settings import NO_SAMPLER, REAL
from workflow_lib.studies.family.strips import Strips

FRECHET = "Fréchet distance"
AXES = {
    FRECHET: f"{FRECHET} (lower is better)",
    "precision": "precision (%)",
    "recall": "recall (%)",
}
MARKERS = "osD^vP"
CELL = 0.27  # inches an image


def quality(rows: pd.DataFrame, real: pd.Series) -> Figure:
    """A line for each model, with a dot for each sampler."""
    models, samplers = list(rows["model"].unique()), list(rows["sampler"].unique())
    figure, (axes,) = panels(1, len(AXES), 3.3, 1.2 + 0.27 * len(models), sharey=True)
    for panel, (measure, label) in zip(axes, AXES.items(), strict=True):
        for place in range(0, len(models), 2):
            panel.axhspan(place - 0.5, place + 0.5, color="0.95", linewidth=0)
        panel.axvline(real[measure], color="0.3", linestyle="--", linewidth=0.8)
        for index, sampler in enumerate(samplers):
            chosen = rows[(rows["measure"] == measure) & (rows["sampler"] == sampler)]
            values = chosen.groupby("model")["value"].agg(["mean", "min", "max"]).reindex(models)
            places = np.arange(len(models)) + 0.7 * ((index + 0.5) / len(samplers) - 0.5)
            style = {"color": COLOURS[index % len(COLOURS)]}
            panel.hlines(places, values["min"], values["max"], linewidth=1, **style)
            marker = MARKERS[index % len(MARKERS)]
            panel.plot(values["mean"], places, marker, markersize=4, label=sampler, **style)
        panel.set_xlabel(label)
    axes[0].set(xscale="log", ylim=(len(models) - 0.5, -0.5))
    axes[0].xaxis.set(
        major_locator=LogLocator(subs=(1, 3)),
        major_formatter=StrMethodFormatter("{x:g}"),
        minor_formatter=NullFormatter(),
    )
    axes[0].set_yticks(range(len(models)), list(map(literal, models)))
    handles = axes[0].get_lines()[1:]
    figure.legend(
        handles, list(map(literal, samplers)), loc="outside upper center", ncols=len(samplers)
    )
    return figure


def samples(strips: Strips) -> Figure:
    """A panel for each sampler, with a strip for each model; blank where it failed."""
    drawn = {key: images for key, images in strips.items() if key[1] != NO_SAMPLER}
    models, samplers = (list(dict.fromkeys(names)) for names in zip(*drawn, strict=True))
    blank = np.zeros_like(next(iter(drawn.values())))
    figure, (axes,) = panels(1, len(samplers), 0.5 + CELL * len(blank), 0.4 + CELL * len(models))
    for panel, sampler in zip(axes, samplers, strict=True):
        draw_strips(panel, {model: drawn.get((model, sampler), blank) / 255 for model in models})
        panel.set_title(literal(sampler))
        panel.tick_params(labelleft=panel is axes[0])
    return figure


def reconstructions(strips: Strips) -> Figure:
    """Up to three panels, each with the originals on top."""
    copies = {model: x / 255 for (model, sampler), x in strips.items() if sampler == NO_SAMPLER}
    originals, names = copies.pop(REAL), list(copies)
    count = max(1, math.ceil(len(names) / 3))
    parts = [names[first : first + count] for first in range(0, max(1, len(names)), count)]
    figure, (axes,) = panels(1, len(parts), 1.5 + CELL * len(originals), 0.2 + CELL * (count + 1))
    for panel, part in zip(axes, parts, strict=True):
        draw_strips(panel, {"test images": originals} | {name: copies[name] for name in part})
        panel.set_anchor("N")
    return figure

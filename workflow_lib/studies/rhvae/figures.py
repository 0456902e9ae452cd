"""The rhvae study's figures. Each has a row for each data set."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from workflow_lib.report.figures import (
    Arrays,
    draw_codes,
    draw_field,
    draw_images,
    draw_strips,
    panels,
)
from workflow_lib.studies.rhvae.small_sets import title

SHOWN_LATENTS = 150
STYLES = {"straight": "--", "geodesic": "-"}


def _names(shown: Mapping[str, Arrays], kind: str) -> list[str]:
    """What follows "`kind`/" in the keys, which all data sets share."""
    keys = next(iter(shown.values()))
    return [key.removeprefix(f"{kind}/") for key in keys if key.startswith(f"{kind}/")]


def _draw_space(panel: Axes, arrays: Arrays, model: str) -> None:
    if f"grid/{model}" in arrays:
        draw_field(panel, arrays[f"grid/{model}"], arrays[f"field/{model}"]).set_alpha(0.55)
        panel.autoscale(False)
    draw_codes(panel, arrays[f"codes/{model}"], arrays["labels"], 14)


def samples(shown: Mapping[str, Arrays]) -> Figure:
    columns = {"training images": "training"} | {
        name.replace("/", "\n"): f"images/{name}" for name in _names(shown, "images")
    }
    figure, axes = panels(len(shown), len(columns), 1.7, 1.8)
    for row, (dataset, arrays) in zip(axes, shown.items(), strict=True):
        row[0].set_ylabel(title(dataset))
        for panel, key in zip(row, columns.values(), strict=True):
            draw_images(panel, np.stack(np.split(arrays[key], 4)))
    for panel, label in zip(axes[0], columns, strict=True):
        panel.set_title(label)
    return figure


def latent_spaces(shown: Mapping[str, Arrays]) -> Figure:
    models = _names(shown, "codes")
    figure, axes = panels(len(shown), len(models), 2.7, 2.5)
    for row, (dataset, arrays) in zip(axes, shown.items(), strict=True):
        row[0].set_ylabel(title(dataset))
        for panel, model in zip(row, models, strict=True):
            _draw_space(panel, arrays, model)
            latents = arrays.get(f"latents/{model}/metric", arrays[f"latents/{model}/prior"])
            panel.scatter(*latents[:SHOWN_LATENTS].T, 3, "black", linewidths=0)
    for panel, model in zip(axes[0], models, strict=True):
        panel.set_title(model)
    return figure


def interpolations(shown: Mapping[str, Arrays]) -> Figure:
    models = _names(shown, "grid")
    figure, axes = panels(len(shown), 2 * len(models), 3.6, 2.4)
    for row, (dataset, arrays) in zip(axes, shown.items(), strict=True):
        row[0].set_ylabel(title(dataset))
        for (space, images), model in zip(row.reshape(-1, 2), models, strict=True):
            _draw_space(space, arrays, model)
            space.set_title(model)
            strips = {}
            for pair, colour in enumerate(("crimson", "navy", "black")):
                for way, style in STYLES.items():
                    path = arrays[f"paths/{model}/{way}"][pair]
                    space.plot(*path.T, style, color=colour, linewidth=1)
                    strips[f"{way} {pair + 1}"] = arrays[f"frames/{model}/{way}"][pair]
                space.annotate(str(pair + 1), path[0], color=colour)
            draw_strips(images, strips)
    return figure

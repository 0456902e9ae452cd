"""The map of a latent space. It changes none of matplotlib's settings."""

import re
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke

SHOWN = 20_000  # points, at most
LEGEND_ENTRIES = 24
# Paul Tol's muted scheme and a grey, which are safe for colour-blind readers; then shapes differ.
COLOURS = "#332288 #CC6677 #117733 #DDCC77 #88CCEE #882255 #44AA99 #999933 #AA4499 #777777".split()  # noqa: SIM905
SHAPES = "o^sDvP"


def _literal(text: object) -> str:
    return re.sub("^_", " _", str(text)[:40].replace("$", r"\$"))


def draw_map(
    axes: Axes, points: np.ndarray, colour: Any, title: str = "", key: bool = True, size: float = 1
) -> None:
    """`points` (n, 2), coloured by numbers or by categories (n,); `key` adds a legend or a bar."""
    values = pd.Series(colour).reset_index(drop=True)
    if len(values) != len(points):
        raise ValueError(f"there are {len(values):,} colours for {len(points):,} rows")
    shown = np.random.default_rng(0).permutation(len(points))[:SHOWN]
    style: dict[str, Any] = {
        "s": size * np.clip(15_000 / len(shown), 2, 24),
        "linewidths": 0,
        "rasterized": True,
    }
    x, y = points[shown].T
    axes.set(xticks=[], yticks=[])
    if pd.api.types.is_float_dtype(values) or (
        pd.api.types.is_integer_dtype(values) and values.nunique() > LEGEND_ENTRIES
    ):
        dots = axes.scatter(x, y, c=values.to_numpy(float)[shown], **style)
        if key:
            axes.figure.colorbar(dots, ax=axes, label=_literal(title))
        return
    levels = pd.Categorical(values)
    codes = levels.codes[shown].astype(int)
    colours = np.where(codes < 0, "#DDDDDD", np.array(COLOURS)[codes % len(COLOURS)])
    shapes = codes.clip(0) // len(COLOURS) % len(SHAPES)
    for shape in np.unique(shapes):
        rows = shapes == shape
        axes.scatter(x[rows], y[rows], c=colours[rows], marker=SHAPES[shape], **style)
    if key and len(names := levels.categories) <= LEGEND_ENTRIES:
        marks = [
            Line2D([], [], color=COLOURS[k % 10], marker=SHAPES[k // 10], linestyle="")
            for k in range(len(names))
        ]
        place: dict[str, Any] = {
            "loc": "upper left",
            "bbox_to_anchor": (1, 1),
            "ncols": 1 + (len(names) > 14),
        }
        axes.legend(
            marks, list(map(_literal, names)), title=_literal(title), frameon=False, **place
        )


def name_places(axes: Axes, points: np.ndarray, names: np.ndarray) -> None:
    """Write each of the `names` (n,) once, amid its points."""
    for name, x, y in pd.DataFrame(points).groupby(names).median().itertuples():
        edge = [withStroke(linewidth=2.5, foreground="white")]
        axes.text(x, y, _literal(name), ha="center", va="center", weight="bold", path_effects=edge)

"""The look of every figure, and the drawings that several studies share."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import matplotlib
import numpy as np
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

Arrays = Mapping[str, np.ndarray]  # what a job saved for a figure

COLOURS = sns.color_palette("colorblind")
SHOWN_CODES = 1500
LOG_MAGNIFICATION = "log₁₀ √det M"

sns.set_theme("paper", "ticks", "colorblind", font_scale=1.1)
matplotlib.rcParams.update(
    {
        "axes.spines.top": False,
        "axes.spines.right": False,
        "legend.frameon": False,
        "pdf.fonttype": 42,
    }
)


def panels(
    rows: int, columns: int, width: float = 4.0, height: float = 3.2, **shared: bool | str
) -> tuple[Figure, np.ndarray]:
    """A figure and its axes (rows, columns), each about `width` × `height` inches."""
    figure = Figure((width * columns, height * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **shared)  # type: ignore[call-overload]


def literal(text: object) -> str:
    """A user's text for a figure: `$` starts no formula, and `_` does not hide a legend's entry."""
    return re.sub("^_", " _", str(text).replace("$", r"\$"))


def save_figure(figure: Figure, folder: Path, name: str) -> None:
    figure.savefig(folder / f"{name}.png", dpi=130, bbox_inches="tight")
    figure.savefig(folder / f"{name}.pdf", metadata={"CreationDate": None}, bbox_inches="tight")


def draw_field(
    axes: Axes, grid: np.ndarray, values: np.ndarray, colours: str = "Greys"
) -> AxesImage:
    """A background of `values` (rows, columns) on a regular `grid` (rows, columns, 2)."""
    (left, bottom), (right, top) = grid[0, 0], grid[-1, -1]
    low, high = np.nanpercentile(values, [1, 99])
    return axes.imshow(
        values,
        colours,
        origin="lower",
        extent=(left, right, bottom, top),
        vmin=low,
        vmax=high,
        aspect="auto",
    )


def draw_codes(axes: Axes, codes: np.ndarray, labels: np.ndarray, size: float = 4) -> None:
    """Two-dimensional codes coloured by label; at most SHOWN_CODES of them."""
    shown = np.random.default_rng(0).permutation(len(codes))[:SHOWN_CODES]
    for label in np.unique(labels):
        points = codes[shown[labels[shown] == label]]
        axes.scatter(
            points[:, 0],
            points[:, 1],
            size,
            label=literal(label),
            linewidths=0,
            alpha=0.7,
            rasterized=True,
        )


def _draw_mosaic(axes: Axes, images: np.ndarray, colours: str, lowest: float) -> None:
    axes.imshow(np.block([list(row) for row in images]), colours, vmin=lowest, vmax=1)
    axes.set(xticks=[], yticks=[])
    axes.tick_params(length=0)
    sns.despine(ax=axes, left=True, bottom=True)


def draw_images(axes: Axes, images: np.ndarray) -> None:
    """A mosaic of grey images (rows, columns, height, width) with values in [0, 1]."""
    _draw_mosaic(axes, images, "gray_r", 0)


def draw_vectors(axes: Axes, images: np.ndarray) -> None:
    """A mosaic of signed images (rows, columns, height, width), each on its own colour scale."""
    scaled = images / np.abs(images).max((2, 3), keepdims=True).clip(np.finfo(float).tiny)
    framed = np.pad(scaled, [(0, 0), (0, 0), (1, 1), (1, 1)], constant_values=np.nan)
    _draw_mosaic(axes, framed, "RdBu_r", -1)


def name_rows(axes: Axes, names: Sequence[str]) -> None:
    """Label the rows of a mosaic."""
    height = (max(axes.get_ylim()) + 0.5) / len(names)
    axes.set_yticks((np.arange(len(names)) + 0.5) * height - 0.5, list(map(literal, names)))


def draw_strips(axes: Axes, strips: Arrays) -> None:
    """One named row of images (frames, height, width) for each entry."""
    draw_images(axes, np.stack(list(strips.values())))
    name_rows(axes, list(strips))

"""Drawing decomposition vectors, whose sign and length are arbitrary."""

import numpy as np
import seaborn as sns
from matplotlib.axes import Axes


def draw_vectors(axes: Axes, images: np.ndarray) -> None:
    """A mosaic of signed images (rows, columns, height, width), each on its own colour scale."""
    scaled = images / np.abs(images).max((2, 3), keepdims=True).clip(np.finfo(float).tiny)
    framed = np.pad(scaled, [(0, 0), (0, 0), (1, 1), (1, 1)], constant_values=np.nan)
    axes.imshow(np.block([list(row) for row in framed]), "RdBu_r", vmin=-1, vmax=1)
    axes.set(xticks=[], yticks=[])
    axes.tick_params(length=0)
    sns.despine(ax=axes, left=True, bottom=True)


def name_rows(axes: Axes, names: list[str]) -> None:
    """Label the rows of a mosaic."""
    height = max(axes.get_ylim()) + 0.5
    axes.set_yticks((np.arange(len(names)) + 0.5) * height / len(names) - 0.5, names)

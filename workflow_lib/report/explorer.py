"""The data of the page's interactive view of a two-dimensional latent space."""

import base64
import io
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.colors import to_hex
from PIL import Image

from workflow_lib.report.figures import COLOURS

ACROSS = 40  # tiles in a row of the one picture that holds all decoded samples
LINES = ("#000000", "#b2182b", "#5e3c99")  # the first is dashed


def _picture(darkness: np.ndarray) -> str:
    Image.fromarray((255 - 255 * darkness.clip(0, 1)).astype(np.uint8)).save(
        file := io.BytesIO(), "PNG"
    )
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"


def explorer(
    codes: np.ndarray,
    labels: np.ndarray,
    decoded: np.ndarray,
    curves: Mapping[str, tuple[np.ndarray, np.ndarray]],
    grid: np.ndarray,
    field: np.ndarray,
    caption: str,
) -> dict[str, Any]:
    """`codes` (n, 2) have their images `decoded` (n, height, width), in [0, 1].

    `curves` has, by name, points (paths, nodes, 2) and images (paths, frames, height, width); the
    first are the straight lines. `field` (rows, columns) shades the `grid` (rows, columns, 2).
    """
    classes, labels = np.unique(labels, return_inverse=True)
    tiles, paths = list(decoded), []
    for index in range(len(next(iter(curves.values()))[0])):
        drawn = []
        for (name, (points, frames)), colour in zip(curves.items(), LINES, strict=False):
            numbers = list(range(len(tiles), len(tiles) + frames.shape[1]))
            tiles.extend(frames[index])
            line = {"name": name, "colour": colour, "dashed": colour == LINES[0]}
            drawn.append(line | {"points": _rounded(points[index]), "frames": numbers})
        ends = labels[np.linalg.norm(points[index, [0, -1], None] - codes, axis=2).argmin(1)]
        name = "{}: from class {} to class {}".format(index + 1, *classes[ends])
        paths.append({"name": name, "curves": drawn})
    tiles += [np.zeros_like(tiles[0])] * (-len(tiles) % ACROSS)
    low, high = np.nanpercentile(field, [1, 99])
    (left, bottom), (right, top) = grid[0, 0].tolist(), grid[-1, -1].tolist()
    return {
        "caption": caption,
        "codes": _rounded(codes),
        "labels": labels.tolist(),
        "classes": list(map(str, classes)),
        "colours": [to_hex(COLOURS[index % len(COLOURS)]) for index in range(len(classes))],
        "extent": [left, right, bottom, top],
        "field": _picture(0.35 * np.nan_to_num((field[::-1] - low) / (high - low)).clip(0, 1)),
        "tile": list(decoded.shape[1:]),
        "tiles": _picture(np.block([tiles[i : i + ACROSS] for i in range(0, len(tiles), ACROSS)])),
        "paths": paths,
    }


def _rounded(points: np.ndarray) -> list[list[float]]:
    return points.astype(float).round(3).tolist()

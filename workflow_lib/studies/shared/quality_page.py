"""A cohort's local page: every scan, worst first, and the table of those left out.

It shows participants and their identifiers, so it never goes into the shareable report.
"""

from collections.abc import Callable, Sequence
from pathlib import Path

import jinja2
import numpy as np
import pandas as pd
from PIL import Image, ImageDraw, ImageOps

from workflow_lib.report.tables import cells, write_csv

HEIGHT, CAPTION = 132, 18  # pixels
ACROSS, DOWN = 3, 8  # scans of three views on a sheet; slices take a third of the width
COLOURS = {"keep": "white", "review": "gold", "exclude": "tomato"}
PAGE = jinja2.Template(
    """<!doctype html><html lang="en"><meta charset="utf-8"><title>Quality control</title>
<style>body{font-family:sans-serif;margin:2em}td,th{padding:.2em .8em;text-align:left}
img{max-width:100%;display:block}</style>
{% macro show(table) %}<table>{% for row in table %}{% set tag = "th" if loop.first else "td" %}
<tr>{% for cell in row %}<{{ tag }}>{{ cell }}</{{ tag }}>{% endfor %}</tr>{% endfor %}</table>
{% endmacro %}<h1>Quality control: {{ title }}</h1>
<p><b>This page shows participants. Do not share it.</b>
{{ show(counts) }}
<p>Atrophy lowers the score: see that low scores do not remove one class more than the other.
<p>To overrule a decision, copy <a href="exclusions.csv">exclusions.csv</a> out of
the results, change its <code>decision</code> to <code>include</code> or <code>exclude</code>, and
name the copy in the cohort's <code>overrides</code>.
<h2>Scans, worst first</h2>
<p>Volumes: sagittal, coronal and axial views, with the participant's left on the left.
{% for sheet in sheets %}<img src="{{ sheet }}" alt="{{ sheet }}" loading="lazy">{% endfor %}
<h2>Left out, or to review</h2>
{{ show(table) }}
""",
    autoescape=True,
)


def _tile(scan: np.ndarray, caption: str, colour: str) -> Image.Image:
    views = [scan]
    if scan.ndim == 3:  # a little off the midline, and through the hippocampi and ventricles
        i, j, k = (
            int(share * size) for share, size in zip((0.45, 0.48, 0.5), scan.shape, strict=True)
        )
        views = [np.rot90(view) for view in (scan[i], scan[:, j], scan[:, :, k])]
    tile = Image.new("RGB", (HEIGHT * len(views), HEIGHT + CAPTION))
    white = max(np.percentile(view, 99.5) for view in views) or 1
    for place, view in enumerate(views):
        picture = Image.fromarray((255 * np.clip(view / white, 0, 1)).astype(np.uint8))
        tile.paste(ImageOps.pad(picture, (HEIGHT, HEIGHT)), (place * HEIGHT, CAPTION))
    ImageDraw.Draw(tile).text((3, 3), caption, colour)
    return tile


def write_quality_page(
    folder: Path,
    title: str,
    quality: pd.DataFrame,
    shown: Sequence[int],
    scan: Callable[[int], np.ndarray],
) -> None:
    """`shown` are the rows of `quality` that have a picture, and `scan` loads one."""
    folder.mkdir()
    order = quality.loc[shown].sort_values("score", kind="stable")
    sheets: list[str] = []
    across = ACROSS * (3 if scan(shown[0]).ndim == 2 else 1)
    for start in range(0, len(order), across * DOWN):
        rows = order.iloc[start : start + across * DOWN]
        sheet = Image.new(
            "RGB", (3 * ACROSS * HEIGHT, -(-len(rows) // across) * (HEIGHT + CAPTION))
        )
        for place, row in enumerate(rows.itertuples()):
            caption = f"{row.score:.2f} {row.participant}".removeprefix("nan ")
            tile = _tile(scan(row.Index), caption, COLOURS[row.decision])
            sheet.paste(tile, (place % across * tile.width, place // across * tile.height))
        sheets.append(f"montage-{len(sheets) + 1:03d}.png")
        sheet.save(folder / sheets[-1])
    doubtful = quality[quality["decision"] != "keep"].sort_values("score", kind="stable")
    write_csv(doubtful, folder / "exclusions.csv")
    counts = pd.crosstab(quality["label"].replace("", "other"), quality["decision"]).reset_index()
    page = PAGE.render(title=title, counts=cells(counts), sheets=sheets, table=cells(doubtful))
    (folder / "quality.html").write_text(page, encoding="utf-8")

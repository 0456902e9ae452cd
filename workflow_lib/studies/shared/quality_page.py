"""A cohort's local page: every scan, lowest score first, with the line that overrules its fate.

It shows participants and their identifiers, so it never goes into the shareable report.
"""

import base64
import csv
import io
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from PIL import Image, ImageOps

from workflow_lib.mri.grids import Grid
from workflow_lib.report.tables import write_csv

SIDE = 132  # pixels of a view
HEADER = "participant,session,file,decision,reason"
FATES = {"keep": "used", "review": "used, but look at it", "exclude": "left out"}
PAGE = jinja2.Template(
    """<!doctype html><html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Quality control: {{ title }}</title>
<style>
:root{color-scheme:light dark}
body{font:16px/1.45 system-ui,sans-serif;max-width:80rem;margin:auto;padding:1rem;
  overflow-wrap:anywhere}
td,th{padding:.2em .6em .2em 0;text-align:left;overflow-wrap:normal}
ol{display:grid;grid-template-columns:repeat(auto-fill,minmax(min(100%,{{ width }}rem),1fr));
  gap:.8rem;padding:0;list-style:none}
li{border:1px solid #8888;border-radius:.3rem;padding:.5rem;break-inside:avoid}
li p{margin:.25rem 0 0}
.review{border:3px dashed #e69f00}.exclude{border:3px solid #d55e00}
img{width:100%;display:block}
code{font-size:.8rem;background:#8883;user-select:all;-webkit-user-select:all}
@media print{:root{color-scheme:light}body{font-size:9pt}h2{break-after:avoid}
  ol{grid-template-columns:repeat({{ 60 // width }},1fr)}}
</style>
{% macro card(row) %}<li class="{{ row.decision }}">
{%- if row.picture %}<img src="data:image/jpeg;base64,{{ row.picture }}" alt="{{ row.participant }}">
{%- endif %}
<p><b>{{ row.participant }}</b> {{ row.session }} {{ row.label }}
<p>{{ "Score %.2f"|format(row.score) if row.picture else "No score" }}: {{ fates[row.decision] }}
{%- if row.reason %} ({{ row.reason }}){% endif %}
<p>To {{ row.verb }}: <code>{{ row.line }}</code></li>
{% endmacro %}<h1>Quality control: {{ title }}</h1>
{% if not simulated %}<p><b>This page shows participants. Do not share it.</b>{% endif %}
<table><tr><th>Class{% for fate in fates.values() %}<th>{{ fate|capitalize }}{% endfor %}
{% for label, numbers in counts %}<tr><td>{{ label }}{% for n in numbers %}<td>{{ n }}{% endfor %}
{% endfor %}</table>
{% if thresholds %}<p>A score is the scan's correlation with the template inside the brain. Below
{{ thresholds[0] }} a scan is left out, and below {{ thresholds[1] }} it is marked. Atrophy lowers the
score too, so see that low scores do not remove one class more than the other.
{% else %}<p>A score is the scan's correlation with the cohort's mean picture. It shows the unusual
scans first, and leaves none out.{% endif %}
<p>To overrule a decision, copy the scan's line into a CSV file whose first line is
<code>{{ header }}</code>, and name that file in the cohort's <code>overrides</code>.
<a href="exclusions.csv">exclusions.csv</a> lists the scans that are left out or marked.
<h2>Scans, lowest score first ({{ scored|length }})</h2>
{% if volumes %}<p>Sagittal, coronal and axial views, with the participant's left on the left.{% endif %}
<ol>{% for row in scored %}{{ card(row) }}{% endfor %}</ol>
{% if others %}<h2>Left out before scoring ({{ others|length }})</h2>
<p>A line chooses among a participant's scans. It cannot mend a file or supply a label.
<ol>{% for row in others %}{{ card(row) }}{% endfor %}</ol>{% endif %}
""",
    autoescape=True,
)


def _picture(scan: np.ndarray) -> str:
    """A slice, or three views of a volume, as base64 JPEG."""
    views = [scan]
    if scan.ndim == 3:  # a little off the midline, and through the hippocampi and ventricles
        i, j, k = (np.array([0.45, 0.48, 0.5]) * scan.shape).astype(int)
        views = [np.rot90(view) for view in (scan[i], scan[:, j], scan[:, :, k])]
    tile, file = Image.new("L", (SIDE * len(views), SIDE)), io.BytesIO()
    white = max(np.percentile(view, 99.5) for view in views) or 1
    for place, view in enumerate(views):
        picture = Image.fromarray((255 * np.clip(view / white, 0, 1)).astype(np.uint8))
        tile.paste(ImageOps.pad(picture, (SIDE, SIDE)), (place * SIDE, 0))
    tile.save(file, "JPEG", quality=88)
    return base64.b64encode(file.getvalue()).decode()


def _card(row: dict[Any, Any], picture: str = "") -> dict[str, Any]:
    """A row of the quality table, with the line of `overrides` that reverses its decision."""
    verb, line = "include" if row["decision"] == "exclude" else "exclude", io.StringIO()
    names = (row[key] for key in ("participant", "session", "file"))
    texts = ["'" * name.startswith(tuple("=+-@")) + name for name in names]  # never a formula
    csv.writer(line, lineterminator="").writerow([*texts, verb, ""])
    return row | {"picture": picture, "verb": verb, "line": line.getvalue()}


def write_quality_page(
    folder: Path,
    grid: Grid,
    quality: pd.DataFrame,
    scan: Callable[[int], np.ndarray],
    thresholds: Sequence[float] | None = None,
) -> None:
    """`scan` loads a row of `quality` that has a score. Only a template's scores have `thresholds`."""
    folder.mkdir()
    quality = quality.sort_values("score", kind="stable")
    write_csv(quality[quality["decision"] != "keep"], folder / "exclusions.csv")
    scored, others = quality.dropna(subset="score"), quality[quality["score"].isna()]
    counts = pd.crosstab(quality["label"].replace("", "neither"), quality["decision"])
    counts = counts.reindex(columns=list(FATES), fill_value=0)
    page = PAGE.render(
        title=grid.title,
        simulated=grid.simulated,
        volumes=grid.kind != "slices",
        width=12 if grid.kind == "slices" else 20,
        thresholds=thresholds,
        header=HEADER,
        fates=FATES,
        counts=zip(counts.index, counts.to_numpy(), strict=True),
        scored=[_card(row, _picture(scan(i))) for i, row in scored.to_dict("index").items()],
        others=list(map(_card, others.to_dict("records"))),
    )
    (folder / "quality.html").write_text(page, encoding="utf-8")

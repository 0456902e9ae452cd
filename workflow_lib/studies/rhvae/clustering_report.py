"""The clustering study's table, figures and claims."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from workflow_lib.evaluation.claims import StudyRun
from workflow_lib.evaluation.rows import read_rows
from workflow_lib.report.figures import Arrays, draw_codes, panels
from workflow_lib.report.tables import span
from workflow_lib.report.writer import write_section
from workflow_lib.studies.rhvae.small_sets import first_repeat, title

METHODS = ("straight", "geodesic")


def main(
    out: Path,
    study: StudyRun,
    runs: Sequence[Path],
    classes: Mapping[str, Sequence[int]],
    published: Mapping[str, tuple[float, float]],
    families: Mapping[str, Sequence[str]],
) -> None:
    rows, shown = read_rows(runs), first_repeat(runs)
    scores = rows[rows["measure"] == "F1"].pivot_table(
        "value", ["dataset", "method"], "seed", sort=False
    )
    gains = scores.xs("geodesic", level="method") - scores.xs("straight", level="method")
    with write_section(out, study, rows) as section:
        section.table(
            "f1",
            _table(scores, classes, published),
            "F1 in per cent, averaged over classes after the best matching of clusters to classes. "
            "The lecture's rows may use other classes than ours.",
            source='Lecture, "Results - Clustering"',
        )
        section.figure(
            "clusters",
            _clusters(shown),
            "The first subset's codes by class, and as k-medoids clusters them. A cluster has the "
            "colour of the class that it is matched to. Stars are medoids.",
            headline=True,
            source='Lecture, "Clustering"',
        )
        section.figure(
            "distance_maps",
            _distance_maps(shown),
            "Geodesic distance from each medoid (star) of the first subset, over the codes.",
            headline=True,
        )
        for simulated, group in gains.groupby(gains.index == "shapes"):
            values = group.to_numpy()
            counted = (
                f"on average: it rises in {(values > 0).sum()} and falls in {(values < 0).sum()} of "
                f"{values.size} subsets"
                if values.size > 1
                else "in a single subset, which may be luck"
            )
            section.finding(
                f"On {'simulated shapes' if simulated else 'real images'}, geodesic distances change "
                f"F1 by {values.mean():+.1f} points {counted}."
            )
        for name in scores.index.unique("method").difference(METHODS):
            change = scores.xs(name, level="method") - scores.xs("straight", level="method")
            section.finding(
                f"Your metric “{name}” changes F1 by {change.stack().mean():+.1f} points on average, "
                "against straight distances."
            )
        excess = 100 * rows.loc[rows["measure"] == "grid excess", "value"]
        section.finding(
            f"Distances on the grid differ from the geodesic solver's by {span(excess)}% "
            "(each subset's median over random pairs)."
        )
        for family, names in families.items():
            if set(names) <= set(gains.index):
                section.claim(family, gains.loc[list(names)].mean())


def _table(
    scores: pd.DataFrame,
    classes: Mapping[str, Sequence[int]],
    published: Mapping[str, tuple[float, float]],
) -> pd.DataFrame:
    records = [
        {
            "data set": title(name),
            "classes": ", ".join(map(str, classes[name])) or "discs, rings",
            "distance": method,
            **{f"subset {index}": value for index, value in enumerate(values, 1)},
            "mean": values.mean(),
            "published mean": dict(zip(METHODS, published.get(name, ()), strict=False)).get(
                method, np.nan
            ),
        }
        for (name, method), values in scores.iterrows()
    ]
    return pd.DataFrame(records)


def _clusters(shown: Mapping[str, Arrays]) -> Figure:
    figure, axes = panels(3, len(shown), 2.4, 2.3)
    for column, (name, arrays) in zip(axes.T, shown.items(), strict=True):
        codes = arrays["codes"]
        draw_codes(column[0], codes, arrays["labels"], 10)
        column[0].set_title(title(name))
        for panel, method in zip(column[1:], METHODS, strict=True):
            medoids = arrays[f"{method} medoids"]
            draw_codes(panel, codes, arrays[f"{method} clusters"], 10)
            panel.scatter(*codes[medoids].T, 90, "black", "*")
    for panel, label in zip(axes[:, 0], ("classes", *METHODS), strict=True):
        panel.set_ylabel(label)
    return figure


def _distance_maps(shown: Mapping[str, Arrays]) -> Figure:
    figure, axes = panels(max(len(a["maps"]) for a in shown.values()), len(shown), 2.7, 2.2)
    for column, (name, arrays) in zip(axes.T, shown.items(), strict=True):
        codes, maps = arrays["codes"], arrays["maps"]
        column[0].set_title(title(name))
        for panel, values, medoid in zip(column, maps, arrays["geodesic medoids"], strict=False):
            # Far from the codes distances grow so fast that they would take all the colours.
            levels = np.linspace(0, np.quantile(values, 0.6), 15)
            field = panel.contourf(
                *np.moveaxis(arrays["grid"], -1, 0), values, levels, cmap="viridis_r", extend="max"
            )
            figure.colorbar(field, ticks=levels[::7], format="%.2g")
            panel.scatter(*codes.T, 2, "black", linewidths=0)
            panel.scatter(*codes[medoid], 90, "crimson", "*")
        for panel in column[len(maps) :]:
            panel.set_axis_off()
    return figure

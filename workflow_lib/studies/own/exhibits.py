"""What the sections on users' own data share."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from workflow_lib.data.own.cells import numbered
from workflow_lib.data.own.data import Data
from workflow_lib.data.own.example import EXAMPLE
from workflow_lib.data.own.images import sides
from workflow_lib.data.own.notes import Note
from workflow_lib.report import privacy
from workflow_lib.report.figures import SHOWN_CODES, draw_strips, literal, panels
from workflow_lib.report.tables import write_csv
from workflow_lib.report.writer import SectionWriter

LEGEND_ENTRIES = 20  # at most


def file_stems(names: Sequence[str]) -> dict[str, str]:
    """For each data set, a name that is safe for files and stays distinct in any letter case."""
    plain = numbered(
        [re.sub(r"[^a-z0-9]+", "_", name.lower())[:60].strip("_") or "data" for name in names]
    )
    return {
        name: re.sub(r" \((\d+)\)", r"-\1", stem) for name, stem in zip(names, plain, strict=True)
    }


def report_reading(
    section: SectionWriter, datasets: Mapping[str, Data], more: Sequence[tuple[str, str]] = ()
) -> None:
    """How each data set was read: nothing is left out or guessed unnoticed.

    `more` are further notes that may be shared, each after its data set's name.
    """
    lines = [
        {
            "data set": name,
            "samples": len(data),
            "independent groups": len(set(data.groups)),
            "a sample": sides(data.x.shape[1:])
            + {"table": " features", "images": " pixels", "volumes": " voxels"}[data.kind],
            "classes": "none" if data.y is None else _classes(data),
        }
        for name, data in datasets.items()
    ]
    caption = "The data, as they were read."
    if key := [(name, *pair) for name, data in datasets.items() for pair in privacy.renamed(data)]:
        table = pd.DataFrame(key, columns=["data set", "in the report", "in your data"])
        write_csv(table, section.local() / "names.csv")
        caption += (
            " Names of folders, of small classes and of a text column's levels may be people's, so "
            f"they are numbered; the key is results/local/{section.study.about.name}/names.csv."
        )
    section.table("data", pd.DataFrame(lines), caption)
    notes = [{"data set": name, "note": n} for name, data in datasets.items() for n in data.notes]
    notes += [{"data set": name, "note": note} for name, note in more]
    if notes:
        whole, caption = pd.DataFrame(notes), "What was left out, merged, guessed or transformed."
        shared = whole.assign(note=[Note.of(note["note"]).shared for note in notes])
        if (shared["note"] != whole["note"]).any():
            write_csv(whole, section.local() / "notes.csv")
            caption += f" Values and files are named in results/local/{section.study.about.name}/notes.csv."
        section.table("notes", shared, caption)
        section.finding(
            f"Check the {len(notes)} note{'s' * (len(notes) > 1)} on how the data were read, in this "
            "study's second table."
        )
    for name, data in datasets.items():
        for finding in data.findings:
            section.finding(f"{name}: {finding}")
    if EXAMPLE in datasets:
        section.finding("The config has no `datasets`, so this is an example, on a table of wines.")


def _classes(data: Data) -> str:
    assert data.y is not None
    large = privacy.large_enough(data.y, data.groups, len(data.classes))
    sizes = zip(privacy.class_names(data), np.bincount(data.y), large, strict=True)
    return "; ".join(f"{name}: {f'{n:,}' if shown else privacy.HIDDEN}" for name, n, shown in sizes)


def joined(*parts: pd.DataFrame) -> pd.DataFrame:
    """Tables side by side; a column whose name is taken is numbered."""
    table = pd.concat(parts, axis=1)
    return table.set_axis(numbered(list(table.columns)), axis=1)


def draw_classes(
    axes: Axes, points: np.ndarray, y: np.ndarray | None, classes: Sequence[str], legend: str = ""
) -> None:
    """The first two axes of at most SHOWN_CODES points, by class; `legend` is its title, if wanted."""
    shown = np.random.default_rng(0).permutation(len(points))[:SHOWN_CODES]
    palette = np.array(
        sns.color_palette("colorblind" if len(classes) <= 10 else "husl", len(classes) or 1)
    )
    colours = palette[np.zeros(len(shown), int) if y is None else y[shown]]
    size = 14 if len(shown) < 500 else 5
    axes.scatter(
        points[shown, 0], points[shown, 1], size, colours, linewidths=0, alpha=0.8, rasterized=True
    )
    if legend and 0 < len(classes) <= LEGEND_ENTRIES:
        dots = [Line2D([], [], color=colour, marker="o", linestyle="") for colour in palette]
        names = [literal(name[:40]) for name in classes]
        axes.figure.legend(dots, names, title=literal(legend[:40]), loc="outside right upper")


def picture_strips(strips: Mapping[str, np.ndarray], colour: bool = False) -> Figure:
    """Named rows of images, in grey; of volumes, their middle axial slices with the front at the top."""
    shown = np.stack(list(strips.values()))
    if colour:
        shown = shown.mean(-1)
    elif shown.ndim == 5:
        shown = np.rot90(shown[..., shown.shape[-1] // 2], axes=(2, 3))
    low, high = np.quantile(shown, [0.001, 0.999])
    figure, ((axes,),) = panels(1, 1, 3.5 + 0.7 * shown.shape[1], 0.7 * len(shown))
    negatives = 1 - (shown - low) / (high - low or 1)  # the mosaic inverts them again
    draw_strips(axes, dict(zip(strips, negatives, strict=True)))
    return figure

"""The local page of an MRI study: all that shows or names a participant."""

import shutil
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from jinja2 import Environment
from matplotlib.figure import Figure

from workflow_lib.mri.cohort import Cohort
from workflow_lib.mri.images import write_nifti
from workflow_lib.report.figures import panels
from workflow_lib.report.tables import write_csv
from workflow_lib.studies.shared.comparison_report import Compared

SHOWN = 3  # synthetic scans a class
PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><title>{{ title }}: local page</title>
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
:root { color-scheme: light dark }
body { font: 16px/1.5 system-ui, sans-serif; max-width: 66rem; margin: 2rem auto; padding: 0 1rem;
  overflow-wrap: anywhere }
img { max-width: 100%; background: white; break-inside: avoid }
@media print { :root { color-scheme: light } a::after { content: " (" attr(href) ")" } }
</style>
<h1>{{ title }}</h1>
<p><b>Do not share this folder.</b> It shows and names participants, and synthetic scans can
resemble the people that they were learned from.</p>
<ul>{% for file, text in links.items() %}<li><a href="{{ file }}">{{ text }}</a></li>{% endfor %}</ul>
{% if pictured %}<h2>True and synthetic scans</h2>
<p>The first synthetic scans of each class, each beside the training scan nearest to it.</p>
<img src="true_and_synthetic.png" alt="True and synthetic scans">{% endif %}
"""


def write_local(
    folder: Path, compared: Compared, cohorts: Mapping[str, Cohort], predictions: Path | None
) -> None:
    comparison, classes = compared.jobs, compared.deal.classes
    cohort, links = cohorts["test"], {"splits.csv": "Each participant's split in each fold"}
    for name, source in (("quality", comparison.cohort), ("external", comparison.external)):
        if source and (source / "local").is_dir():
            shutil.copytree(source / "local", folder / name)
            links[f"{name}/quality.html"] = "Quality control" + ", external" * (name != "quality")
    write_csv(
        cohort.participants[["participant", "label"]].join(compared.splits()), folder / "splits.csv"
    )
    if compared.results:
        names = cohort.participants["participant"]
        write_csv(compared.probabilities(names), folder / "probabilities.csv")
        links["probabilities.csv"] = "Each participant's probabilities in every arm"
    if predictions:
        shutil.copy(predictions / "predictions.csv", folder)
        links["predictions.csv"] = "Predictions for the new scans; for research, not diagnosis"
    samples = comparison.samples
    if pictured := bool(samples and (samples / "x.npy").exists()):
        assert samples is not None
        x, y, nearest = (
            np.load(samples / f"{n}.npy", mmap_mode="r") for n in ("x", "y", "nearest")
        )
        _export(folder / "synthetic", x, classes[y], cohort.affine)
        links["synthetic/labels.csv"] = "The synthetic scans in synthetic/, with their classes"
        figure = _side_by_side(x, y, classes, cohort, nearest)
        figure.savefig(folder / "true_and_synthetic.png", dpi=110, bbox_inches="tight")
    page = Environment(autoescape=True).from_string(PAGE)
    text = page.render(title=cohort.title, links=links, pictured=pictured)
    (folder / "index.html").write_text(text, encoding="utf-8")


def _export(folder: Path, x: np.ndarray, labels: np.ndarray, affine: np.ndarray | None) -> None:
    """NIfTI files for volumes, and PNG files for slices."""
    from matplotlib.image import imsave

    folder.mkdir()
    names = [f"{row + 1:05}.{'png' if affine is None else 'nii.gz'}" for row in range(len(x))]
    for name, scan in zip(names, x, strict=True):
        if affine is None:
            imsave(folder / name, scan, vmin=0, vmax=1, cmap="gray")
        else:
            write_nifti(folder / name, np.array(scan), affine)
    write_csv(pd.DataFrame({"file": names, "label": labels}), folder / "labels.csv")


def _views(scan: np.ndarray) -> np.ndarray:
    """A slice as it is; of a RAS volume, a coronal view above an axial one, left on the left."""
    if scan.ndim == 2:
        return scan
    coronal, axial = scan[:, scan.shape[1] // 2], scan[..., scan.shape[2] // 2]
    return np.concatenate([coronal.T[::-1], axial.T[::-1]])


def _side_by_side(
    x: np.ndarray, y: np.ndarray, classes: np.ndarray, cohort: Cohort, nearest: np.ndarray
) -> Figure:
    height, width = _views(x[0]).shape
    figure, axes = panels(len(classes), 2 * SHOWN, 1.7, 1.7 * height / width + 0.4)
    for panel in axes.flat:
        panel.set_axis_off()
    for label, line in enumerate(axes):
        for pair, row in zip(line.reshape(-1, 2), np.flatnonzero(y == label), strict=False):
            real = cohort.participants.iloc[nearest[row]]
            titles = f"synthetic, {classes[label]}", f"{real['participant']}, {real['label']}"
            for panel, scan, title in zip(
                pair, (x[row], cohort.x[nearest[row]]), titles, strict=True
            ):
                panel.imshow(_views(scan), "gray", vmin=0, vmax=1)
                panel.set_title(title, size="small", parse_math=False)
    return figure

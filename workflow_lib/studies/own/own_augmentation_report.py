"""The verdict on a user's own data, and its synthetic samples in the user's terms."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.decomposition import PCA

from workflow_lib.augmentation.selection import where
from workflow_lib.augmentation.settings import LECTURE_RHVAE
from workflow_lib.data.own.data import Data
from workflow_lib.data.own.export import as_table, write_pictures
from workflow_lib.data.own.scaling import Scaling
from workflow_lib.evaluation.claims import StudyRun
from workflow_lib.report.figures import panels
from workflow_lib.report.tables import write_csv
from workflow_lib.report.writer import SectionWriter, write_section
from workflow_lib.studies.mri.exhibits import report_comparison
from workflow_lib.studies.mri.results import Comparison, Results, combined
from workflow_lib.studies.own.cohort import in_user_units
from workflow_lib.studies.own.exhibits import (
    draw_classes,
    file_stems,
    joined,
    picture_strips,
    report_reading,
)

MANY_COPIES = 0.1
SHOWN, SHOWN_CLASSES = 8, 10


def main(out: Path, study: StudyRun, comparisons: dict[str, Comparison]) -> None:
    results = {
        name: Results(comparison, "independent groups") for name, comparison in comparisons.items()
    }
    datasets = {name: Data.load(comparison.cohort) for name, comparison in comparisons.items()}
    with write_section(out, study, combined([r.rows() for r in results.values()])) as section:
        report_reading(section, datasets)
        for name, stem in file_stems(list(results)).items():
            report_comparison(section, results[name], f"{stem}_")
            _report_copies(section, results[name])
            (folder := section.local() / stem).mkdir()
            _export_splits(results[name], datasets[name], folder)
            _export_samples(section, results[name], datasets[name], folder)


def _report_copies(section: SectionWriter, results: Results) -> None:
    copies = where(results.rows(), {"method": LECTURE_RHVAE, "measure": "copies"})["value"].mean()
    if copies > MANY_COPIES:
        section.finding(
            f"{results.comparison.name}: {copies:.0%} of the RHVAE's samples lie far closer to a "
            "training sample than unseen real ones do: they are near copies, or blurred."
        )


def _export_splits(results: Results, data: Data, folder: Path) -> None:
    named = map(pd.DataFrame, ({"row": data.names}, {data.label: data.labels}))
    write_csv(joined(*named, results.splits()), folder / "splits.csv")


def _export_samples(section: SectionWriter, results: Results, data: Data, folder: Path) -> None:
    name, samples = results.comparison.name, results.comparison.samples
    if samples is None or not (samples / "x.npy").exists():
        return
    x, y, nearest = (np.load(samples / f"{part}.npy") for part in ("x", "y", "nearest"))
    x, labels = in_user_units(x, results.comparison.cohort), results.deal.classes[y]
    about = [
        pd.DataFrame({data.label: labels}),
        pd.DataFrame({"nearest real row": [data.names[row] for row in nearest]}),
    ]
    if data.kind == "table":
        names = pd.DataFrame({"id": [f"synthetic {row + 1}" for row in range(len(x))]})
        write_csv(joined(names, as_table(x, data), about[0]), folder / "synthetic.csv")
        write_csv(joined(names, *about), folder / "synthetic_nearest.csv")
    else:
        (pictures := folder / "synthetic").mkdir()
        files = pd.DataFrame({"file": write_pictures(x, data, pictures)})
        write_csv(joined(files, *about), pictures / "labels.csv")
        _mosaic(x, labels, data.x[nearest]).savefig(folder / "synthetic.png", dpi=130)
    section.figure(
        f"{folder.name}_samples",
        _projections(x, labels, data),
        f"{name}: real samples, and the exported RHVAE samples, on the first two principal "
        "components of the real ones. The RHVAE's are its decoder's means, so they vary less.",
    )
    section.finding(
        f"{name}: the synthetic samples are in results/local/own_augmentation/{folder.name}/."
    )


def _projections(x: np.ndarray, labels: np.ndarray, data: Data) -> Figure:
    scaling = Scaling.fit(data.x)
    real, made = (scaling.transform(values).reshape(len(values), -1) for values in (data.x, x))
    real, made = (np.pad(values, ((0, 0), (0, 1))) for values in (real, made))  # for one feature
    pca = PCA(2, random_state=0).fit(real)
    figure, (axes,) = panels(1, 2, 4.2, 3.6, sharex=True, sharey=True)
    draw_classes(axes[0], pca.transform(real), data.y, data.classes, data.label)
    y = pd.Index(data.classes).get_indexer(labels)
    draw_classes(axes[1], pca.transform(made), y, data.classes)
    axes[0].set(title="Real", xlabel="component 1", ylabel="component 2")
    axes[1].set(title="Synthetic", xlabel="component 1")
    return figure


def _mosaic(x: np.ndarray, labels: np.ndarray, nearest: np.ndarray) -> Figure:
    """Each class's first synthetic samples, above the training samples nearest to them."""
    strips: dict[str, np.ndarray] = {}
    for label in np.unique(labels)[:SHOWN_CLASSES]:
        rows = np.resize(np.flatnonzero(labels == label), SHOWN)
        strips |= {f"{label}: synthetic": x[rows], f"{label}: nearest real": nearest[rows]}
    return picture_strips(strips)

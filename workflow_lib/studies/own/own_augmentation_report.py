"""The verdict on a user's own data, and its synthetic samples in the user's terms."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from workflow_lib.data.own.data import Data
from workflow_lib.data.own.export import as_table, write_pictures
from workflow_lib.data.own.scaling import Scaling
from workflow_lib.evaluation.claims import StudyRun
from workflow_lib.linear.pca import PrincipalComponents
from workflow_lib.report.figures import panels
from workflow_lib.report.privacy import class_names
from workflow_lib.report.tables import write_csv
from workflow_lib.report.writer import SectionWriter, write_section
from workflow_lib.studies.own.exhibits import (
    draw_classes,
    file_stems,
    joined,
    picture_strips,
    report_reading,
)
from workflow_lib.studies.shared.comparison import Comparison
from workflow_lib.studies.shared.comparison_report import (
    Compared,
    report_comparison,
    report_verdict,
)

SHOWN, SHOWN_CLASSES = 8, 10


def main(out: Path, study: StudyRun, comparisons: dict[str, Comparison]) -> None:
    datasets = {name: Data.load(jobs.cohort) for name, jobs in comparisons.items()}
    results = {
        name: Compared(
            comparisons[name],
            "independent groups",
            dict(zip(data.classes, class_names(data), strict=True)),
        )
        for name, data in datasets.items()
    }
    with write_section(out, study, pd.concat(own.rows() for own in results.values())) as section:
        for compared in results.values():
            report_verdict(section, compared)
        report_reading(section, datasets)
        for name, stem in file_stems(list(results)).items():
            compared, data = results[name], datasets[name]
            report_comparison(section, compared, f"{stem}_")
            (folder := section.local() / stem).mkdir(exist_ok=True)
            named = map(pd.DataFrame, ({"row": data.names}, {data.label: data.labels}))
            write_csv(joined(*named, compared.splits()), folder / "splits.csv")
            if compared.results:
                write_csv(compared.probabilities(data.names), folder / "probabilities.csv")
            _export_samples(section, compared, data, folder)


def _export_samples(section: SectionWriter, compared: Compared, data: Data, folder: Path) -> None:
    name, samples = compared.name, compared.jobs.samples
    if samples is None or not (samples / "x.npy").exists():
        return
    x, y, nearest = (np.load(samples / f"{part}.npy") for part in ("x", "y", "nearest"))
    labels = compared.deal.classes[y]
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
        f"{name}: real samples, and the exported synthetic ones, on the first two principal "
        "components of the real ones.",
    )
    section.finding(
        f"{name}: the synthetic samples are in results/local/own_augmentation/{folder.name}/."
    )


def _projections(x: np.ndarray, labels: np.ndarray, data: Data) -> Figure:
    scaling = Scaling.fit(data.x)
    real, made = (scaling.transform(values).reshape(len(values), -1) for values in (data.x, x))
    pca = PrincipalComponents.fit(real, 2)
    # One feature has one component.
    real, made = (np.pad(pca.transform(values), ((0, 0), (0, 1))) for values in (real, made))
    figure, (axes,) = panels(1, 2, 4.2, 3.6, sharex=True, sharey=True)
    draw_classes(axes[0], real, data.y, class_names(data), data.label)
    y = pd.Index(data.classes).get_indexer(labels)
    draw_classes(axes[1], made, y, data.classes)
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

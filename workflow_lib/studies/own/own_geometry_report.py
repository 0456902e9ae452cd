"""The geometry of a user's own data: findings and tables, and exports under the rows' names."""

import json
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from workflow_lib.analysis.describing import tracked
from workflow_lib.data.own.data import Data, dense
from workflow_lib.evaluation.claims import StudyRun
from workflow_lib.evaluation.rows import read_rows
from workflow_lib.report import privacy
from workflow_lib.report.tables import SPREAD, over_repeats, write_csv
from workflow_lib.report.writer import SectionWriter, write_section
from workflow_lib.settings import Settings
from workflow_lib.studies.land.exhibits import add_mixtures
from workflow_lib.studies.land.settings import GMM_ALL, LAND_CLUSTERS
from workflow_lib.studies.own import figures
from workflow_lib.studies.own.exhibits import file_stems, joined, picture_strips, report_reading
from workflow_lib.studies.own.own_geometry_plan import VAE

OURS, PLAIN = "LatentGeometry", ["k-means", "Ward", "spectral"]
CHOSEN, GIVEN = "ARI with the classes", "ARI, given their number"
MARKERS, PICTURED = 4, 9  # features, and samples after the mean image, that are shown for a cluster
UNSTABLE = 0.7


class GeometryRun(Settings):
    """The folder of one job."""

    dataset: str
    model: str
    folder: Path
    metric: str | None = None  # the user's


@dataclass(frozen=True)
class Space:
    """The first repeat of one model on one data set, and the rows of all its repeats."""

    title: str
    stem: str
    data: Data
    folder: Path
    rows: pd.DataFrame
    extras: list[GeometryRun]
    clusters: pd.DataFrame  # by each method
    told: dict  # what `own_fit` wrote as JSON

    @property
    def labels(self) -> np.ndarray:
        return self.clusters[OURS].to_numpy()

    @property
    def shareable(self) -> np.ndarray:
        """The clusters that are large enough to be summarised."""
        large = privacy.large_enough(self.labels, self.data.groups, self.labels.max() + 1)
        return np.flatnonzero(large)

    def measure(self, name: str, method: str = OURS) -> float:
        """Of the first repeat."""
        values = self.rows.loc[
            (self.rows["method"] == method) & (self.rows["measure"] == name), "value"
        ]
        return values.iloc[0] if len(values) else np.nan


def main(
    out: Path,
    study: StudyRun,
    datasets: dict[str, Path],
    runs: Sequence[GeometryRun],
    extras: Sequence[GeometryRun],
) -> None:
    rows = read_rows(run.folder for run in (*runs, *extras))
    loaded = {name: Data.load(folder) for name, folder in datasets.items()}
    drawn = [run for run in runs if (run.folder / "geodesics.npz").exists()]
    titles = [run.dataset + f", {run.model}" * (run.model != VAE) for run in drawn]
    spaces = []
    for run, (title, stem) in zip(drawn, file_stems(titles).items(), strict=True):
        own = [more for more in extras if (more.dataset, more.model) == (run.dataset, run.model)]
        tables = [run.folder, *(more.folder for more in own if _exported(more))]
        clusters = pd.concat([pd.read_csv(folder / "clusters.csv") for folder in tables], axis=1)
        measured = rows[(rows["dataset"] == run.dataset) & (rows["model"] == run.model)]
        told = json.loads((run.folder / "space.json").read_bytes())
        spaces.append(
            Space(title, stem, loaded[run.dataset], run.folder, measured, own, clusters, told)
        )
    with write_section(out, study, rows) as section:
        asked = study.settings["clusters"] or study.settings["mixture.components"]
        section.finding("; ".join(_answer(space, bool(asked)) for space in spaces) + ".")
        for space in spaces:
            _findings(section, space)
        report_reading(
            section, loaded, [(s.title, note) for s in spaces for note in s.told["notes"]]
        )
        for space in spaces:
            _figures(section, space)
            _tables(section, space)
            _export(section.local() / space.stem, space)
            if mixtures := [more.folder for more in space.extras if not more.metric]:
                names, pair = (
                    privacy.class_names(space.data) or None,
                    (GMM_ALL.name, LAND_CLUSTERS.name),
                )
                add_mixtures(
                    section, read_rows(mixtures), mixtures, names, f"{space.stem}_mixture_", pair
                )
        section.finding(
            "Each row's code and cluster, the markers, distances and the fitted model are in "
            "results/local/own_geometry/."
        )


def _exported(run: GeometryRun) -> bool:
    return bool(run.metric) and (run.folder / "geodesics.npz").exists()


def _answer(space: Space, asked: bool) -> str:
    count, rows = space.labels.max() + 1, f"{space.title}: the {len(space.data):,} rows"
    if asked:
        return f"{rows} were divided into {count}, as asked"
    return f"{rows} fall into {count} clusters" if count > 1 else f"{rows} hold no clusters"


def _findings(section: SectionWriter, space: Space) -> None:
    said, value = [], space.measure
    if not space.labels.any() and not np.isnan(value("neck")):
        said.append(
            "No split has both a dip in density and few neighbours across it, so the rows may be "
            "one population. The plain methods always make clusters, and so does the setting "
            "`clusters`."
        )
    if space.data.y is not None:
        chosen, given = (max(PLAIN, key=lambda m: value(score, m)) for score in (CHOSEN, GIVEN))
        said.append(
            f"Agreement with the classes (adjusted Rand index) is {value(CHOSEN):.2f}, against "
            f"{value(CHOSEN, chosen):.2f} for the best plain method ({chosen}). Told the number of "
            f"classes, it is {value(GIVEN):.2f} against {value(GIVEN, given):.2f} ({given})."
        )
    if (agreement := value("agreement between starts")) < UNSTABLE:
        said.append(
            f"The clusters are faint: other random starts agree with them at only {agreement:.2f}."
        )
    said += tracked(pd.DataFrame(space.told["tracks"]))
    if not np.isnan(share := value("variance explained")):
        said.append(
            f"Codes of {value('d'):.0f} dimensions explain {share:.0%} of the scaled features' "
            f"variance in rows that the VAE was not shown; as many principal components explain "
            f"{value('variance explained by PCA'):.0%}."
        )
    for sentence in said:
        section.finding(f"{space.title}: {sentence}")


def _figures(section: SectionWriter, space: Space) -> None:
    data, places, classes = space.data, np.load(space.folder / "space.npz")["map"], None
    if data.y is not None:
        names = pd.unique(shown := np.array(privacy.class_names(data), object))
        classes = pd.Series(pd.Categorical(shown[data.y], names), name=data.label)
    own = [(run.metric, run.folder) for run in space.extras if _exported(run)]
    stems = file_stems([str(metric) for metric, _ in own])
    for metric, folder in [(None, space.folder), *own]:
        found = dict(np.load(folder / "geodesics.npz"))
        section.figure(
            f"{space.stem}_latent_space" + (f"_{stems[metric]}" if metric else ""),
            figures.latent_space(places, space.labels, None if metric else classes, found),
            f"{space.title}: "
            + (
                "the codes. Dark ground is costly to cross. "
                if "grid" in found
                else "a map that keeps neighbours together; sizes and distances in it mean nothing. "
            )
            + f"The curves are shortest paths under the {metric or 'conformal'} metric, between "
            + ("the centres of neighbouring clusters." if space.labels.any() else "random rows.")
            + " A dotted one did not converge." * (not found["converged"].all()),
            headline=not metric,
        )
    section.figure(
        f"{space.stem}_clusters",
        figures.clusters(places, space.clusters),
        f"{space.title}: the same rows, as each method clusters them. A cluster has the colour of "
        "the one in the first panel that it overlaps most.",
    )


def _tables(section: SectionWriter, space: Space) -> None:
    measures = [
        m for m in ("clusters", "ARI with ours", CHOSEN, GIVEN) if m in set(space.rows["measure"])
    ]
    scores = space.rows[space.rows["measure"].isin(measures)]
    table, repeats = over_repeats(scores, ["method"], measures), scores["seed"].nunique()
    section.table(
        f"{space.stem}_clusters",
        table if repeats > 1 else table.drop(columns=[m + SPREAD for m in measures]),
        f"{space.title}: clusters of all rows"
        + f", mean ± SD over {repeats} repeats" * (repeats > 1)
        + f". {OURS} is ours, here a {space.told['method']}. Unless `clusters` is set, the plain "
        "methods choose their number by silhouette, and k-medoids takes ours. The adjusted Rand "
        "index (ARI) is 1 for equal partitions and 0 for unrelated ones.",
    )
    if not space.labels.any() or not len(large := space.shareable):
        return
    data, left = space.data, int(space.labels.max()) + 1 - len(large)
    hidden = (
        f" {left} more, of under {privacy.FEWEST} independent rows, are only in the local files."
    )
    if data.y is not None:
        cells = space.labels * len(data.classes) + data.y
        size = (space.labels.max() + 1) * len(data.classes)
        counts = np.bincount(cells, minlength=size)
        counts = np.where(
            privacy.large_enough(cells, data.groups, size) | (counts == 0), counts, np.nan
        )
        table = pd.DataFrame(
            counts.reshape(-1, len(data.classes))[large], columns=privacy.class_names(data)
        )
        section.table(
            f"{space.stem}_by_class",
            joined(pd.DataFrame({"cluster": large}), table),
            f"{space.title}: each cluster's rows by class. A dash stands for one to "
            f"{privacy.FEWEST - 1} independent rows." + hidden * (left > 0),
        )
    if len(markers := _shared_markers(space)):
        section.table(
            f"{space.stem}_markers",
            markers,
            f"{space.title}: the features that set each cluster apart. The effect is the difference "
            "from the other rows' mean, in standard deviations. Means of counts are of log(1 + count) "
            "at the median depth. The clusters were made from these features, so this is no test."
            + hidden
            * (left > 0),
        )


def _shared_markers(space: Space) -> pd.DataFrame:
    """Those whose mean, and the mean that it is compared with, each have enough rows behind them."""
    data, markers = space.data, pd.DataFrame(space.told["markers"]).groupby("cluster").head(MARKERS)
    if markers.empty:
        return markers
    places = {name: place for place, name in enumerate(data.features)}
    columns = markers["feature"].map(places).to_numpy()
    known, enough = ~np.isnan(dense(data.x[:, columns])), []
    for cluster, rows in zip(markers["cluster"], known.T, strict=True):
        sides = (space.labels[rows] == cluster).astype(int)
        enough.append(privacy.large_enough(sides, data.groups[rows], 2).all())
    markers.insert(1, "rows", np.bincount(space.labels)[markers["cluster"]])
    named = markers.assign(feature=np.array(privacy.feature_names(data), object)[columns])
    return named[enough].drop(columns="mean elsewhere")


def _export(folder: Path, space: Space) -> None:
    shutil.copytree(space.folder / "model", folder / "model")
    data, arrays = space.data, np.load(space.folder / "space.npz")
    found, names = np.load(space.folder / "geodesics.npz"), np.array(data.names, object)
    first = [pd.DataFrame({"row": names})]
    first += [pd.DataFrame({data.label: data.labels})] if data.y is not None else []
    axes = pd.DataFrame(arrays["codes"]).rename(columns=lambda axis: f"z{axis + 1}")
    axes[["map x", "map y"]] = arrays["map"]
    split = pd.DataFrame({"split": np.where(arrays["held_out"], "held out", "train")})
    write_csv(joined(*first, split, axes), folder / "codes.csv")
    marks = {"centre": arrays["centres"], "measured": found["measured"]}
    marked = pd.DataFrame({key: np.isin(range(len(data)), rows) for key, rows in marks.items()})
    write_csv(joined(*first, space.clusters, marked), folder / "clusters.csv")
    write_csv(pd.DataFrame(space.told["markers"]), folder / "markers.csv")
    write_csv(pd.DataFrame(space.told["tracks"]), folder / "nuisances.csv")
    if data.y is not None:
        table = pd.crosstab(pd.Series(space.labels, name="cluster"), pd.Series(data.labels))
        write_csv(table.reset_index(allow_duplicates=True), folder / "by_class.csv")
    for name in ("distances.csv", "geodesics.csv"):
        if (space.folder / name).exists():
            shutil.copyfile(space.folder / name, folder / name)
    own = {str(run.metric): run.folder for run in space.extras if _exported(run)}
    for metric, stem in file_stems(list(own)).items():
        shutil.copyfile(own[metric] / "distances.csv", folder / f"distances_{stem}.csv")
    if (space.folder / "decoded.npy").exists():
        titles = (f"{a} → {b}" for a, b in names[found["ends"]])
        strips = dict(zip(titles, np.load(space.folder / "decoded.npy"), strict=True))
        picture_strips(strips, data.channels > 1).savefig(folder / "geodesics.png", dpi=130)
    if data.kind != "table":  # a cluster may be one person's images, so these stay here
        members = (np.flatnonzero(space.labels == k) for k in range(space.labels.max() + 1))
        rng = np.random.default_rng(0)
        strips = {
            f"cluster {k}": np.stack([data.x[rows].mean(0), *data.x[rng.choice(rows, PICTURED)]])
            for k, rows in enumerate(members)
        }
        picture_strips(strips, data.channels > 1).savefig(folder / "clusters.png", dpi=130)

"""The geometry of a user's own data: findings and tables, and exports under the rows' names."""

import shutil
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

from workflow_lib.data.own.data import Data
from workflow_lib.data.own.export import as_table
from workflow_lib.evaluation.claims import StudyRun
from workflow_lib.evaluation.rows import read_rows
from workflow_lib.report.figures import Arrays
from workflow_lib.report.tables import SPREAD, number, over_repeats, write_csv
from workflow_lib.report.writer import SectionWriter, write_section
from workflow_lib.settings import Settings
from workflow_lib.studies.land.exhibits import add_mixtures
from workflow_lib.studies.land.settings import CLASSIFIER, GMM_ALL, LAND_ALL
from workflow_lib.studies.own import figures
from workflow_lib.studies.own.clustering import GEODESIC, PLAIN, STRAIGHT
from workflow_lib.studies.own.embedding import Inputs
from workflow_lib.studies.own.exhibits import file_stems, joined, picture_strips, report_reading

SHOWN = 8  # features
STEP = 4  # every fourth point of a geodesic is exported
_INTERNAL = (".*", "all.npz", "train.npz", "test.npz", "rows.json", "arguments.json")
STABILITY, UNSTABLE = "agreement between repeats", 0.5


class EmbeddingRun(Settings):
    """The folders of one repeat."""

    dataset: str
    embedding: Path
    clusters: Path


def main(
    out: Path, study: StudyRun, datasets: dict[str, Path], runs: Sequence[EmbeddingRun]
) -> None:
    rows = read_rows(folder for run in runs for folder in (run.embedding, run.clusters))
    loaded = {name: Data.load(folder) for name, folder in datasets.items()}
    with write_section(out, study, rows) as section:
        report_reading(section, loaded)
        for name, stem in file_stems(list(datasets)).items():
            if not (own := [run for run in runs if run.dataset == name]):
                continue
            data, measured = loaded[name], rows[rows["dataset"] == name]
            _embedding(section, name, stem, measured)
            if (own[0].clusters / "geometry.npz").exists():
                _first_repeat(section, name, stem, data, own[0])
            _clusters(section, name, stem, measured, own)
            pair = GMM_ALL.name, LAND_ALL.name
            mixtures = measured[measured["method"].isin([*pair, CLASSIFIER])]
            folders = [run.clusters for run in own]
            add_mixtures(section, mixtures, folders, data.classes or None, f"{stem}_mixture_", pair)


def _embedding(section: SectionWriter, name: str, stem: str, rows: pd.DataFrame) -> None:
    measures = ["variance explained", "trustworthiness"]
    table = over_repeats(rows[rows["measure"].isin(measures)], ["method"], measures)
    section.table(
        f"{stem}_embedding",
        table,
        f"{name}: the VAE's codes beside as many principal components, mean ± SD over repeats. The "
        "variance is that of the held-out rows, after scaling and any PCA. Trustworthiness is 1 if "
        "each row's five nearest codes are its nearest rows too, and about 0.5 for random codes.",
    )
    shares = table.set_index("method")[measures[0]]
    section.finding(
        f"{name}: {rows['d'].iloc[0]} latent dimensions explain {shares['VAE']:.0%} of the held-out "
        f"variance (PCA: {shares['PCA']:.0%})."
        + " Most of the data's structure is not in this embedding."
        * int(shares["VAE"] < 1 / 3)
    )


def _clusters(
    section: SectionWriter, name: str, stem: str, rows: pd.DataFrame, runs: Sequence[EmbeddingRun]
) -> None:
    scores = rows[rows["measure"].str.endswith(" on all rows")]
    scores = scores.assign(measure=scores["measure"].str.removesuffix(" on all rows"))
    measures = [m for m in ("clusters", "ARI", "F1") if m in set(scores["measure"])]
    table = over_repeats(scores, ["method"], measures).set_index("method")
    found = [dict(np.load(run.clusters / "clusters.npz")) for run in runs]
    for method in table.index if len(runs) > 1 else ():
        pairs = combinations([clusters[method] for clusters in found if method in clusters], 2)
        table.loc[method, STABILITY] = pd.Series(
            [adjusted_rand_score(*p) for p in pairs], dtype=float
        ).mean()
    section.table(
        f"{stem}_clusters",
        table.reset_index(),
        f"{name}: clusters of all rows, mean ± SD over repeats. The adjusted Rand index (ARI) is 1 "
        "for equal partitions and 0 for unrelated ones. ARI and F1 compare the clusters with the "
        f"classes, if there are any; the {STABILITY} is the mean ARI of two repeats. "
        "The GMM and LAND are those of the first repeat.",
    )
    ours = table.loc[GEODESIC]
    text = f"{name}: k-medoids under geodesic distances makes {number(ours['clusters'])} clusters"
    text += " on average." if ours[f"clusters{SPREAD}"] > 0 else "."
    if "ARI" in table:
        text += (
            f" Their ARI with the classes is {ours['ARI']:.2f}, against "
            f"{table.loc[STRAIGHT, 'ARI']:.2f} with straight distances and "
            f"{table.loc[PLAIN, 'ARI']:.2f} for k-means without a VAE."
        )
    if ours["clusters"] == 1:
        text = f"{name}: the codes are taken as one cluster; `mixture.components` sets the number."
    elif STABILITY in table:
        text += f" Between repeats their ARI is {ours[STABILITY]:.2f}"
        text += ": they depend on the seed." if ours[STABILITY] < UNSTABLE else "."
    section.finding(text)
    for measure, values in rows.groupby("measure")["value"]:
        if measure == "grid excess":
            section.finding(
                f"{name}: distances on the grid differ from the geodesic solver's by at most "
                f"{values.abs().max():.1%} (each repeat's median over random pairs)."
            )
        elif measure == "unconverged pairs":
            section.finding(f"{name}: {values.mean():.1%} of the distances did not converge.")


def _first_repeat(
    section: SectionWriter, name: str, stem: str, data: Data, run: EmbeddingRun
) -> None:
    everything, found = np.load(run.embedding / "all.npz"), np.load(run.clusters / "geometry.npz")
    codes, clusters = everything["codes"], dict(np.load(run.clusters / "clusters.npz"))
    section.figure(
        f"{stem}_latent_space",
        figures.latent_space(codes, data, found),
        f"{name}: the first repeat's codes, with geodesics between the clusters' medoids (stars) "
        "and between random rows. A dotted curve did not converge. "
        + ("Dark ground is costly to cross." if "grid" in found else "Two of the axes are shown."),
        headline=True,
    )
    section.figure(
        f"{stem}_clusters",
        figures.clusters(codes, clusters),
        f"{name}: the same codes, as each method clusters them.",
        headline=True,
    )
    if data.kind == "table" and clusters[GEODESIC].any():
        section.table(
            f"{stem}_features",
            _telling_features(data, clusters[GEODESIC]),
            f"{name}: the features that differ most between the first repeat's geodesic clusters, "
            "with each cluster's mean. The clusters were made from them, so this is no test.",
        )
    (folder := section.local() / stem).mkdir()
    names, rows = np.array(data.names, object), found["rows"]
    first = [pd.DataFrame({"row": names})]
    first += [pd.DataFrame({data.label: data.labels})] if data.y is not None else []
    axes = pd.DataFrame(codes, columns=[f"z{axis + 1}" for axis in range(codes.shape[1])])
    split = pd.DataFrame({"split": np.where(everything["held_out"], "held out", "train")})
    write_csv(joined(*first, split, axes), folder / "codes.csv")
    marks = {"medoid": found["medoids"], "measured": rows}
    marked = pd.DataFrame({key: np.isin(range(len(data)), value) for key, value in marks.items()})
    write_csv(joined(*first, pd.DataFrame(clusters) + 1, marked), folder / "clusters.csv")
    matrix = pd.DataFrame(found["distances"].astype(np.float32), columns=names[rows])
    write_csv(joined(pd.DataFrame({"": names[rows]}), matrix), folder / "distances.csv")
    _export_geodesics(folder, data, Inputs.load(run.embedding), found)
    shutil.copytree(run.embedding, folder / "model", ignore=shutil.ignore_patterns(*_INTERNAL))
    part = (
        f", distances among {len(rows):,} random rows" if len(rows) < len(data) else ", distances"
    )
    section.finding(f"{name}: codes{part} and clusters are in results/local/own_geometry/{stem}/.")


def _telling_features(data: Data, clusters: np.ndarray) -> pd.DataFrame:
    table = pd.DataFrame(data.x)
    groups = table.groupby(clusters + 1)
    shares = (groups.transform("mean").where(table.notna()).var() / table.var()).nlargest(SHOWN)
    means = groups.mean()[shares.index].T.add_prefix("cluster ")
    named = {"feature": np.array(data.features)[shares.index], "share of variance": shares}
    return pd.DataFrame(named).join(means).dropna(subset="share of variance")


def _export_geodesics(folder: Path, data: Data, inputs: Inputs, found: Arrays) -> None:
    """What the decoder makes of the points along each drawn geodesic, in the user's units."""
    decoded, ends = found["decoded"][:, ::STEP], np.array(data.names, object)[found["ends"]]
    paths, stops = decoded.shape[:2]
    x = inputs.inverse_transform(decoded.reshape(paths * stops, -1))
    if data.kind != "table":
        strips = dict(zip((f"{a} → {b}" for a, b in ends), np.split(x, paths), strict=True))
        picture_strips(strips).savefig(folder / "geodesics.png", dpi=130)
        return
    place = {
        "from": ends[:, 0].repeat(stops),
        "to": ends[:, 1].repeat(stops),
        "converged": found["converged"].repeat(stops),
        "share of the way": np.tile(np.linspace(0, 1, stops).round(2), paths),
    }
    write_csv(joined(pd.DataFrame(place), as_table(x, data)), folder / "geodesics.csv")

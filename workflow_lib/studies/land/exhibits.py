"""The findings, tables and figures of any comparison of LAND and Gaussian mixtures."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from workflow_lib.report.tables import in_percent, number, over_repeats
from workflow_lib.report.writer import SectionWriter
from workflow_lib.studies.land import figures
from workflow_lib.studies.land.settings import CLASSIFIER, GMM, LAND

UNRELIABLE = 0.05  # the error of a mass from which `fit_land` warns


def by_repeat(rows: pd.DataFrame, measure: str) -> pd.DataFrame:
    """One measure at the lowest d, with a row for each seed and a column for each method."""
    rows = rows[rows["d"] == rows["d"].min()]
    values = rows[rows["measure"] == measure].pivot(index="seed", columns="method", values="value")
    return values.reindex(index=rows["seed"].unique(), columns=rows["method"].unique())


def unreliable(rows: pd.DataFrame) -> pd.DataFrame:
    """A row for each fit whose nodes did not cover its mass."""
    return rows[(rows["measure"] == "mass error") & (rows["value"] > UNRELIABLE)]


def add_mixtures(
    section: SectionWriter,
    rows: pd.DataFrame,
    folders: Sequence[Path],
    names: Sequence[str] | None = None,
    prefix: str = "",
    pair: tuple[str, str] = (GMM.name, LAND.name),
) -> None:
    """Exhibits from one data set's `fit_mixtures` folders and their `rows`.

    `names` are the classes', by label. `prefix` starts each file name. The two fits of `pair`
    are set side by side.
    """
    for folder in folders:
        if (folder / "plane.npz").exists():
            _figures(section, figures.Plane(folder, names), prefix, pair)
    rows = rows[rows["measure"] != "not run"]
    if rows.empty:
        return
    scores = ["points", "log-likelihood", "ARI", "F1", "seconds"]
    section.table(
        f"{prefix}scores",
        over_repeats(rows, ["d", "method"], [m for m in scores if m in set(rows["measure"])]),
        "Mean ± SD over repeats. `points` were fitted. The log-likelihood is that of a test code "
        "against dz, in nats. The adjusted Rand index (ARI) and the matched F1 compare each test "
        f"code's likeliest component with its class; {CLASSIFIER}, which is trained on the classes, "
        "shows what the codes allow. Times are on one CPU thread. "
        "A row without SD has one repeat, the first.",
    )
    if len(lands := rows[rows["method"].str.startswith("LAND")]):
        shares = ["mass on grid", "mass error", "unconverged in fit", "unconverged in test"]
        shares.append("fit converged")
        section.table(
            f"{prefix}accuracy",
            in_percent(over_repeats(lands, ["d", "method"], shares), shares),
            "In per cent. The mass on the grid sums the density over the figures' grid in the first "
            "repeat, which shares no node with the normaliser; it misses mass beyond the grid or "
            "finer than it. The mass error is the normalisers' own standard error. Unconverged "
            "points owe over 1% of their density to a geodesic that did not converge; none is "
            "dropped. A fit has converged if its next step promised under one nat in all, "
            "or 0.001 a point.",
        )
    likelihood, index = (by_repeat(rows, m).mean().dropna() for m in ("log-likelihood", "ARI"))
    if set(pair) <= set(likelihood.index):
        gmm, land = pair
        section.finding(
            f"On {rows['dataset'].iloc[0]} at d = {rows['d'].min()}, a test code's log-likelihood "
            f"is {number(likelihood[land])} under the LAND mixture and {number(likelihood[gmm])} "
            "under the GMM."
            + (
                f" Their adjusted Rand indices with the classes are {number(index[land])} and "
                f"{number(index[gmm])}."
                if land in index
                else ""
            )
        )
    if len(doubtful := unreliable(rows)):
        section.finding(
            f"The mass error is above {UNRELIABLE:.0%} in {len(doubtful)} of the LAND fits "
            f"({'; '.join(doubtful['method'].unique())}). Such a fit's nodes missed part of its "
            "density, so it may be far from the maximum likelihood, and its scores may understate "
            "LAND. More `mixture.nodes` may help."
        )


def _figures(
    section: SectionWriter, plane: figures.Plane, prefix: str, pair: tuple[str, str]
) -> None:
    if plane.fits:
        section.figure(
            f"{prefix}densities",
            figures.densities(plane),
            "Each mixture's density against dz in the first repeat, with its means and the training "
            "codes. A LAND's density includes the factor √det M, unless its volume is Euclidean. "
            "Fits see k-means centres of the codes, unless marked as on all codes.",
            headline=True,
        )
    if not set(pair) <= set(plane.fits):
        return
    section.figure(
        f"{prefix}components",
        figures.components(plane, pair[::-1]),
        f"Components, matched by their means, each shaded over the {figures.DECADES} decades below "
        f"its peak. At most {figures.MOST_SHOWN} are shown.",
    )
    section.figure(
        f"{prefix}principal_geodesics",
        figures.principal_curves(plane, *pair),
        f"Training codes by class, over the regions of a {CLASSIFIER} classifier. Each component's "
        "principal axes (GMM) and principal geodesics (LAND) span two standard deviations to either "
        "side; the leading one is drawn thicker.",
    )

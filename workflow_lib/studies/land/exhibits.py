"""The findings, tables and figures of any comparison of LAND and Gaussian mixtures."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from workflow_lib.evaluation.intervals import mean_interval
from workflow_lib.report.tables import in_percent, number, over_repeats
from workflow_lib.report.writer import SectionWriter
from workflow_lib.studies.land import figures
from workflow_lib.studies.land.settings import (
    CLASSIFIER,
    GMM,
    GMM_ALL,
    GMM_LARGE,
    LAND,
    LAND_CLUSTERS,
    LAND_FITTED,
)

LEVEL = 0.03  # in nats or in ARI: a smaller gap in a lone repeat is called a tie


def by_repeat(rows: pd.DataFrame, measure: str) -> pd.DataFrame:
    """One measure at the lowest d, with a row for each seed and a column for each method."""
    rows = rows[rows["d"] == rows["d"].min()]
    values = rows[rows["measure"] == measure].pivot(index="seed", columns="method", values="value")
    return values.reindex(index=rows["seed"].unique(), columns=rows["method"].unique())


def spread_of(rows: pd.DataFrame) -> str:
    """How a caption of these rows begins."""
    return "Mean ± SD over repeats. " if rows["seed"].nunique() > 1 else ""


def _against(values: pd.DataFrame, ours: str, theirs: str) -> tuple[str, str]:
    """How `ours` compares with `theirs` over the repeats of both, in words and in figures."""
    pairs = values.reindex(columns=[ours, theirs]).dropna()
    if pairs.empty:
        return "was not measured beside", "no figures"
    gains, (first, second) = pairs[ours] - pairs[theirs], pairs.mean()
    text = f"{number(first)} against the GMM's {number(second)}"
    side = "above" if first > second else "below"
    if len(gains) == 1:
        return (
            f"scores {side if abs(first - second) > LEVEL else 'level with'}",
            f"{text}, in one repeat",
        )
    low, high = mean_interval(gains.to_numpy())
    text += (
        f"; ahead in {(gains > 0).sum()} of {len(gains)} repeats, with a 95% interval of "
        f"{number(low)} to {number(high)} for the difference"
    )
    return (f"scores {side}" if low * high > 0 else "cannot be told from"), text


def add_answers(section: SectionWriter, rows: pd.DataFrame) -> None:
    """The findings that set the LANDs meant for density and for clusters beside the GMM."""
    likelihood, index = by_repeat(rows, "log-likelihood"), by_repeat(rows, "ARI")
    density, by_density = _against(likelihood, LAND_FITTED.name, GMM_ALL.name)
    clusters, by_clusters = _against(index, LAND_CLUSTERS.name, GMM_ALL.name)
    large, by_large = _against(likelihood, LAND_FITTED.name, GMM_LARGE.name)
    section.finding(
        f"As a density the LAND mixture {density} a Gaussian mixture, and as a clustering it "
        f"{clusters} one{' (one repeat)' * (len(index) == 1)}."
    )
    section.finding(
        f"With a fitted volume, a test code's log-likelihood is {by_density}. That LAND {large} a "
        f"Gaussian mixture with {GMM_LARGE.times} times the components ({by_large})."
    )
    section.finding(
        f"Fitted for clusters, its adjusted Rand index with the classes is {by_clusters}."
    )


def add_mixtures(
    section: SectionWriter,
    rows: pd.DataFrame,
    folders: Sequence[Path],
    names: Sequence[str] | None = None,
    prefix: str = "",
    pair: tuple[str, str] = (GMM.name, LAND.name),
    sources: Mapping[str, str] | None = None,
) -> None:
    """Exhibits from one data set's `fit_mixtures` folders and their `rows`.

    `names` are the classes', by label. `prefix` starts each file name. The two fits of `pair`
    are set side by side. `sources` are the published counterparts of the figures, by name.
    """
    if drawn := [folder for folder in folders if (folder / "plane.npz").exists()]:
        _figures(section, figures.Plane(drawn, names), prefix, pair, sources or {})
    rows = rows[rows["measure"] != "not run"]
    if rows.empty:
        return
    scores = ["points", "exponent", "log-likelihood", "ARI", "F1", "seconds"]
    section.table(
        f"{prefix}scores",
        over_repeats(rows, ["d", "method"], [m for m in scores if m in set(rows["measure"])]),
        f"{spread_of(rows)}`points` were fitted: k-means centres as in the paper, unless the name "
        "says more. `exponent` is that of √det M in the density. The log-likelihood is a test code's "
        "against dz, in nats. The adjusted Rand index (ARI) and the matched F1 compare each test "
        f"code's likeliest component with its class; {CLASSIFIER}, which is trained on the classes, "
        "shows what the codes allow. Times are on one CPU thread.",
    )
    if len(lands := rows[rows["method"].str.startswith("LAND")]):
        shares = ["mass on grid", "mass error", "unconverged in fit", "unconverged in test"]
        shares.append("fit converged")
        section.table(
            f"{prefix}accuracy",
            in_percent(over_repeats(lands, ["d", "method"], shares), shares),
            "In per cent. The mass on the grid sums the density over the figures' grid in the first "
            "repeat, which shares no node with the normaliser; it misses mass beyond the grid or "
            "finer than it. The mass error is the normalisers' own standard error; a fit whose mass "
            "may be off by 3% is refused. Unconverged "
            "points owe over 1% of their density to a geodesic that did not converge; none is "
            "dropped. A fit has converged if its next step promised under one nat in all, "
            "or 0.001 a point.",
        )
    likelihood, index = (by_repeat(rows, m).mean().dropna() for m in ("log-likelihood", "ARI"))
    if set(pair) <= set(likelihood.index):
        gmm, land = pair
        section.finding(
            f"{'Fitted as in the paper, at' if land == LAND.name else 'At'} d = {rows['d'].min()}, "
            f"a test code's log-likelihood is "
            f"{number(likelihood[land])} under the LAND mixture and {number(likelihood[gmm])} "
            "under the Gaussian mixture."
            + (
                f" Their adjusted Rand indices with the classes are {number(index[land])} and "
                f"{number(index[gmm])}."
                if land in index
                else ""
            )
        )


def _figures(
    section: SectionWriter,
    plane: figures.Plane,
    prefix: str,
    pair: tuple[str, str],
    sources: Mapping[str, str],
) -> None:
    if plane.fits:
        section.figure(
            f"{prefix}densities",
            figures.densities(plane),
            "Each mixture's density in the first repeat, with its means (orange) and the training "
            "codes. As in the paper, a LAND is drawn against the Riemannian volume, √det M dz, "
            "unless its volume was fitted. The scores compare densities against dz.",
            headline=True,
            source=sources.get("densities", ""),
        )
    if not set(pair) <= set(plane.fits):
        return
    section.figure(
        f"{prefix}components",
        figures.components(plane, pair[::-1]),
        "The components of those densities, matched by their means, each shaded down to a "
        f"thousandth of its peak. At most {figures.MOST_SHOWN} are shown.",
        source=sources.get("components", ""),
    )
    section.figure(
        f"{prefix}principal_geodesics",
        figures.principal_curves(plane, *pair),
        f"Training codes by class, over the regions of a {CLASSIFIER} classifier. Each component's "
        "principal axes (GMM) and principal geodesics (LAND) span two standard deviations to either "
        "side; the leading one is drawn thicker.",
        source=sources.get("principal_geodesics", ""),
    )

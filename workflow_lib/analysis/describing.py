"""What sets clusters apart, and what a latent axis follows."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from workflow_lib.analysis.counts import blocks, normalised, totals
from workflow_lib.analysis.graph import membership
from workflow_lib.data.own.data import Matrix

COLUMNS = ("cluster", "feature", "effect", "mean", "mean elsewhere")
MARKERS = 20  # kept for each cluster
TRACKS = 0.5  # the R² from which an axis is said to track a nuisance
MOST_BATCHES, BATCH_ROWS = 30, 20  # groups as few and as large as this are batches


def markers(x: Matrix, features: Sequence[str], labels: np.ndarray, depth: float) -> pd.DataFrame:
    """Each cluster's features that differ most from the other rows; of counts, the higher ones.

    The `effect` is the difference of the means over the root of the two variances' mean. Means
    are in the user's units, or of log(1 + count) at the common `depth`.
    """
    members, first = membership(labels), 0
    known, sums, squares = np.zeros((3, members.shape[1], x.shape[1]))
    for part in blocks(x):
        own = members[first : (first := first + part.shape[0])].T
        values = normalised(part, depth).astype(float)
        if sparse.issparse(values):
            known += own.sum(1)[:, None]
            sums += (own @ values).toarray()
            squares += (own @ (values * values)).toarray()
        else:
            known += own @ np.isfinite(values)
            sums += own @ (values := np.nan_to_num(values))
            squares += own @ values**2
    with np.errstate(all="ignore"):
        inside, others = sums / known, known.sum(0) - known
        outside = (sums.sum(0) - sums) / others
        spread = (
            squares / known - inside**2 + (squares.sum(0) - squares) / others - outside**2
        ) / 2
        floor = 0.01 * (inside - outside) ** 2 + 1e-12 * inside**2  # for a feature without spread
        effects = np.nan_to_num((inside - outside) / np.sqrt(np.fmax(spread, floor)))
    strengths = effects if depth else np.abs(effects)
    best = (-strengths).argsort(1, kind="stable")[:, :MARKERS]
    places = np.arange(len(best)).repeat(best.shape[1]), best.ravel()
    names = np.array(features, object)[places[1]]
    table = places[0], names, effects[places], inside[places], outside[places]
    return pd.DataFrame(dict(zip(COLUMNS, table, strict=True)))[strengths[places] > 0].reset_index(
        drop=True
    )


def as_modelled(values: np.ndarray, name: str, x: Matrix, depth: float) -> pd.Series:
    """One column of `x`, normalised as its markers are."""
    if not depth:
        return pd.Series(values, name=name)
    sums = np.concatenate([totals(part) for part in blocks(x)]).clip(1e-12)
    return pd.Series(np.log1p(values * depth / sums), name=f"log(1 + {name})")


def nuisances(
    x: Matrix, groups: np.ndarray, counts: bool
) -> dict[str, np.ndarray | pd.Categorical]:
    """What a user seldom wants an axis to stand for."""
    found: dict[str, np.ndarray | pd.Categorical] = {}
    if counts:
        found["sequencing depth"] = np.concatenate([totals(part) for part in blocks(x)])
        found["the number of genes detected"] = np.concatenate([totals(p > 0) for p in blocks(x)])
    elif x.ndim > 2:
        found["mean brightness"] = x.reshape(len(x), -1).mean(1)
    elif not sparse.issparse(x):
        found["the number of missing values"] = np.isnan(x).sum(1)
    if 1 < len(np.unique(groups)) <= min(MOST_BATCHES, len(groups) // BATCH_ROWS):
        found["the group"] = pd.Categorical(groups)
    return found


def tracking(codes: np.ndarray, places: np.ndarray, values: Mapping[str, object]) -> pd.DataFrame:
    """The share R² of each axis's ranks that each of `values` explains, the largest first.

    Numbers count by their ranks, and categories by their means.
    """
    axes = pd.DataFrame(codes).rename(columns=lambda axis: f"z{axis + 1}")
    if codes.shape[1] > 2:
        axes[["map x", "map y"]] = places
    ranks, lines = axes.rank(), []
    for name, given in values.items():
        column = pd.Series(given).set_axis(ranks.index)
        if column.nunique() < 2:
            continue
        if pd.api.types.is_numeric_dtype(column):
            shares = ranks.corrwith(column.rank()) ** 2
        else:
            shares = ranks.groupby(column, observed=True).transform("mean").var() / ranks.var()
        lines += [(axis, name, share) for axis, share in shares.dropna().items()]
    table = pd.DataFrame(lines, columns=["axis", "nuisance", "R²"])
    return table.sort_values("R²", ascending=False, ignore_index=True)


def tracked(table: pd.DataFrame) -> list[str]:
    """A sentence for each nuisance in `tracking`'s table that an axis tracks."""
    strong = table[table["R²"] >= TRACKS].drop_duplicates("nuisance")
    return [
        f"The axis {axis} tracks {name} (R² {share:.2f})."
        for axis, name, share in strong.itertuples(index=False)
    ]

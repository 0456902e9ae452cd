"""Which rows count as independent, and which the VAE is not shown."""

import numpy as np
from sklearn.neighbors import NearestNeighbors

from workflow_lib.analysis.clustering import lattice_steps

FEWEST_GROUPS, MOST_VISITS = 20, 30  # fewer or larger groups are batches, not subjects
PROBES = 1000


def independent(x: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The rows of `x` (n, d) that clusters are sought among, rising.

    Copies of a row, or one subject's similar visits, would make a cluster of their own, so only
    the first counts. Equal rows of a coarse table are different people, and all count.
    """
    rows = np.arange(len(x))
    if (lattice_steps(x) > 0).all():
        return rows
    _, firsts, places, sizes = np.unique(groups, True, True, True)
    repeated = np.flatnonzero(sizes[places] > 1)
    if len(repeated) and len(firsts) >= max(FEWEST_GROUPS, len(x) / MOST_VISITS):
        probes = repeated[:: 1 + len(repeated) // PROBES]
        near = NearestNeighbors(n_neighbors=2).fit(x).kneighbors(x[probes], return_distance=False)
        if np.mean((groups[near] == groups[probes, None]).all(1)) > 1 / 4:
            rows = firsts
    return np.sort(rows[np.unique(x[rows], return_index=True, axis=0)[1]])


def hold_out(groups: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """A mask (n,) of about `share` of the rows: whole groups, unless one would take too much."""
    sizes = np.bincount(places := np.unique(groups, return_inverse=True)[1])
    if sizes.max() > share * len(groups):
        sizes, places = np.ones(len(groups), int), np.arange(len(groups))
    order = rng.permutation(len(sizes))
    count = 1 + np.abs(sizes[order].cumsum() - share * len(groups)).argmin()
    return np.isin(places, order[:count])

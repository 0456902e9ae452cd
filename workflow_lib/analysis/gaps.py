"""Whether a gap parts two sets of rows, or they are two sides of one population."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import sparse

NULL_DRAWS, NULL_ROWS = 1999, 400
BINS, REACH = (
    80,
    0.5,
)  # of the histogram; it ends this far beyond the two centres, which are 1 apart
WINDOWS = (10, 16, 24)  # in bins
SMOOTHING_STEPS = 30
RIDGE = 0.1  # of the mean variance within the sets
DIP, DIP_MARGIN = 3.0, 0.7  # standard errors; about one flat density in twenty dips deeper
CLOSE, STRETCH, MEASURED_EDGES = 0.55, 1.1, 2000
NECK_MARGIN, MANY_MISSING = 0.15, 6.0
CLOSED = 0.1  # so thin a neck needs no dip: the gap between two rings lies along no line


@dataclass(frozen=True)
class Gap:
    """Two measures that err on different clouds: the neck in few dimensions, the dip in many."""

    neck: float  # edges across the border, over those across the widest cut of the thinner set
    dip: float  # of the density between the sets below that on both sides, in standard errors
    rows: int  # of the smaller set
    missing: float = 0.0  # edges that the border lacks, over the root of the smaller set's edges

    @property
    def p(self) -> float:
        """The chance of so deep a dip under the null of a flat density.

        Of all densities with one peak, however skewed or heavy-tailed, that dips most by chance.
        """
        return float((1 + (_null() >= self.dip).sum()) / (1 + NULL_DRAWS))

    def evidence(self, widest: float, lenient: bool) -> float:
        """From −2 to 1; positive if the density dips, and the neck is under `widest`.

        If `lenient`, a neck that lacks very many edges needs less of a dip.
        """
        dip = self.dip + (lenient and self.missing > MANY_MISSING)
        both = min((widest - self.neck) / NECK_MARGIN, (dip - DIP) / DIP_MARGIN)
        return float(np.clip(max(both, 2 * (1 - self.neck / CLOSED)), -2, 1))


def measure_gap(x: np.ndarray, graph: sparse.csr_array, side: np.ndarray) -> Gap:
    """Between the rows of `x` (n, d) on either `side` (n,), with the `graph` among them."""
    if (rows := int(min(side.sum(), (~side).sum()))) < 3:
        return Gap(1.0, 0.0, rows)
    counts = np.histogram(_positions(x.astype(float), side), BINS, (-REACH, 1 + REACH))[0]
    border, widest = _cuts(graph, side)
    missing = (widest - border) / np.sqrt(graph.sum() * rows / len(side) + 1)
    dip = 0.0 if border and _only_bends(x, graph, side) else float(_dips(counts[None])[0])
    return Gap(border / (widest or 1.0), dip, rows, float(missing))


def _cuts(graph: sparse.csr_array, side: np.ndarray) -> tuple[float, float]:
    """The border's weight and the thinner set's widest cut, from a sweep across both sets."""
    height, degrees = side.astype(np.float32), graph.sum(1) + 1e-9
    border = float(~side @ (graph @ height))
    for _ in range(SMOOTHING_STEPS):
        height = 0.3 * height + 0.7 * (graph @ height) / degrees
    rank, edges = height.argsort().argsort(), graph.tocoo()
    opened = edges.data * np.sign(rank[edges.col] - rank[edges.row])
    cuts, middle = np.bincount(rank[edges.row], opened, len(side)).cumsum(), (~side).sum()
    return border, max(float(min(cuts[:middle].max(), cuts[middle - 1 :].max())), border)


def _only_bends(x: np.ndarray, graph: sparse.csr_array, side: np.ndarray) -> bool:
    """Whether the rows may follow one curve, which any straight line sees as crowded at its ends.

    Where neighbours are close, for the distance between the sets, a gap stretches the edges across.
    """
    starts, ends = graph.nonzero()
    lengths = []
    for sets in range(3):  # of an edge's ends, so many are on `side`
        edges = np.flatnonzero(side[starts].astype(int) + side[ends] == sets)
        edges = edges[:: 1 + len(edges) // MEASURED_EDGES]
        gaps = np.linalg.norm(x[starts[edges]] - x[ends[edges]], axis=1)
        lengths.append(np.median(gaps) if len(edges) else np.inf)
    within, apart = max(lengths[::2]), np.linalg.norm(x[side].mean(0) - x[~side].mean(0))
    return bool(within < CLOSE * apart and lengths[1] < STRETCH * within)


def _positions(x: np.ndarray, side: np.ndarray) -> np.ndarray:
    """Along Fisher's discriminant, with the sets' medians at 0 and 1.

    Each row is placed by a fit that leaves it out: in many dimensions any two sets can be parted.
    """
    x, target = x - x.mean(0), side - side.mean()
    within = x - np.where(side[:, None], x[side].mean(0), x[~side].mean(0))
    ridge = RIDGE * len(x) * within.var(0).mean() + 1e-9
    solved = np.linalg.solve(x.T @ x + ridge * np.eye(x.shape[1]), x.T).T
    leverage = (solved * x).sum(1)
    along = (solved @ (x.T @ target) - leverage * target) / (1 - leverage)
    low, high = np.median(along[~side]), np.median(along[side])
    return (along - low) / (high - low or 1.0)


@cache
def _null() -> np.ndarray:
    """Dips of flat densities. Their distribution hardly depends on the number of rows."""
    return _dips(np.random.default_rng(0).multinomial(NULL_ROWS, [1 / BINS] * BINS, NULL_DRAWS))


def _dips(counts: np.ndarray) -> np.ndarray:
    """How far a window's count lies below a count on each side, at most; roots equalise the noise."""
    totals, depths = np.pad(counts.cumsum(1), [(0, 0), (1, 0)]).astype(np.float32), []
    for width in WINDOWS:
        roots = np.sqrt(totals[:, width:] - totals[:, :-width] + 3 / 8)
        left, right = np.maximum.accumulate(roots, 1), np.maximum.accumulate(roots[:, ::-1], 1)
        depths.append((np.minimum(left, right[:, ::-1]) - roots).max(1))
    return np.sqrt(2) * np.max(depths, 0)

"""Clusters without labels: how many, by which method, and whether there are any.

Small pieces of a neighbour graph are merged, best linked first, into a tree. A given number of
clusters is a level of that tree. Otherwise the tree keeps the splits that a gap supports.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score

from workflow_lib.analysis.gaps import Gap, measure_gap
from workflow_lib.analysis.gaussians import gaussian_clusters
from workflow_lib.analysis.graph import (
    islands,
    links,
    membership,
    neighbour_graph,
    normalised_cut,
    pieces,
    refined,
)

GRAPH, MIXTURE = "graph cut", "Gaussian mixture"
PIECES, MOST_PIECES, ROWS_A_PIECE = 36, 288, 10
TREES, TREE_ROWS = 5, 50_000  # at most so many trees, with about so many rows in all
WIDEST_NECK = 0.8
NECK_SLACK = 0.3  # a neck so much wider than the data's typical one parts subtypes, not clusters
CUT_EXCESS = 2.0  # clusters that cut more times the edges than the best ones are no candidate
FEW_EDGES = 0.01  # of a cluster's; a mixture may always cut so many more
LATTICE = 30  # a column with no more values than this, each repeated, counts as discrete


@dataclass(frozen=True)
class Clustering:
    labels: np.ndarray  # (n,), numbered from the largest
    method: str
    gaps: tuple[Gap, ...] = ()  # between the clusters; with one cluster, the split that failed
    agreement: float = 1.0  # the mean ARI with the trees from other random starts


@dataclass
class _Node:
    pieces: list[int]
    gap: Gap | None = None
    halves: list["_Node"] = field(default_factory=list)

    def pruned(self, *rule: Any) -> tuple[float, list["_Node"], list[Gap]]:
        """The subtree with the most evidence: that sum, its leaves and its gaps. See `Gap`."""
        if self.gap:
            (a, left, first), (b, right, second) = (half.pruned(*rule) for half in self.halves)
            if (evidence := self.gap.evidence(*rule) + a + b) > 0:
                return evidence, left + right, [self.gap, *first, *second]
        return 0.0, [self], []


def find_clusters(
    x: np.ndarray, count: int | None, seed: int, graph: sparse.csr_array | None = None
) -> Clustering:
    """`count` clusters of rows `x` (n, d), or as many as have gaps between them, perhaps one.

    `graph` is the `neighbour_graph` of `x`, if it is at hand.
    """
    rng = np.random.default_rng(seed)
    if count is None and (steps := lattice_steps(x)).any():
        # The space between two values of a discrete column is no gap between clusters.
        spread = find_clusters(x + steps * (rng.random(x.shape) - 0.5), None, seed)
        sharp = find_clusters(x, int(spread.labels.max()) + 1, seed, graph)
        return replace(sharp, gaps=spread.gaps)
    if count == 1 or len(x) < 3:
        return Clustering(np.arange(len(x)) % (count or 1), GRAPH)
    if (apart := islands(x)).any() and apart.max() < (count or np.inf):
        found = _cut(x[apart == 0], count and count - apart.max(), None, seed)
        labels = -apart
        labels[apart == 0] = found.labels
        return replace(found, labels=by_size(labels), gaps=found.gaps * int(found.labels.any()))
    return _cut(x, count, graph, seed)


def _cut(x: np.ndarray, count: int | None, graph: sparse.csr_array | None, seed: int) -> Clustering:
    if count == 1:
        return Clustering(np.zeros(len(x), int), GRAPH)
    graph, rng = neighbour_graph(x) if graph is None else graph, np.random.default_rng(seed)
    trees = range(int(np.clip(TREE_ROWS // len(x), 1, TREES)))
    if count is None:
        runs = [_with_gaps(x, graph, rng) for _ in trees]
    else:
        runs = [Clustering(labels, GRAPH) for labels in _levels(x, graph, count, len(trees), rng)]
    found = _most_typical(runs)
    labels = gaussian_clusters(x, found.labels, seed) if found.labels.any() else None
    allowed = CUT_EXCESS * normalised_cut(graph, found.labels) + FEW_EDGES
    if labels is not None and normalised_cut(graph, labels) < allowed:
        found = replace(found, labels=labels, method=MIXTURE)
    return replace(found, labels=by_size(found.labels))


def by_size(labels: np.ndarray) -> np.ndarray:
    """The same clusters, numbered from the largest."""
    _, places, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    return (-sizes).argsort(kind="stable").argsort()[places]


def lattice_steps(x: np.ndarray) -> np.ndarray:
    """The usual spacing (d,) of each discrete column's values; 0 for the other columns."""
    spacings = (np.diff(np.unique(column)) for column in x.T)
    most = min(LATTICE, len(x) // 4)
    return np.array([np.median(gaps) if 0 < len(gaps) < most else 0.0 for gaps in spacings])


def _merges(
    x: np.ndarray, graph: sparse.csr_array, labels: np.ndarray, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, int, int]]:
    """Each level's labels, with the two parts a < b that are merged next, as a."""
    while labels.any():
        if not (ratios := links(graph, labels)).any():  # then Ward's rule joins the graph's parts
            sizes = np.bincount(labels)
            means = membership(labels).T @ x / sizes[:, None]
            ratios = -cdist(means, means, "sqeuclidean") / (1 / sizes + 1 / sizes[:, None])
        pairs = np.triu_indices(len(ratios), 1)
        a, b = (int(side[ratios[pairs].argmax()]) for side in pairs)
        yield labels, a, b
        labels = refined(graph, np.where(labels == b, a, labels - (labels > b)), rng, 5)


def _levels(
    x: np.ndarray, graph: sparse.csr_array, count: int, trees: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """`count` clusters from trees of many pieces and of few, less those that cut far more edges."""
    few, found = min(2 * count + 5, len(x)), []
    for size in np.geomspace(max(few, min(PIECES, len(x) // ROWS_A_PIECE)), few, trees):
        start = pieces(x, graph, round(size), rng)
        levels = (labels for labels, *_ in _merges(x, graph, start, rng) if labels.max() < count)
        found.append(refined(graph, next(levels, start), rng))
    cuts = np.array([normalised_cut(graph, labels) for labels in found])
    return [
        labels for labels, cut in zip(found, cuts, strict=True) if cut <= CUT_EXCESS * cuts.min()
    ]


def _with_gaps(
    x: np.ndarray, graph: sparse.csr_array, rng: np.random.Generator, most: int = PIECES
) -> Clustering:
    start = pieces(x, graph, min(max(len(x) // ROWS_A_PIECE, 4), most, len(x)), rng)
    nodes = [_Node([piece]) for piece in range(start.max() + 1)]
    for labels, a, b in _merges(x, graph, start, rng):
        rows = np.flatnonzero((labels == a) | (labels == b))
        gap = measure_gap(x[rows], graph[rows][:, rows], labels[rows] == a)
        nodes[a] = _Node(nodes[a].pieces + nodes[b].pieces, gap, [nodes[a], nodes[b]])
        del nodes[b]
    (root,) = nodes
    if not (gaps := root.pruned(WIDEST_NECK, False)[2]):
        return Clustering(np.zeros(len(x), int), GRAPH, (root.gap,) if root.gap else ())
    typical = np.average([gap.neck for gap in gaps], weights=[gap.rows for gap in gaps])
    _, leaves, gaps = root.pruned(min(typical + NECK_SLACK, WIDEST_NECK), True)
    if 2 * len(leaves) > most < min(MOST_PIECES, len(x) // ROWS_A_PIECE):
        return _with_gaps(x, graph, rng, 2 * most)
    labels = np.empty(len(root.pieces), int)
    for label, leaf in enumerate(leaves):
        labels[leaf.pieces] = label
    return Clustering(refined(graph, labels[start], rng), GRAPH, tuple(gaps))


def _most_typical(runs: list[Clustering]) -> Clustering:
    if len(runs) == 1:
        return replace(runs[0], agreement=np.nan)
    scores = np.zeros((len(runs), len(runs)))
    for a, b in zip(*np.triu_indices(len(runs), 1), strict=True):
        scores[a, b] = scores[b, a] = adjusted_rand_score(runs[a].labels, runs[b].labels)
    # A tree may miss a faint gap, but seldom makes one up: two that find clusters overrule the rest.
    split = np.array([run.labels.any() for run in runs])
    best = (scores.sum(1) + len(runs) * split * (split.sum() >= 2)).argmax()
    return replace(runs[best], agreement=float(scores[best].sum() / (len(runs) - 1)))

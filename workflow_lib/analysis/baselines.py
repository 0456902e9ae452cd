"""What scikit-learn's plain methods make of the same rows."""

import warnings
from collections.abc import Callable

import numpy as np
from scipy.cluster import hierarchy
from sklearn.cluster import KMeans
from sklearn.manifold import spectral_embedding
from sklearn.metrics import pairwise_distances, silhouette_score
from sklearn.neighbors import kneighbors_graph

from workflow_lib.analysis.clustering import by_size
from workflow_lib.analysis.layout import voted

PLAIN = ("k-means", "Ward", "spectral")
MOST_ROWS, SILHOUETTE_ROWS = 5000, 1500  # the others follow their neighbours
MOST_CLUSTERS = 15  # that the silhouette chooses among
NEIGHBOURS = 12


def plain_clusters(x: np.ndarray, count: int | None, seed: int) -> dict[str, np.ndarray]:
    """Each method's labels (n,) of rows `x` (n, d).

    Without a `count`, each takes the number with the best silhouette, which cannot be one.
    """
    rows, rest = np.split(np.random.default_rng(seed).permutation(len(x)), [MOST_ROWS])
    some, tried = x[rows], range(2, min(MOST_CLUSTERS, len(x) // 3) + 1)
    gaps = pairwise_distances(some[:SILHOUETTE_ROWS])

    def silhouette(labels: np.ndarray) -> float:
        scored = labels[:SILHOUETTE_ROWS]
        return silhouette_score(gaps, scored, metric="precomputed") if np.ptp(scored) else -1.0

    found = {}
    with warnings.catch_warnings(action="ignore"):  # of a graph in parts, or of repeated rows
        for method, cut in zip(PLAIN, _methods(some, count or tried[-1], seed), strict=True):
            labels = np.empty(len(x), int)
            labels[rows] = cut(count or max(tried, key=lambda k: silhouette(cut(k, 2))), 10)
            if len(rest):
                labels[rest] = voted(labels[rows], some, x[rest])
            found[method] = by_size(labels)
    return found


def _methods(x: np.ndarray, most: int, seed: int) -> list[Callable[[int, int], np.ndarray]]:
    """Each takes the number of clusters and of k-means starts. All numbers share the costly part."""
    tree = hierarchy.ward(x)
    graph = kneighbors_graph(x, min(NEIGHBOURS, len(x) - 1), include_self=True)
    vectors = spectral_embedding(
        (graph + graph.T) / 2,
        n_components=min(most, len(x) - 2),
        drop_first=False,
        random_state=seed,
    )

    def k_means(points: np.ndarray, count: int, starts: int) -> np.ndarray:
        return KMeans(count, n_init=starts, random_state=seed).fit_predict(points)

    return [
        lambda count, starts: k_means(x, count, starts),
        lambda count, _: hierarchy.fcluster(tree, count, "maxclust"),
        lambda count, starts: k_means(vectors[:, :count], count, starts),
    ]

"""The neighbour graph of some rows, and the moves that cut it into parts with few edges between."""

import math
import warnings
from collections import Counter

import numpy as np
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.neighbors import NearestNeighbors

FEWEST_NEIGHBOURS, MOST_NEIGHBOURS = 5, 15
CANDIDATES = 3  # times as many rows are ranked again by local scale
MOAT = 2.0  # the nearest row outside an island is so many times as far as any inside
ISLAND_ROWS = 20_000  # among more rows, no islands are sought
WALKS, WALK_STEPS = 48, 12


def neighbour_graph(x: np.ndarray) -> sparse.csr_array:
    """Symmetric weights (n, n) among rows `x` (n, d): the sum of two nearest-neighbour graphs.

    In many dimensions, rows near the mean are everyone's neighbours, and glue clusters together.
    Both graphs therefore use conformal metrics, which keep angles: the first that of a sphere,
    by stereographic projection, and the second also divides by each row's local scale.
    """
    count = min(int(np.clip(math.sqrt(len(x)), FEWEST_NEIGHBOURS, MOST_NEIGHBOURS)), len(x) - 1)
    centred = x - x.mean(0)
    squares = np.square(centred).sum(1, keepdims=True)
    radius = float(np.median(squares)) or 1.0
    sphere = np.hstack([2 * math.sqrt(radius) * centred, squares - radius]) / (squares + radius)
    search = NearestNeighbors(n_neighbors=min(CANDIDATES * count, len(x) - 1)).fit(sphere)
    gaps, near = search.kneighbors()
    ranks = (gaps**2 / (gaps[:, count - 1] + 1e-12)[near]).argsort(1, kind="stable")[:, :count]
    ends = np.hstack([near[:, :count], np.take_along_axis(near, ranks, 1)])
    starts = np.arange(len(x)).repeat(2 * count)
    edges = sparse.csr_array(
        (np.ones(ends.size, np.float32), (starts, ends.ravel())), (len(x), len(x))
    )
    return edges + edges.T


def islands(x: np.ndarray) -> np.ndarray:
    """Labels (n,) from 1 for sets of 5 to 15 rows far from all others; 0 for the rest.

    Such a set is too small for the graph, where each of its rows needs neighbours outside it.
    """
    labels = np.zeros(len(x), int)
    if not 4 * MOST_NEIGHBOURS <= len(x) <= ISLAND_ROWS:
        return labels
    gaps, near = NearestNeighbors(n_neighbors=MOST_NEIGHBOURS + 1).fit(x).kneighbors(x)
    far = np.maximum(MOAT * gaps[:, :-1], (MOAT + 1) * np.median(gaps[:, -1]))
    rows, last = np.nonzero(gaps[:, 1:] > far)
    seen = Counter(frozenset(near[row, : k + 1]) for row, k in zip(rows, last, strict=True))
    for members, witnesses in seen.items():
        if 2 * witnesses > len(members) >= FEWEST_NEIGHBOURS and not labels[list(members)].any():
            labels[list(members)] = labels.max() + 1
    return labels if (labels > 0).mean() <= 1 / 4 else 0 * labels


def membership(labels: np.ndarray) -> sparse.csr_array:
    """(n, parts), with a 1 where a row lies in a part."""
    places = np.arange(len(labels)), labels
    return sparse.csr_array((np.ones(len(labels), np.float32), places))


def links(graph: sparse.csr_array, labels: np.ndarray) -> np.ndarray:
    """The weight (parts, parts) between two parts over the product of their degrees; 0 within."""
    members = membership(labels)
    between = (members.T @ graph @ members).toarray().astype(float)
    ratios = between / np.outer(between.sum(1), between.sum(1))
    np.fill_diagonal(ratios, 0)
    return ratios


def pieces(
    x: np.ndarray, graph: sparse.csr_array, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Labels (n,) of `count` small parts: k-means on noise that has diffused along the edges.

    The rows `x` diffuse with it, and keep a part together where the noise does not reach far.
    """
    degrees = graph.sum(1)[:, None]
    values = np.hstack([rng.standard_normal((len(x), WALKS)), x], dtype=np.float32)
    for _ in range(WALK_STEPS):
        values = 0.8 * (graph @ values) / degrees + 0.2 * values
    values -= values.mean(0)
    noise, places = values[:, :WALKS], values[:, WALKS:]
    noise /= np.linalg.norm(noise, axis=1, keepdims=True) + 1e-30
    places /= np.sqrt(places.var(0).sum()) + 1e-30
    with warnings.catch_warnings(action="ignore"):  # a clique is one point by now, so one part
        labels = KMeans(count, random_state=rng.integers(2**31), max_iter=20).fit_predict(values)
    return refined(graph, np.unique(labels, return_inverse=True)[1], rng)


def refined(
    graph: sparse.csr_array, labels: np.ndarray, rng: np.random.Generator, sweeps: int = 20
) -> np.ndarray:
    """Move rows to the parts that lower the normalised cut most (Dhillon, Guan and Kulis 2007).

    A sweep moves only some rows, or two neighbours would swap for ever. No part is emptied.
    """
    degrees, rows, count = graph.sum(1), np.arange(len(labels)), labels.max() + 1
    towards = (graph @ membership(labels)).toarray()
    for _ in range(sweeps):
        volumes = np.bincount(labels, degrees)
        inside = np.bincount(labels, towards[rows, labels]) / volumes
        border = np.flatnonzero(towards[rows, labels] < degrees)
        best = ((2 * towards[border] - degrees[border, None] * inside) / volumes).argmax(1)
        moves = (best != labels[border]) & (rng.random(len(border)) < 0.7)
        moved, after = border[moves], labels.copy()
        after[moved] = best[moves]
        if not len(moved) or not np.bincount(after, minlength=count).all():
            break
        change = np.eye(count, dtype=np.float32)
        towards += graph[moved].T @ (change[after[moved]] - change[labels[moved]])
        labels = after
    return labels


def normalised_cut(graph: sparse.csr_array, labels: np.ndarray) -> float:
    """The sum over parts of the share of their edges that leave them."""
    members = membership(labels)
    between = (members.T @ graph @ members).toarray()
    return float((1 - between.diagonal() / between.sum(1)).sum())

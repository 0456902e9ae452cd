"""A map of the rows in two dimensions, and values for new rows from their nearest known ones."""

import numpy as np
from scipy import sparse
from sklearn.neighbors import NearestNeighbors

from workflow_lib.analysis.graph import neighbour_graph
from workflow_lib.linear.pca import PrincipalComponents

DRAWN_ROWS = 5000  # are laid out; the others are placed among them
STEPS, REPELLED, RATE = 1200, 3, 0.5
VOTERS = 10


def layout(x: np.ndarray, graph: sparse.csr_array, rng: np.random.Generator) -> np.ndarray:
    """Places (n, 2) for the rows `x` (n, d) of a `graph`. Only nearness in them has meaning.

    From the first two principal components, edges attract and random pairs repel, under the Cauchy
    kernel of t-SNE and with the negative sampling of UMAP. Points are complex numbers here.
    """
    if len(x) > DRAWN_ROWS:
        some = x[rng.permutation(len(x))[:DRAWN_ROWS]]
        return averaged(layout(some, neighbour_graph(some), rng), some, x)
    start = PrincipalComponents.fit(x, 2).transform(x)[:, [0, -1]]  # the rows may lie on a line
    start = 4 * start / (start[:, 0].std() or 1) + rng.normal(0, 0.01, start.shape)
    points = (start @ [1, 1j]).astype(np.complex64)
    slots = graph.indices.repeat(graph.data.astype(int))  # each row's neighbours, by weight
    degrees = graph.sum(1).astype(int)
    firsts = degrees.cumsum() - degrees
    for rate in np.linspace(RATE, 0, STEPS, endpoint=False, dtype=np.float32):
        pull = points[slots[firsts + (rng.random(len(x)) * degrees).astype(int)]] - points
        push = points - points[rng.integers(len(x), size=(REPELLED, len(x)))]
        squares = push.real**2 + push.imag**2
        points += rate * (2 * pull / (1 + pull.real**2 + pull.imag**2))
        points += rate * (push * (2 / ((squares + 0.05) * (1 + squares)))).sum(0)
    return np.column_stack([points.real, points.imag]).astype(float)


def _nearest(known: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Weights that sum to 1, and rows of `known`, (n, VOTERS) each. An equal row takes all."""
    search = NearestNeighbors(n_neighbors=min(VOTERS, len(known))).fit(known.astype(float))
    gaps, near = search.kneighbors(x.astype(float))
    weights = 1 / (gaps**2 + 1e-20)
    return weights / weights.sum(1, keepdims=True), near


def averaged(values: np.ndarray, known: np.ndarray, x: np.ndarray) -> np.ndarray:
    """For each row of `x`, the weighted mean of the `values` of its nearest `known` rows."""
    weights, near = _nearest(known, x)
    return np.einsum("nk,nkd->nd", weights, values[near])


def voted(labels: np.ndarray, known: np.ndarray, x: np.ndarray) -> np.ndarray:
    """For each row of `x`, the weighted vote of the `labels` of its nearest `known` rows."""
    weights, near = _nearest(known, x)
    votes = labels[near]
    support = ((votes[:, :, None] == votes[:, None]) * weights[:, None]).sum(2)
    return votes[np.arange(len(x)), support.argmax(1)]

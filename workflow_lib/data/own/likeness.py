"""Finds rows that are copies of each other, or far more alike than the rest."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from workflow_lib.data.own.data import Matrix, dense

SKETCHED = 128  # features, at most, on which rows are compared
NEIGHBOURS = 40  # at most; a set of near-equal rows is at most two thirds of that
PROBES = 60  # rows that are tried before all are
FEWEST_CLEAR = 0.15  # of the rows; see `near_equal`
SURPRISE = 5.0  # of a gap between neighbours; among independent rows it is exponential, of mean 1


@dataclass(frozen=True)
class Sketch:
    """Some of the features, scaled so that no wild cell or unit decides a distance."""

    z: np.ndarray  # (n, features), float32, without gaps
    features: np.ndarray  # their places in a row
    graded: np.ndarray  # (features,): whether each takes more than a few values
    steps: np.ndarray  # (features,): the least difference between two values

    @classmethod
    def of(cls, x: Matrix) -> "Sketch":
        flat = x if x.ndim == 2 else x.reshape(len(x), -1)
        some = flat[:: max(1, flat.shape[0] // 200)]
        if sparse.issparse(x):
            features = np.sort(np.argsort(-np.bincount(some.indices))[:SKETCHED])
        else:
            order = np.random.default_rng(0).permutation(flat.shape[1])
            features = np.sort(order[:SKETCHED])
        ordered = np.sort(dense(some[:, features]), axis=0)  # NaN sorts last
        last = ((~np.isnan(ordered)).sum(0) - 1).clip(0)
        places = (np.array([[0.1], [0.5], [0.9]]) * last).round().astype(int)
        low, middle, high = np.take_along_axis(ordered, places, 0)
        spread = np.where(high > low, high - low, np.inf)
        if x.ndim > 2:  # pixels share one unit
            spread[:] = (high - low).max() or 1
        z = dense(flat[:, features]) if sparse.issparse(x) else flat.take(features, 1)
        z = ((z - middle) / spread).astype(np.float32).clip(-2, 2)
        z[np.isnan(z)] = 0
        gaps = np.diff(ordered, axis=0)
        graded = ((gaps > 0).sum(0) >= 8) & (high > middle) & (middle > low)
        return cls(z, features, graded, gaps.min(0, initial=1e30, where=gaps > 0) / spread)

    def smooth(self, rows: np.ndarray) -> np.ndarray:
        """The graded features. Coarse ones are spread over their steps, as a lattice has gaps too."""
        z, steps = self.z[rows].compress(self.graded, 1), self.steps[self.graded]
        coarse = np.flatnonzero(steps > 0.02)
        z[:, coarse] += steps[coarse] * np.random.default_rng(0).random((len(z), len(coarse)))
        return z


def originals(x: Matrix) -> np.ndarray:
    """(n,): for each row, the first one that equals it."""
    if sparse.issparse(x):
        parts = map(slice, x.indptr[:-1], x.indptr[1:])
        keys = (hash((x.indices[part].tobytes(), x.data[part].tobytes())) for part in parts)
    else:
        keys = (hash(sample.tobytes()) for sample in x)
    first: dict[int, int] = {}
    return np.array([first.setdefault(key, row) for row, key in enumerate(keys)])


def linked(groups: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Groups (n,), numbered from 0 and joined wherever they hold a row of `first` and its `second`."""
    size = groups.max() + 1
    links = sparse.coo_array((np.ones(len(first)), (groups[first], groups[second])), (size, size))
    return np.unique(connected_components(links, directed=False)[1][groups], return_inverse=True)[1]


@dataclass(frozen=True)
class Neighbours:
    """The nearest other rows of some rows, and how many of them are set apart by a gap."""

    rows: np.ndarray  # (m, k), nearest first
    distances: np.ndarray  # (m, k)
    count: np.ndarray  # (m,); 0 if there is no such gap

    @classmethod
    def of(cls, z: np.ndarray, queries: np.ndarray) -> "Neighbours":
        """Among independent rows in D dimensions, j log(d[j+1] / d[j]) is exponential of mean 1/D.

        So each gap is measured against the mean of those beyond it, whatever D is.
        """
        k, halves, found = min(NEIGHBOURS, len(z) // 2), np.einsum("ij,ij->i", z, z) / 2, []
        for some in np.array_split(queries, 1 + len(queries) * len(z) // 2**22):
            scores = halves - z[some] @ z.T
            scores[np.arange(len(some)), some] = np.inf
            rows = np.argpartition(scores, k, axis=1)[:, :k]
            squares = 2 * (np.take_along_axis(scores, rows, 1) + halves[some, None])
            order = squares.argsort(1)
            found.append([np.take_along_axis(part, order, 1) for part in (rows, squares)])
        rows, squares = map(np.concatenate, zip(*found, strict=True))
        distances = np.sqrt(squares.clip(1e-5 * halves.mean() + 1e-30))  # above rounding error
        gaps = np.diff(np.log(distances)) * np.arange(1, k)
        beyond = gaps[:, :0:-1].cumsum(1)[:, ::-1] / np.arange(k - 2, 0, -1)
        surprise = (gaps[:, :-1] / beyond.clip(1e-6))[:, : 2 * k // 3]
        return cls(rows, distances, np.where(surprise.max(1) > SURPRISE, surprise.argmax(1) + 1, 0))

    def keys(self, queries: np.ndarray) -> np.ndarray:
        """(m,): equal for rows that are set apart with the same others; 0 for any other row."""
        inside = np.arange(self.rows.shape[1]) < self.count[:, None]
        return (((self.rows + 1) ** 3 * inside).sum(1) + (queries + 1) ** 3) * (self.count > 0)


def near_equal(z: np.ndarray) -> tuple[np.ndarray, float]:
    """Sets (n,) of near-equal rows among the distinct rows `z`, and the share of rows that are clear.

    A row is clear if a gap sets it apart with the same others as its nearest row. The rest
    are taken to lie in sets of the usual size too.
    """
    rows = np.arange(len(z))
    probes = np.random.default_rng(0).permutation(len(z))[:PROBES]
    tried = Neighbours.of(z, probes)
    keys, nearest = tried.keys(probes)[tried.count > 0], tried.rows[tried.count > 0, 0]
    if len(keys) < FEWEST_CLEAR * len(probes):
        return rows, 0
    if (keys == Neighbours.of(z, nearest).keys(nearest)).sum() < FEWEST_CLEAR * len(probes):
        return rows, 0
    found = Neighbours.of(z, rows)
    keys, ranks = found.keys(rows), np.arange(found.rows.shape[1])
    if not (clear := (keys > 0) & (keys == keys[found.rows[:, 0]])).any():
        return rows, 0
    usual, count = np.median(found.count[clear]), found.count
    inner = found.distances[clear, count[clear] - 1]
    near = found.distances <= np.quantile(inner, 0.75)
    count = np.where(clear & (count <= 3 * usual), count, usual)
    inside = ranks < count[:, None]
    first, second = np.nonzero(inside)[0], found.rows[inside]
    mutual = np.isin(first * len(z) + second, second * len(z) + first)
    kept = mutual | (near & (ranks == 0))[inside]
    return linked(rows, first[kept], second[kept]), float(clear.mean())


def serial_likeness(z: np.ndarray, y: np.ndarray) -> float:
    """The mean squared distance of a row to the next of its class, over that to a random one."""
    classes = [z[y == label][:2000] for label in np.unique(y)]
    steps = sum(np.square(np.diff(rows, axis=0)).sum() for rows in classes)
    return float(steps / sum(2 * len(rows) * rows.var(0).sum() for rows in classes))

"""A Gaussian mixture, which places borders better than a graph where the clusters are Gaussian."""

import warnings

import numpy as np
from sklearn.mixture import GaussianMixture

MOST_COLUMNS, MOST_ROWS = 20, 5000
RIDGE = 1e-3  # of the mean variance
HEAVIEST_TAILS = 1.25  # Mardia's kurtosis, over a Gaussian's


def gaussian_clusters(x: np.ndarray, start: np.ndarray, seed: int) -> np.ndarray | None:
    """Labels (n,) of a mixture that starts from the clusters `start`; None if it does not fit.

    BIC chooses between one covariance for all and one for each.
    """
    count, dim = start.max() + 1, x.shape[1]
    if dim > MOST_COLUMNS or len(x) < count * (dim + 2):
        return None
    x = x.astype(float)
    means = np.array([x[start == cluster].mean(0) for cluster in range(count)])
    ridge = RIDGE * x.var(0).mean()
    residuals = x - means[start]
    precision = np.linalg.inv(residuals.T @ residuals / len(x) + ridge * np.eye(dim))
    some = x[np.random.default_rng(seed).permutation(len(x))[:MOST_ROWS]]
    with warnings.catch_warnings(action="ignore"):  # an unfinished fit is judged like any other
        mixtures = [
            GaussianMixture(
                count,
                covariance_type=kind,
                reg_covar=ridge,
                init_params="random_from_data",
                weights_init=np.bincount(start) / len(x),
                means_init=means,
                precisions_init=precisions,
                random_state=seed,
            ).fit(some)
            for kind, precisions in (("tied", precision), ("full", np.stack([precision] * count)))
        ]
    best = min(mixtures, key=lambda mixture: mixture.bic(some))
    labels = best.predict(x)
    roots = np.broadcast_to(best.precisions_cholesky_, (count, dim, dim))
    squares = np.concatenate(
        [np.square((x[labels == k] - best.means_[k]) @ roots[k]).sum(1) for k in range(count)]
    )
    kurtosis = np.square(squares).mean() / squares.mean() ** 2 * dim / (dim + 2)
    return labels if len(set(labels)) == count and kurtosis < HEAVIEST_TAILS else None

"""PCA, FastICA and noisy ICA on data whose sources are known. Each part returns arrays to draw."""

import warnings
from itertools import product

import numpy as np
from sklearn.decomposition import FastICA
from sklearn.exceptions import ConvergenceWarning

from workflow_lib.data.mixtures import (
    ARMS,
    TRUE_LAWS,
    cross_and_square,
    crossed_cloud,
    gaussian_cloud,
    random_model,
)
from workflow_lib.evaluation.rows import Rows
from workflow_lib.linear.ica import NoisyICA
from workflow_lib.linear.pca import PrincipalComponents
from workflow_lib.linear.settings import FitSettings, ImageSettings
from workflow_lib.studies.ica.separation import matched, neighbour_accuracy

Arrays = dict[str, np.ndarray]
CLOUDS = {"crossed": crossed_cloud, "Gaussian": gaussian_cloud}


def fast_ica(x: np.ndarray, sources: int, seed: int) -> np.ndarray:
    """The vectors (sources, features) of scikit-learn's FastICA, converged or not."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return FastICA(sources, random_state=seed).fit(x).mixing_.T


def clouds(rows: Rows, size: int, fit: FitSettings, seed: int) -> Arrays:
    """Two clouds with one covariance: each method's axes, and its resampled points."""
    rng, arrays, covariances = np.random.default_rng([seed, 0]), {}, []
    for name, draw in CLOUDS.items():
        x, fresh = draw(size, rng), draw(size, rng)
        pca = PrincipalComponents.fit(x)
        axes = np.sqrt(pca.variances)[:, None] * pca.components
        ica = NoisyICA(2, "BG", random_state=seed, **fit.model_dump()).fit(x)
        results = {
            "PCA": (axes, pca.mean + rng.standard_normal((size, 2)) @ axes),
            "BG": (ica.mixing_.T, ica.sample(size, seed)),
        }
        arrays[f"{name} points"] = x
        covariances.append(axes.T @ axes)
        for method, (vectors, resampled) in results.items():
            vectors, angles = matched(ARMS, vectors)
            apart = neighbour_accuracy(fresh, resampled)
            rows.add(method, {"angle": angles.mean(), "told apart": apart}, dataset=f"{name} cloud")
            arrays |= {f"{name} {method} axes": vectors, f"{name} {method} points": resampled}
    gap = np.linalg.norm(covariances[0] - covariances[1]) / np.linalg.norm(covariances[0])
    rows.add("PCA", {"covariance gap": float(gap)}, dataset="both clouds")
    return arrays


def images(rows: Rows, settings: ImageSettings, fit: FitSettings, seed: int) -> Arrays:
    """The cross and the square at each size and noise. All methods see the same images."""
    rng, arrays = np.random.default_rng([seed, 1]), {}
    for n, noise in product(settings.sizes, settings.noises):
        truth = cross_and_square(noise, settings.mu, settings.alpha)
        x, sources = truth.sample(n, rng)
        pca = PrincipalComponents.fit(x)
        found = {
            "known sources": np.linalg.lstsq(sources - sources.mean(0), x)[0],
            "PCA": pca.components[:2],
            "FastICA": fast_ica(x, 2, seed),
        }
        for law in settings.laws:
            found[law] = NoisyICA(2, law, random_state=seed, **fit.model_dump()).fit(x).mixing_.T
        cell = {"dataset": "images", "n": n, "σ": noise}
        for method, vectors in found.items():
            arrays[f"{method} {n} {noise}"], angles = matched(truth.vectors, vectors)
            rows.add(method, {"angle": angles.mean()}, **cell)
        rows.add("PCA", {"eigenvalue gap": pca.variances[1] / pca.variances[2]}, **cell)
        arrays |= {f"examples {n} {noise}": x[:8], f"spectrum {n} {noise}": pca.cumulative}
    return arrays | {"truth": truth.vectors}


def recovery(rows: Rows, size: int, fit: FitSettings, seed: int) -> None:
    """Each law on its own simulated data."""
    rng = np.random.default_rng([seed, 2])
    for law in TRUE_LAWS:
        truth = random_model(law, 3, 16, 0.5, rng)
        x, _ = truth.sample(size, rng)
        ica = NoisyICA(3, law, random_state=seed, **fit.model_dump()).fit(x)
        vectors, angles = matched(truth.vectors, ica.mixing_.T)
        lengths = np.linalg.norm(vectors, axis=1) / np.linalg.norm(truth.vectors, axis=1)
        found = {"angle": angles.mean(), "length": lengths.mean(), "σ": ica.noise_variance_**0.5}
        true = {"angle": 0.0, "length": 1.0, "σ": float(np.sqrt(truth.variance))}
        rows.add(law, found | ica.law_.canonical(), dataset="own law")
        rows.add(law, true | truth.law.canonical(), dataset="own law, truth")

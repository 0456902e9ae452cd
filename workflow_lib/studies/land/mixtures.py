"""LAND and Gaussian mixtures on a latent space, and the one scorer of both."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from scipy.special import logsumexp
from scipy.stats import multivariate_normal
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import KNeighborsClassifier
from torch import Tensor

from workflow_lib import geometry
from workflow_lib.data.splits import Samples
from workflow_lib.evaluation.clusters import matched_f1
from workflow_lib.evaluation.rows import Rows
from workflow_lib.evaluation.timing import clock
from workflow_lib.methods import is_failure, own_code
from workflow_lib.models.latent_space import LatentSpace
from workflow_lib.runtime import progress
from workflow_lib.studies.land.settings import CLASSIFIER, LAND, NEIGHBOURS, Fit, MixtureSettings
from workflow_lib.studies.land.timing import Round, recording
from workflow_lib.studies.shared.own_metric import load_metric

MOST_COMPONENTS = 8  # that BIC chooses from
MARGIN = 0.08  # of the figures' grid around the codes
DEVIATIONS, CURVE_STEPS = 2.0, 41  # each principal curve spans ± this many SD


@dataclass(frozen=True)
class Mixture:
    """A fitted mixture of either kind."""

    weights: np.ndarray  # (K,)
    means: np.ndarray  # (K, d)
    curves: np.ndarray  # (K, d, CURVE_STEPS, d), principal axes or geodesics, widest first
    peaks: np.ndarray  # (K,), log π − log C
    # Points (n, d) -> log πₖ pₖ against dz (n, K), the log volume in it (n,), and doubts (n,).
    evaluate: Callable[[Tensor], tuple[np.ndarray, np.ndarray, np.ndarray]]
    measures: dict[str, float]
    rounds: list[Round] = field(default_factory=list)  # the paper's conformal fit keeps them


def training_points(codes: Tensor, fit: Fit, settings: MixtureSettings, seed: int) -> Tensor:
    """All codes, a random sample, or k-means centres, which are unweighted as in the paper."""
    if fit.points == "sample":
        return codes[np.random.default_rng(seed).permutation(len(codes))[: settings.sample]]
    if fit.points == "all" or len(codes.unique(dim=0)) <= settings.centres:
        return codes
    centres = KMeans(settings.centres, random_state=seed).fit(codes.numpy()).cluster_centers_
    return torch.from_numpy(centres)


def count_components(space: LatentSpace, settings: MixtureSettings, seed: int) -> int:
    if settings.components:
        return settings.components
    if (classes := len(np.unique(space.labels))) > 1:
        return classes
    codes = space.codes.double().numpy()
    counts = range(1, max(1, min(MOST_COMPONENTS, len(codes) // (5 * codes.shape[1]))) + 1)
    return min(counts, key=lambda k: geometry.fit_gaussians(space.codes, k, seed).bic(codes))


def fit_gmm(points: Tensor, components: int, seed: int) -> Mixture:
    """The mixture that a LAND fit starts from."""
    began = clock()
    model = geometry.fit_gaussians(points, components, seed)
    seconds = clock() - began
    normals = list(map(multivariate_normal, model.means_, model.covariances_))

    def evaluate(z: Tensor) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        joint = np.stack([np.atleast_1d(normal.logpdf(z.numpy())) for normal in normals], 1)
        return joint + np.log(model.weights_), np.zeros(len(z)), np.zeros(len(z), bool)

    variances, vectors = np.linalg.eigh(model.covariances_)
    axes = (vectors * np.sqrt(variances)[:, None]).swapaxes(1, 2)[:, ::-1, None]
    times = np.linspace(-DEVIATIONS, DEVIATIONS, CURVE_STEPS)[:, None]
    peaks = np.log(model.weights_) - 0.5 * np.log(2 * np.pi * variances).sum(1)
    curves = model.means_[:, None, None] + times * axes
    return Mixture(model.weights_, model.means_, curves, peaks, evaluate, {"seconds": seconds})


def fit_lands(
    metric: geometry.Metric,
    points: Tensor,
    components: int,
    fit: Fit,
    settings: MixtureSettings,
    seed: int,
) -> Mixture:
    began = clock()
    rounds: list[Round] = []
    options: dict[str, Any] = {"solver": recording(rounds)} if fit == LAND else {}
    if fit.metric == "pull-back":
        options["max_elements"] = settings.pullback_elements
    with warnings.catch_warnings(action="ignore", category=geometry.ConvergenceWarning):
        land = geometry.fit_land(
            metric,
            points,
            components,
            volume=fit.volume,
            goal=fit.goal,
            nodes=(fit.points == "centres" and settings.centre_nodes) or settings.nodes,
            steps=settings.steps,
            seed=seed,
            **options,
        )
    measures = {
        "seconds": clock() - began,
        "exponent": land.exponent,
        "mass error": land.error,
        "unconverged in fit": land.unconverged,
        "fit converged": land.converged,
    }

    def evaluate(z: Tensor) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        joint, doubtful = land.log_joint(z)
        volume = torch.cat([metric.log_magnification(part) for part in z.split(1024)])
        return joint.double().numpy(), (volume * land.exponent).numpy(), doubtful.numpy()

    curves = land.principal_geodesics(DEVIATIONS, CURVE_STEPS).numpy()
    peaks = (land.weights.log() - land.log_normalisers).numpy()
    weights, means = land.weights.numpy(), land.means.numpy()
    return Mixture(weights, means, curves, peaks, evaluate, measures, rounds.copy())


def agreement(labels: np.ndarray, clusters: np.ndarray) -> dict[str, float]:
    """Nothing, where there are no classes to agree with."""
    if len(np.unique(labels)) < 2:
        return {}
    return {"ARI": adjusted_rand_score(labels, clusters), "F1": matched_f1(labels, clusters)}


def score(mixture: Mixture, space: LatentSpace, test: Samples, codes: Tensor) -> dict[str, float]:
    """Measures on the `test` samples, whose codes are `codes`."""
    joint, volume, doubtful = mixture.evaluate(codes)
    clusters = joint.argmax(1)
    squared_radii = 2 * (mixture.peaks[clusters] + volume - joint.max(1))  # vᵀΣ⁻¹v
    leading = torch.from_numpy(mixture.curves[:, 0]).flatten(0, 1).to(codes)
    decoded = space.model.decode(leading[leading.isfinite().all(1)]).flatten(1)
    x = torch.from_numpy(test.x).flatten(1).to(decoded)
    residual = torch.cdist(x, decoded).amin(1).square().mean() / x.var(0, correction=0).sum()
    at_means = space.metrics["conformal"].log_magnification(codes.new_tensor(mixture.means))
    return {
        "log-likelihood": logsumexp(joint, 1).mean(),
        **agreement(test.y, clusters),
        "median squared radius": np.median(squared_radii),
        "variance on leading curves": 1 - residual.item(),
        "log magnification at means": mixture.weights @ at_means.numpy() / np.log(10),
        "unconverged in test": doubtful.mean(),
        **mixture.measures,
    }


def matched(mixture: Mixture, baseline: Mixture) -> tuple[np.ndarray, float]:
    """The order (K,) that pairs components with `baseline`'s by their means, and the mean gap."""
    gaps = np.linalg.norm(baseline.means[:, None] - mixture.means, axis=2)
    rows, order = linear_sum_assignment(gaps)
    return order, gaps[rows, order].mean()


def compare(
    out: Path,
    rows: Rows,
    space: LatentSpace,
    test: Samples,
    fits: Sequence[Fit],
    settings: MixtureSettings,
    seed: int,
    drawn: bool,
    own: Mapping[str, Path] | None = None,
) -> dict[Fit, Mixture]:
    """Add each fit's rows, and return the mixtures that could be fitted.

    If `drawn` and d = 2, save each one's density on a grid as `<index>.npz`. `own` are the
    files of the user's metrics, by name.
    """
    test = test.take(np.random.default_rng(seed).permutation(len(test))[: settings.test_points])
    codes, components = (
        space.model.codes(torch.from_numpy(test.x)),
        count_components(space, settings, seed),
    )
    classifier = KNeighborsClassifier(min(NEIGHBOURS, len(space.codes)))
    classifier.fit(space.codes.numpy(), space.labels)
    predicted = classifier.predict(codes.numpy())
    if not fits[0].metric and (found := agreement(test.y, predicted)):  # once, with the baselines
        rows.add(CLASSIFIER, found | {"accuracy": (predicted == test.y).mean()})
    if drawn := drawn and codes.shape[1] == 2:
        shares = torch.linspace(-MARGIN, 1 + MARGIN, settings.resolution)[:, None]
        axes = torch.lerp(space.codes.amin(0), space.codes.amax(0), shares)
        grid, cell = torch.stack(torch.meshgrid(*axes.T, indexing="xy"), -1), axes.diff(dim=0)[0]
        regions = classifier.predict(grid.flatten(0, 1).numpy()).reshape(grid.shape[:2])
        np.savez(
            out / "plane.npz", grid=grid, regions=regions, codes=space.codes, labels=space.labels
        )
    fitted: dict[Fit, Mixture] = {}

    def measured(fit: Fit, file: Path | None, saved: Path) -> dict[str, float]:
        points, count = training_points(space.codes, fit, settings, seed), fit.times * components
        if fit.metric is None:
            mixture = fit_gmm(points, count, seed)
        else:
            metric = load_metric(file, space, seed) if file else space.metrics[fit.metric]
            mixture = fit_lands(metric, points, count, fit, settings, seed)
        order, gap = matched(mixture, next(iter(fitted.values()), mixture))
        measures = {"points": len(points), "components": count} | score(mixture, space, test, codes)
        if fitted:
            measures["shift of means"] = gap / space.codes.var(0).mean().sqrt().item()
        if drawn and fit.times == 1:
            stride = 2 if fit.metric == "pull-back" else 1  # its geodesics cost far more
            places = grid[::stride, ::stride]
            joint, volume, _ = mixture.evaluate(places.flatten(0, 1))
            if stride == 1:
                measures["mass on grid"] = np.exp(joint).sum() * cell.prod().item()
            if riemannian := bool(fit.metric and fit.volume == "riemannian"):
                joint = joint - np.nan_to_num(volume, nan=0, neginf=0)[:, None]
            arrays = {name: vars(mixture)[name][order] for name in ("weights", "means", "curves")}
            joint = joint.T[order].reshape(-1, *places.shape[:2]).astype(np.float32)
            np.savez(
                saved, name=fit.name, riemannian=riemannian, grid=places, joint=joint, **arrays
            )
        fitted[fit] = mixture
        return measures

    for index, fit in enumerate(progress(fits, "mixtures")):
        file = (own or {}).get(fit.metric or "")
        try:
            with own_code(file) if file else nullcontext():
                rows.add(fit.name, measured(fit, file, out / f"{index}.npz"))
        except Exception as error:
            if not (is_failure(error) or isinstance(error, ValueError)):  # such as a refused fit
                raise
            rows.fail(fit.name, str(error))
    return fitted

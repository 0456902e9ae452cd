"""Maximum-likelihood LAND mixtures, in few rounds of Logs."""

import warnings
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

import torch
from torch import Tensor

from workflow_lib.geometry._batches import as_cloud
from workflow_lib.geometry._geodesic import geodesic
from workflow_lib.geometry._land import LandMixture, in_doubt
from workflow_lib.geometry._land_logs import Solver, bind, select, solve_from
from workflow_lib.geometry._land_model import FAR, LinearModel
from workflow_lib.geometry._mean import ConvergenceWarning
from workflow_lib.geometry._metrics import Metric
from workflow_lib.geometry._rays import Guide

if TYPE_CHECKING:
    from sklearn.mixture import GaussianMixture

SUBSET = 500  # points in the early stages
RADIUS, LAST_RADIUS, SHRINK = 0.5, 0.15, 0.4  # of a mean's move, in SD of its points
NEGLIGIBLE = 1e-4  # a pair with less responsibility is solved only once in a stage
GAIN = 1e-3  # nats a point: a stage ends when a step promises less, or under one nat in all
POOR = 0.25  # a step that keeps less of its promise shrinks every radius
FEWEST_NODES, NODES_A_PARAMETER = 128, 12  # a fit on fewer nodes would fit their noise
GOOD_ERROR, NOTABLE_ERROR = 0.015, 0.05  # of the mass: to work on above, and to warn of
BROAD = 0.3  # the first nodes also cover other components' points within reach, with this weight
NEAR = 0.1  # a mean starts at the lowest √det M among this share of its component's points


@torch.no_grad()
def fit_land(
    metric: Metric,
    points: Tensor,
    components: int,
    *,
    volume: Literal["riemannian", "euclidean"] = "riemannian",
    nodes: int = 2048,
    steps: int = 10,
    seed: int = 0,
    solver: Solver = geodesic,
    **options: Any,
) -> LandMixture:
    """A mixture of `components` LANDs, at a local maximum of its likelihood on `points` (n, d).

    `volume` is what exp(−½ vᵀΣ⁻¹v) is a density against. Each normaliser is estimated on `nodes`
    nodes, or up to four times as many if its error exceeds 1.5%. The means move at most `steps`
    times in each stage. `options` go to `solver`, which has the signature of `geodesic`; its
    tolerance is 0.05 unless given. No point is dropped: one that no curve reaches is an error, and
    a ConvergenceWarning counts unconverged geodesics.
    """
    points = as_cloud("points", points)
    n, d = points.shape
    if volume not in ("riemannian", "euclidean"):
        raise ValueError(f"`volume` must be 'riemannian' or 'euclidean', not {volume!r}")
    if components < 1 or steps < 0 or nodes < FEWEST_NODES:
        raise ValueError(f"need `components` ≥ 1, `steps` ≥ 0 and `nodes` ≥ {FEWEST_NODES}")
    if (distinct := len(points.unique(dim=0))) < components * (d + 1):
        raise ValueError(
            f"{components} components in {d} dimensions need {components * (d + 1)} distinct "
            f"points, not {distinct}"
        )
    generator = torch.Generator().manual_seed(seed)
    subset = points[torch.randperm(n, generator=generator)[: max(SUBSET, 50 * components * d)]]
    bound = bind(solver, metric, subset, {"tolerance": 0.05} | options)
    land = _start(
        metric, bound, volume == "riemannian", subset, fit_gaussians(points, components, seed)
    )
    stages = [(subset, nodes // 8, RADIUS), (subset, nodes // 4, RADIUS)]
    if len(subset) < n:
        stages.append((points, nodes // 2, LAST_RADIUS))
    for part, count, radius in stages:
        count = max(count, NODES_A_PARAMETER * d * (d + 3) // 2)
        land = _stage(land, part, count, radius, steps, generator)

    def normalised(land: LandMixture, count: int) -> LandMixture:
        return land.normalised(count, int(torch.randint(2**31, (), generator=generator)))

    land = normalised(land, nodes)
    if land.error > GOOD_ERROR:  # the fit has put mass where it had no nodes: show it those
        land = normalised(
            _stage(land, part, max(count, nodes // 2), radius, steps, generator), nodes
        )
    for factor in (2, 4):
        land = normalised(land, factor * nodes) if land.error > GOOD_ERROR else land
    doubts = {
        f"{round(land.unconverged * n)} of {n} points rest on a geodesic that did not converge": (
            land.unconverged > 0
        ),
        f"the likelihood still rose after {steps} `steps`": not land.converged,
        f"its mass has an error of {land.error:.0%}, so raise `nodes`": land.error > NOTABLE_ERROR,
    }
    if reasons := "; ".join(text for text, holds in doubts.items() if holds):
        warnings.warn(f"the LAND mixture is approximate: {reasons}", ConvergenceWarning, 3)
    return land


def fit_gaussians(points: Tensor, components: int, seed: int = 0) -> "GaussianMixture":
    """The Gaussian mixture that `fit_land` starts from: the best of five runs of scikit-learn's."""
    from sklearn.mixture import GaussianMixture

    cloud = as_cloud("points", points).double().cpu().numpy()
    return GaussianMixture(
        components,
        tol=1e-4,
        reg_covar=1e-6 * cloud.var(0).mean(),
        max_iter=500,
        n_init=5,
        random_state=seed,
    ).fit(cloud)


def _start(
    metric: Metric, solver: Solver, riemannian: bool, points: Tensor, gaussians: "GaussianMixture"
) -> LandMixture:
    """A Gaussian mixture's components, each with the second moment of its points' Logs."""
    shares = torch.as_tensor(gaussians.predict_proba(points.double().cpu().numpy()).T)
    shares, components = shares.to(points.device), len(shares)
    means = (shares @ points.double() / shares.sum(1, True)).to(points)
    for k, mean in enumerate(means):  # a Euclidean mean may lie on a ridge of the metric
        near = (points - mean).norm(dim=1).argsort()[: 1 + int(NEAR * shares[k].sum())]
        candidates = torch.cat([mean[None], points[near]])
        means[k] = candidates[metric.log_magnification(candidates).nan_to_num(torch.inf).argmin()]
    ends = points.expand(components, -1, -1)
    logs = solve_from(solver, means, ends).log.view_as(ends)
    _require_reached(logs)
    unknown = torch.full_like(shares[:, 0], torch.nan)
    covariances = _moments(shares, logs.nan_to_num(0, 0, 0))
    exponents = -0.5 * ((logs.double() @ covariances.inverse()) * logs).sum(2)
    reached = (exponents / 4).exp().nan_to_num(0)  # within about twice the component's width
    spreads = _moments(shares + BROAD * reached, ends - means[:, None])
    guides = list(map(Guide, spreads, ends, exponents))
    return LandMixture(
        metric, solver, riemannian, shares.mean(1), means, covariances, guides, unknown, unknown
    )


def _moments(shares: Tensor, vectors: Tensor) -> Tensor:
    """Positive definite means (K, d, d) of v vᵀ, for weights (K, n) and `vectors` (K, n, d)."""
    vectors, shares = vectors.double(), shares + 1e-9
    moments = (vectors.mT * (shares / shares.sum(1, True))[:, None]) @ vectors
    floor = 1e-6 * moments.diagonal(0, 1, 2).mean(1, True).expand(-1, vectors.shape[2])
    return moments + floor.diag_embed()


def _require_reached(logs: Tensor) -> None:
    if lost := int((~logs.isfinite().all(2)).all(0).sum()):
        raise ValueError(
            f"no curve of finite length joins {lost} of the points to any component's mean; the "
            "metric must be finite and positive definite around them"
        )


def _stage(
    land: LandMixture,
    points: Tensor,
    count: int,
    radius: float,
    steps: int,
    generator: torch.Generator,
) -> LandMixture:
    """Trust-region steps on one set of nodes, so that the likelihood is free of sampling noise."""
    (k, d), n, means = land.means.shape, len(points), land.means
    nodes, log_weights = land.nodes(count, generator)
    ends = torch.cat([points.expand(k, -1, -1), nodes], 1)
    # A move δ shifts a mean by `units` δ.
    units = torch.linalg.cholesky(torch.stack([guide.spread for guide in land.guides]))

    def frames(means: Tensor) -> Tensor:
        return torch.linalg.cholesky_ex(land.metric.matrix(means).double()).L.mT

    first = frames(means)
    whitening = torch.linalg.cholesky(first @ land.covariances @ first.mT).inverse()

    def whitened(means: Tensor, logs: Tensor) -> Tensor:
        return (logs.double() @ (whitening @ frames(means)).mT).nan_to_num(FAR, FAR, FAR)

    paths = solve_from(land.solver, means, ends)
    logs, converged = paths.log.view_as(ends), paths.converged.view(k, -1)
    _require_reached(logs[:, :n])
    slopes = (-whitening @ first @ units)[:, None].expand(-1, ends.shape[1], -1, -1)
    identity = torch.eye(d).to(units).expand(k, -1, -1)
    model = LinearModel(whitened(means, logs), slopes, log_weights, land.weights.log(), identity)
    model, _ = model.maximised()
    live = torch.ones_like(converged)
    live[:, :n] = model.log_joint().softmax(0) > NEGLIGIBLE
    # A stale Log would reward a mean for leaving its nodes; no density at all is a lower bound.
    model = replace(model, logs=torch.where(live[..., None], model.logs, FAR))
    paths, radii = select(paths, live.flatten()), torch.full_like(units[:, 0, 0], radius)
    for step in range(steps + 1):
        before = model.value()
        planned, moves = model.maximised(radii)
        promise = (planned.value(moves) - before).item()
        if (settled := promise < max(GAIN, 1 / n)) or step == steps:
            break
        moved = (means + (units @ moves[..., None])[..., 0]).to(means)
        paths = land.solver(moved[:, None].expand_as(ends)[live], ends[live], initial=paths)
        logs = torch.zeros_like(ends).index_put_((live,), paths.log)
        found = torch.where(live[..., None], whitened(moved, logs), model.logs)
        model = model.taught(moves, found)
        model, taken = model.improved_by(replace(planned, logs=found).maximised()[0])
        means = torch.where(taken[:, None], moved, means)
        flags = converged.index_put((live,), paths.converged)
        converged = torch.where(taken[:, None], flags, converged)
        radii = torch.where(
            taken & (model.value() - before > POOR * promise), radii, SHRINK * radii
        )
    joint, roots = model.log_joint(), (whitening @ frames(means)).mT @ model.roots
    exponents = model.exponents()[:, n:]
    masses = [joint.softmax(0) / n / model.logits.softmax(0)[:, None]]
    masses.append((exponents + log_weights).softmax(1))
    spreads = _moments(torch.cat(masses, 1), ends - means[:, None])
    return replace(
        land,
        weights=model.logits.softmax(0),
        means=means,
        covariances=torch.cholesky_inverse(torch.linalg.cholesky(roots @ roots.mT)),
        guides=list(map(Guide, spreads, nodes, exponents)),
        unconverged=in_doubt(joint.T, converged[:, :n].T).double().mean().item(),
        converged=settled,
    )

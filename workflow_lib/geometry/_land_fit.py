"""Maximum-likelihood LAND mixtures, in few rounds of Logs."""

import math
import warnings
from dataclasses import dataclass, replace
from typing import Any, Literal

import torch
from torch import Tensor

from workflow_lib.geometry._batches import as_cloud, plain
from workflow_lib.geometry._geodesic import Geodesics, geodesic
from workflow_lib.geometry._land import LandMixture, in_doubt
from workflow_lib.geometry._land_logs import Solver, bind, require_reached, select
from workflow_lib.geometry._land_model import FAR, LinearModel
from workflow_lib.geometry._land_start import cut_clusters, fit_gaussians, start
from workflow_lib.geometry._mean import ConvergenceWarning
from workflow_lib.geometry._metrics import Metric
from workflow_lib.geometry._rays import Guide, log_volume, moments

EXPONENTS = {"riemannian": 1.0, "euclidean": 0.0, "fitted": 0.0}  # γ, or where it starts
TILT = 0.6  # the change in γ that a stage's nodes can judge, over the SD of log √det M
WIDER = 2.0  # the covariance that those nodes are drawn for, beside the present one
SUBSET = 500  # points in the early stages
RADIUS, LAST_RADIUS, SHRINK = 0.5, 0.15, 0.4  # of a mean's move, in SD of its points
NEGLIGIBLE = 1e-4  # a pair with less responsibility is solved only once in a stage
GAIN = 1e-3  # nats a point: a stage ends when a step promises less, or under one nat in all
POOR = 0.25  # a step that keeps less of its promise shrinks every radius
FEWEST_NODES, NODES_A_PARAMETER = 128, 12  # a fit on fewer nodes would fit their noise
MASS, ERRORS = 0.03, 2.4  # the mass is 1 ± MASS at this many standard errors: 95% from eight sets
MORE_NODES, SURE_NODES = 8, 4096  # a normaliser may take this many times `nodes`, or this many


@dataclass(frozen=True)
class _Stage:
    """What one stage fits."""

    points: Tensor  # (n, d)
    members: Tensor  # (K, n), bool: the components that may explain each point
    nodes: int
    radius: float


@plain()
def fit_land(
    metric: Metric,
    points: Tensor,
    components: int,
    *,
    volume: Literal["riemannian", "euclidean", "fitted"] = "riemannian",
    goal: Literal["density", "clusters"] = "density",
    nodes: int = 2048,
    steps: int = 10,
    seed: int = 0,
    solver: Solver = geodesic,
    **options: Any,
) -> LandMixture:
    """A mixture of `components` LANDs, at a local maximum of its likelihood on `points` (n, d).

    `volume` is what exp(−½ vᵀΣ⁻¹v) is a density against: (√det M)^γ dz, with γ = 1, 0 or fitted in ±1.
    With the `goal` of clusters, the points are first split where the metric is large, and each
    component is fitted to one part. Each normaliser starts with `nodes` nodes and gets more until
    the mass is 1 within 3%; if it cannot be, the fit is refused with a ValueError. The means move
    at most `steps` times in each stage. `options` go to `solver`, which has the signature of
    `geodesic`; its tolerance is 0.05 unless given. No point is dropped: one that no curve reaches
    is an error, and a ConvergenceWarning counts unconverged geodesics.
    """
    points = as_cloud("points", points)
    n, d = points.shape
    if volume not in EXPONENTS:
        raise ValueError(f"`volume` must be one of {', '.join(EXPONENTS)}, not {volume!r}")
    if goal not in ("density", "clusters"):
        raise ValueError(f"`goal` must be 'density' or 'clusters', not {goal!r}")
    if components < 1 or steps < 0 or nodes < FEWEST_NODES:
        raise ValueError(f"need `components` ≥ 1, `steps` ≥ 0 and `nodes` ≥ {FEWEST_NODES}")
    if (distinct := len(points.unique(dim=0))) < components * (d + 1):
        raise ValueError(
            f"{components} components in {d} dimensions need {components * (d + 1)} distinct "
            f"points, not {distinct}"
        )
    generator = torch.Generator().manual_seed(seed)
    rows = torch.randperm(n, generator=generator)[: max(SUBSET, 50 * components * d)]
    shares, members = _shares(metric, points, components, goal, seed)
    bound = bind(solver, metric, points[rows], {"tolerance": 0.05, "order": 2} | options)
    land = start(metric, bound, EXPONENTS[volume], points[rows], shares[:, rows])
    fewest = max(FEWEST_NODES, NODES_A_PARAMETER * d * (d + 3) // 2)
    stages = [
        _Stage(points[rows], members[:, rows], max(nodes // share, fewest), RADIUS)
        for share in (8, 4)
    ]
    last = replace(stages[-1], nodes=max(nodes // 2, 2 * fewest))
    if len(rows) < n:
        stages.append(last := _Stage(points, members, last.nodes, LAST_RADIUS))
    for stage in stages:
        land = _fitted(land, stage, volume == "fitted", steps, generator)

    def normalised(land: LandMixture, count: int) -> LandMixture:
        return land.normalised(count, int(torch.randint(2**31, (), generator=generator)))

    land = normalised(land, count := nodes)
    if ERRORS * land.error > 2 * MASS:  # the fit has put mass where it had no nodes: show it those
        land = normalised(_fitted(land, last, volume == "fitted", steps, generator), nodes)
    most = max(MORE_NODES * nodes, SURE_NODES)
    while not (excess := ERRORS * land.error / MASS) <= 1:
        # The error falls at best as 1 / nodes, so some fits can be refused without trying.
        if count >= most or not count * excess < 2 * most:
            raise ValueError(
                f"the LAND mixture cannot be normalised within {MASS:.0%}: on {count} nodes its "
                f"mass is uncertain by {ERRORS * land.error:.0%}. Try more `nodes`, "
                "another `volume` or fewer dimensions"
            )
        count = min(most, count * max(2, math.ceil(1.3 * excess**2)))
        land = normalised(land, count)
    doubts = {
        f"{round(land.unconverged * n)} of {n} points rest on a geodesic that did not converge": (
            land.unconverged > 0
        ),
        f"the likelihood still rose after {steps} `steps`": not land.converged,
    }
    if reasons := "; ".join(text for text, holds in doubts.items() if holds):
        warnings.warn(f"the LAND mixture is approximate: {reasons}", ConvergenceWarning, 3)
    return land


def _shares(
    metric: Metric, points: Tensor, components: int, goal: str, seed: int
) -> tuple[Tensor, Tensor]:
    """Each component's first share in each point, and whether it may have any: (K, n) each."""
    if goal == "density" or components == 1:
        shares = fit_gaussians(points, components, seed).predict_proba(
            points.double().cpu().numpy()
        )
        shares = torch.as_tensor(shares.T, device=points.device)
        return shares, torch.ones_like(shares, dtype=torch.bool)
    labels = cut_clusters(metric, points, components, seed)
    members = labels == torch.arange(components).to(labels)[:, None]
    return members.double() + 1e-9, members


def _ahead(land: LandMixture, tilt: float) -> LandMixture:
    """A guess at the mixture once its exponent has fallen by −`tilt`."""
    guides = [guide._replace(exponents=guide.exponents / WIDER) for guide in land.guides]
    covariances = WIDER * land.covariances
    return replace(land, exponent=land.exponent + tilt, covariances=covariances, guides=guides)


def _fitted(
    land: LandMixture, stage: _Stage, tilted: bool, steps: int, generator: torch.Generator
) -> LandMixture:
    """Trust-region steps on one set of nodes, so that the likelihood is free of sampling noise.

    If `tilted`, the volume's exponent is fitted too.
    """
    (k, d), points, n, means = land.means.shape, stage.points, len(stage.points), land.means
    spread = log_volume(land.metric, points, 1).std().item() if tilted else 0
    reach = TILT / spread if spread > 1e-3 else 0  # under a constant volume γ means nothing
    tilts = max(-reach, -1 - land.exponent), min(reach, 1 - land.exponent)
    # A lower γ widens the components and draws them to dense places: have nodes there.
    nodes, log_weights = (_ahead(land, tilts[0]) if reach else land).nodes(stage.nodes, generator)
    log_weights = log_weights + log_volume(land.metric, nodes, -tilts[0])
    ends = torch.cat([points.expand(k, -1, -1), nodes], 1)
    # A move δ shifts a mean by `units` δ.
    units = torch.linalg.cholesky(torch.stack([guide.spread for guide in land.guides]))

    def frames(means: Tensor) -> Tensor:
        return torch.linalg.cholesky_ex(land.metric.matrix(means).double()).L.mT

    first = frames(means)
    whitening = torch.linalg.cholesky(first @ land.covariances @ first.mT).inverse()

    def whitened(means: Tensor, logs: Tensor) -> Tensor:
        return (logs.double() @ (whitening @ frames(means)).mT).nan_to_num(FAR, FAR, FAR)

    def solved(means: Tensor, pairs: Tensor, initial: Geodesics | None) -> tuple[Geodesics, Tensor]:
        """The geodesics of the `pairs` (K, m), and all Logs (K, m, d): NaN for other pairs."""
        paths = land.solver(means[:, None].expand_as(ends)[pairs], ends[pairs], initial=initial)
        return paths, torch.full_like(ends, torch.nan).index_put_((pairs,), paths.log)

    allowed = torch.cat([stage.members, torch.ones_like(log_weights, dtype=torch.bool)], 1)
    paths, logs = solved(means, allowed, None)
    converged = allowed.index_put((allowed,), paths.settled)
    require_reached(logs[:, :n])
    slopes = (-whitening @ first @ units)[:, None].expand(-1, ends.shape[1], -1, -1)
    identity = torch.eye(d).to(units).expand(k, -1, -1)
    model = LinearModel(whitened(means, logs), slopes, log_weights, land.weights.log(), identity)
    volumes = log_volume(land.metric, ends, 1 if reach else 0).nan_to_num(0, 0, 0)
    if reach:
        model = replace(model, volumes=volumes, tilts=tilts)
    model, _ = model.maximised()
    live = allowed.clone()
    live[:, :n] &= model.log_joint().softmax(0) > NEGLIGIBLE
    # A stale Log would reward a mean for leaving its nodes; no density at all is a lower bound.
    model = replace(model, logs=torch.where(live[..., None], model.logs, FAR))
    paths, radii = select(paths, live[allowed]), torch.full_like(units[:, 0, 0], stage.radius)
    for step in range(steps + 1):
        before = model.value()
        planned, moves = model.maximised(radii)
        promise = (planned.value(moves) - before).item()
        if (settled := promise < max(GAIN, 1 / n)) or step == steps:
            break
        moved = (means + (units @ moves[..., None])[..., 0]).to(means)
        paths, logs = solved(moved, live, paths)
        found = whitened(moved, logs)
        model = model.taught(moves, found)
        model, taken = model.improved_by(replace(planned, logs=found).maximised()[0])
        means = torch.where(taken[:, None], moved, means)
        flags = converged.index_put((live,), paths.settled)
        converged = torch.where(taken[:, None], flags, converged)
        radii = torch.where(
            taken & (model.value() - before > POOR * promise), radii, SHRINK * radii
        )
    joint, roots = model.log_joint(), (whitening @ frames(means)).mT @ model.roots
    exponents = model.exponents()[:, n:]
    masses = [joint.softmax(0) / n / model.logits.softmax(0)[:, None]]
    masses.append((exponents + log_weights).softmax(1))
    spreads = moments(torch.cat(masses, 1), ends - means[:, None])
    return replace(
        land,
        exponent=land.exponent + float(model.tilt),
        weights=model.logits.softmax(0),
        means=means,
        covariances=torch.cholesky_inverse(torch.linalg.cholesky(roots @ roots.mT)),
        guides=list(map(Guide, spreads, nodes, exponents - model.tilt * volumes[:, n:])),
        unconverged=in_doubt(joint.T, converged[:, :n].T).double().mean().item(),
        converged=settled,
    )

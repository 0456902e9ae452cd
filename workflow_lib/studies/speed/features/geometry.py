"""The geometry of a trained VAE's two-dimensional latent space, in float32."""

import warnings
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from workflow_lib import geometry
from workflow_lib.geometry._rbf_fit import clusters
from workflow_lib.models.latent_space import LatentSpace
from workflow_lib.models.precision import fit_precision
from workflow_lib.models.settings import PrecisionSettings
from workflow_lib.studies.speed.cases import Build, Case, Clocked, Inputs, Peer

JUDGED, SERIAL = 20, 3  # rows that are judged, and that a peer takes one by one
PEER_PAIRS, CLUSTERS = 400, 10


def _space(inputs: Inputs, name: str = "conformal") -> tuple[Any, Any, Tensor, Tensor]:
    """The metric, the same in float64, and two random sets of codes."""
    space, exact = LatentSpace.load(inputs.folder, torch.float32), LatentSpace.load(inputs.folder)
    order = np.random.default_rng(inputs.seed).permutation(len(space.codes))
    first, second = space.codes[np.resize(order, 2 * inputs.size)].chunk(2)
    return space.metrics[name], exact.metrics[name], first, second


def _shoot(metric: geometry.Metric, start: Tensor, velocity: Tensor, tolerance: float) -> Tensor:
    """Exp by SciPy's DOP853, with all rows as one system, in the dtype of `start`."""
    from scipy.integrate import solve_ivp

    def slope(_: float, state: np.ndarray) -> np.ndarray:
        z, v = torch.from_numpy(state).to(start).view(2, *start.shape)
        return torch.cat([v, metric.acceleration(z, v)]).numpy().ravel()

    state = torch.cat([start, velocity.to(start)]).double().numpy().ravel()
    found = solve_ivp(slope, (0, 1), state, "DOP853", rtol=tolerance, atol=tolerance)
    return torch.from_numpy(found.y[: start.numel(), -1]).view(start.shape)


def _miss(found: Tensor, true: Tensor, start: Tensor) -> float:
    """The median distance from the `true` end points, relative to their chords."""
    return ((found - true).norm(dim=1) / (true - start).norm(dim=1)).median().item()


def geodesics(name: str, inputs: Inputs) -> Case:
    metric, exact, start, end = _space(inputs, name)
    a, b = start[:JUDGED].double(), end[:JUDGED].double()

    def stochman() -> Clocked:
        from workflow_lib.studies.geodesics.peers import solve_stochman

        found = solve_stochman(metric, start[:PEER_PAIRS], end[:PEER_PAIRS], 5, 20, 150)
        return Clocked(found.seconds.sum(), torch.from_numpy(found.log))

    def scipy() -> Clocked:
        from workflow_lib.evaluation.solvers import solve_scipy

        found = solve_scipy(exact, a[:SERIAL], b[:SERIAL], 1e-3, None)
        return Clocked(found.seconds.sum(), None)

    peers = {
        "stochman": Peer(stochman, min(1, PEER_PAIRS / len(start)), "stochman"),
        "SciPy": Peer(scipy, min(1, SERIAL / len(start))),
    }
    return Case(
        lambda: geometry.geodesic(metric, start, end).log,
        peers,
        lambda log: _miss(_shoot(exact, a, log[:JUDGED], 1e-7), b, a),
    )


def exp(inputs: Inputs) -> Case:
    """Random directions, of half a chord's length. SciPy's one step size serves all rows."""
    metric, exact, start, end = _space(inputs)
    velocity, a = (end - start) / 2, start[:JUDGED].double()
    true = cache(lambda: _shoot(exact, a, velocity[:JUDGED], 1e-10))
    return Case(
        lambda: geometry.exp(metric, start, velocity),
        {"SciPy": Peer(lambda: _shoot(metric, start, velocity, 1e-5))},
        lambda found: _miss(found[:JUDGED], true(), a),
    )


def _quiet(call: Callable[[], Any]) -> Any:
    with warnings.catch_warnings(action="ignore", category=geometry.ConvergenceWarning):
        return call()


def mean(inputs: Inputs) -> Case:
    """The baseline moves along the mean Log, as the metric paper does, but on our solver.

    Both stop when that is 1e-5 of the spread.
    """
    metric, _, points, _ = _space(inputs)

    def pull(centre: Tensor) -> tuple[Tensor, float]:
        logs = geometry.geodesic(metric, centre, points).log
        return logs.mean(0), (logs.mean(0).norm() / logs.square().sum(1).mean().sqrt()).item()

    def plain() -> Tensor:
        centre = points.mean(0)
        for _ in range(40):
            if (step := pull(centre))[1] < 1e-5:
                break
            centre = geometry.exp(metric, centre, step[0] / 2)[0]
        return centre

    return Case(
        lambda: _quiet(lambda: geometry.frechet_mean(metric, points)),
        {"gradient descent": Peer(plain)},
        lambda centre: pull(centre)[1],
    )


def land(inputs: Inputs) -> Case:
    """Three components. SciPy's time is estimated from a sample of each round's geodesics."""
    from workflow_lib.studies.land.mixtures import fit_lands
    from workflow_lib.studies.land.settings import LAND, MixtureSettings
    from workflow_lib.studies.land.timing import time_on_scipy

    metric, exact, points, _ = _space(inputs)
    fits = []

    def ours() -> Clocked:
        fit = fit_lands(metric, points, 3, LAND, MixtureSettings(), inputs.seed)
        fits.append((fit.measures["seconds"], fit.rounds))
        return Clocked(fits[-1][0], None)

    theirs = cache(lambda: time_on_scipy(*fits[-1], exact, 0.004, 0.1, inputs.seed))
    peer = Peer(lambda: Clocked(theirs()["SciPy seconds"], None))
    return Case(ours, {"SciPy": peer}, lambda _: theirs()["median gap of Logs"])


def medoids(inputs: Inputs) -> Case:
    """Ten starts, on straight distances between codes."""
    codes = _space(inputs)[2]
    distances = torch.cdist(codes.double(), codes.double())

    def faster_pam() -> Tensor:
        from kmedoids import fasterpam

        starts = (
            fasterpam(distances.numpy(), CLUSTERS, random_state=seed, n_cpu=1) for seed in range(10)
        )
        return torch.from_numpy(min(starts, key=lambda found: found.loss).medoids.astype(int))

    def error(rows: Tensor) -> float:
        """By trying every swap: the share of the cost that the best one saves."""
        others = (rows[rows != row] for row in rows)
        best = min(distances.minimum(distances[kept].amin(0)).sum(1).min() for kept in others)
        return round(1 - float(best / distances[rows].amin(0).sum()), 12)

    def ours() -> Tensor:
        generator = torch.Generator().manual_seed(inputs.seed)
        return geometry.k_medoids(distances, CLUSTERS, generator=generator).medoids

    return Case(ours, {"kmedoids": Peer(faster_pam, needs="kmedoids")}, error)


def precision(inputs: Inputs) -> Case:
    """The baseline has the same kernels, and takes Adam steps until its error is within 0.1% of ours."""
    codes = _space(inputs)[2]
    with torch.no_grad():
        decoder = LatentSpace.load(inputs.folder, torch.float32).model.decoder
        log_variance = decoder(codes).chunk(2, -1)[1]
    settings, fits = PrecisionSettings(centres=min(100, len(codes) // 10)), []

    def error(network: geometry.RBFDeviation) -> float:
        return (2 * network(codes).log() - log_variance).square().mean().sqrt().item()

    def ours() -> geometry.RBFDeviation:
        fits.append(fit_precision(codes, log_variance, settings, inputs.seed))
        return fits[-1]

    def adam() -> geometry.RBFDeviation:
        clusters(codes, settings.centres, inputs.seed, np.min)
        network, goal = fits[0], (1.001 * error(fits[0])) ** 2
        kernels = network.kernels(codes)
        logs = (-log_variance.mean(0)).repeat(settings.centres, 1).requires_grad_()
        optimiser = torch.optim.Adam([logs], 0.1)
        for _ in range(3 * settings.iterations):
            loss = ((kernels @ logs.exp() + network.floor).log() + log_variance).square().mean()
            if loss < goal:
                break
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        weights = logs.detach().exp().T
        return geometry.RBFDeviation(network.centres, network.bandwidths, weights, network.floor)

    return Case(ours, {"Adam": Peer(adam)}, error)


CASES: dict[str, Build] = {
    "RBF fit": precision,
    "geodesics, conformal": partial(geodesics, "conformal"),
    "geodesics, pull-back": partial(geodesics, "pull-back"),
    "Exp": exp,
    "Fréchet mean": mean,
    "LAND": land,
    "k-medoids": medoids,
}

"""The geometry of a trained VAE's two-dimensional latent space, in float32."""

import warnings
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from workflow_lib import geometry
from workflow_lib.evaluation.curves import Solution
from workflow_lib.evaluation.timing import timed
from workflow_lib.geometry._metrics import line_lengths
from workflow_lib.geometry._rbf_fit import clusters
from workflow_lib.models.latent_space import LatentSpace
from workflow_lib.models.networks import mlp
from workflow_lib.models.precision import fit_precision
from workflow_lib.models.settings import PrecisionSettings
from workflow_lib.studies.geodesics.peers import solve_stochman
from workflow_lib.studies.speed.cases import Build, Case, Clocked, Inputs, Peer

JUDGED, SERIAL = 20, 3  # rows that are judged, and that a peer takes one by one
PEER_PAIRS, SLOW_PAIRS, CLUSTERS = 400, 30, 10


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


def _stochman(metric: geometry.Metric, start: Tensor, end: Tensor) -> Solution:
    """At its defaults."""
    return solve_stochman(metric, start, end, 5, 20, 150)


def geodesics(name: str, inputs: Inputs) -> Case:
    metric, exact, start, end = _space(inputs, name)
    a, b = start[:JUDGED].double(), end[:JUDGED].double()

    def stochman() -> Clocked:
        found = _stochman(metric, start[:PEER_PAIRS], end[:PEER_PAIRS])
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


def relu_geodesics(inputs: Inputs) -> Case:
    """A decoder with d = 16 and 300 ReLUs, from an autoencoder with noisy codes."""
    x = torch.from_numpy(inputs.images(2000).train.x).flatten(1)
    torch.manual_seed(inputs.seed)
    encoder = nn.Sequential(nn.Linear(x.shape[1], 16), nn.BatchNorm1d(16, affine=False))
    decoder = nn.Sequential(mlp((16, 300, x.shape[1]), "relu"), nn.Sigmoid())
    optimiser = torch.optim.Adam([*encoder.parameters(), *decoder.parameters()], 5e-3)
    for batch in x.repeat(3, 1).split(50):
        optimiser.zero_grad()
        (decoder(encoder(batch) + 0.3 * torch.randn(50, 16)) - batch).square().sum().backward()
        optimiser.step()
    metric = geometry.PullbackMetric(decoder.requires_grad_(False))
    start, end = encoder(x[: 2 * inputs.size]).detach().chunk(2)
    times = torch.linspace(0, 1, 257)

    def lengths(points: Tensor) -> Tensor:
        return metric.segment_lengths(points[:JUDGED]).sum(1)

    def ours() -> Clocked:
        paths, seconds = timed(lambda: geometry.geodesic(metric, start, end))
        return Clocked(seconds, paths.points(times))

    def stochman() -> Clocked:
        found = _stochman(metric, start[:SLOW_PAIRS], end[:SLOW_PAIRS])
        return Clocked(found.seconds.sum(), torch.from_numpy(found.points[:, ::8]))

    best = cache(lambda: geometry.geodesic(metric, start[:JUDGED], end[:JUDGED], tolerance=2e-4))
    return Case(
        ours,
        {"stochman": Peer(stochman, min(1, SLOW_PAIRS / len(start)), "stochman")},
        lambda points: (lengths(points) / lengths(best().points(times)) - 1).median().item(),
    )


def distance(inputs: Inputs) -> Case:
    """The gradient in the start point, which is −M Log / length. stochman's comes from its Log."""
    metric, exact, start, end = _space(inputs)
    a, b = start[:JUDGED].double(), end[:JUDGED].double()

    def gradient(log: Tensor) -> Tensor:
        momentum = (exact.matrix(a) * log[:JUDGED, None]).sum(-1)
        return -momentum / (momentum * log[:JUDGED]).sum(1, keepdim=True).sqrt()

    def ours() -> Tensor:
        tracked = start.clone().requires_grad_()
        return torch.autograd.grad(geometry.distance(metric, tracked, end).sum(), tracked)[0]

    def stochman() -> Clocked:
        found = _stochman(metric, start[:PEER_PAIRS], end[:PEER_PAIRS])
        return Clocked(found.seconds.sum(), gradient(torch.from_numpy(found.log)))

    true = cache(lambda: gradient(geometry.geodesic(exact, a, b, tolerance=1e-5).log))
    peer = Peer(stochman, min(1, PEER_PAIRS / len(start)), "stochman")
    return Case(ours, {"stochman": peer}, lambda found: _miss(found[:JUDGED], true(), 0 * a))


def transport(inputs: Inputs) -> Case:
    """A geodesic carries its own velocity. SciPy integrates Γ(ċ, v) from our Log, all rows at once."""
    from scipy.integrate import solve_ivp

    metric, exact, start, end = _space(inputs)
    vector = geometry.geodesic(metric, start, end).log
    true = -geometry.geodesic(exact, end[:JUDGED].double(), start[:JUDGED].double()).log

    def slope(_: float, state: np.ndarray) -> np.ndarray:
        z, u, v = torch.from_numpy(state).to(start).view(3, *start.shape)
        own, more, less = metric.acceleration(z.repeat(3, 1), torch.cat([u, u + v, u - v])).chunk(3)
        return torch.cat([u, own, (more - less) / 4]).numpy().ravel()

    def scipy() -> Tensor:
        state = torch.cat([start, geometry.geodesic(metric, start, end).log, vector]).ravel()
        found = solve_ivp(slope, (0, 1), state.double().numpy(), "DOP853", rtol=1e-5, atol=1e-5)
        return torch.from_numpy(found.y[:, -1]).view(3, *start.shape)[2]

    return Case(
        lambda: geometry.transport(metric, start, end, vector),
        {"SciPy": Peer(scipy)},
        lambda found: _miss(found[:JUDGED], true, 0 * true),
    )


def _distance_error(exact: geometry.Metric, points: Tensor) -> Callable[[Tensor], float]:
    """The median relative error of distances from the first point to the next ones."""
    first, others = points[0].double(), points[1:JUDGED].double()
    true = cache(lambda: geometry.geodesic(exact, first, others).length)
    return lambda found: (found[0, 1:JUDGED] / true() - 1).abs().median().item()


def distance_matrix(inputs: Inputs) -> Case:
    """At a tolerance of 0.02. stochman solves one row, and its time is scaled up."""
    metric, exact, points, _ = _space(inputs)
    row = points[:PEER_PAIRS]

    def stochman() -> Clocked:
        found = _stochman(metric, points[:1].expand_as(row), row)
        lengths = metric.segment_lengths(torch.from_numpy(found.points[:JUDGED, ::8])).sum(1)
        return Clocked(found.seconds.sum(), lengths[None])

    return Case(
        lambda: geometry.pairwise_distances(metric, points, tolerance=0.02).value,
        {"stochman": Peer(stochman, 2 * len(row) / len(points) / (len(points) - 1), "stochman")},
        _distance_error(exact, points),
    )


def neighbour_graph(inputs: Inputs) -> Case:
    """The graph of jittered codes, and distances from ten. The peer measures its edges likewise."""
    from scipy.sparse.csgraph import dijkstra
    from sklearn.neighbors import kneighbors_graph

    metric, exact, points, _ = _space(inputs)
    points += 0.05 * torch.randn(points.shape, generator=torch.Generator().manual_seed(inputs.seed))

    def plain() -> Tensor:
        graph = kneighbors_graph(points.numpy(), 12).tocoo()
        graph.data = line_lengths(metric, points[graph.row], points[graph.col], 2).double().numpy()
        return torch.from_numpy(dijkstra(graph.tocsr(), False, range(10)))

    return Case(
        lambda: geometry.NeighbourGraph(metric, points).distances(range(10)),
        {"scikit-learn": Peer(plain)},
        _distance_error(exact, points),
    )


def metric_from_codes(inputs: Inputs) -> Case:
    """The peer fits as many spherical Gaussians by EM."""
    from sklearn.mixture import GaussianMixture

    _, _, points, unseen = _space(inputs)
    mixture = GaussianMixture(100, covariance_type="spherical", random_state=inputs.seed)
    return Case(
        lambda: geometry.density_metric(points).density,
        {"scikit-learn": Peer(lambda: mixture.fit(points.numpy()).score_samples)},
        lambda log_density: -float(log_density(unseen).mean()),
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
    "geodesics, ReLU decoder": relu_geodesics,
    "distance with gradients": distance,
    "parallel transport": transport,
    "distance matrix": distance_matrix,
    "neighbour graph": neighbour_graph,
    "metric from codes": metric_from_codes,
    "Exp": exp,
    "Fréchet mean": mean,
    "LAND": land,
    "k-medoids": medoids,
}

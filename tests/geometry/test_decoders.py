"""First-order steps, covariates, and the tools built on geodesics, against closed forms."""

import math

import pytest
import torch
from scipy.sparse.csgraph import connected_components
from torch import nn
from torch.autograd.functional import jvp
from torch.testing import assert_close

from workflow_lib import geometry as g

F64 = torch.float64
HALF_PLANE = g.ConformalMetric(lambda z: z[..., 1] ** -2)


def half_plane_distance(a, b):
    return torch.acosh(1 + (a - b).square().sum(-1) / (2 * a[..., 1] * b[..., 1]))


def on_sphere(z):
    polar, azimuth = z.unbind(-1)
    return torch.stack([polar.sin() * azimuth.cos(), polar.sin() * azimuth.sin(), polar.cos()], -1)


SPHERES = [
    g.PullbackMetric(on_sphere),
    g.MatrixMetric(lambda z: torch.diag_embed(z[..., :1].sin() ** torch.tensor([0, 2]))),
]


def flat_relu(d):
    """A kinked bijection of ℝᵈ: under it, distances are those of the images."""
    first, second = torch.linalg.qr(torch.randn(2, d, d)).Q
    return lambda z: nn.functional.leaky_relu(
        nn.functional.leaky_relu(z @ first, 0.6) @ second, 0.6
    )


@pytest.mark.parametrize("d", [2, 16, 64])
def test_lengths_under_a_relu_decoder(d):
    decoder, (a, b) = flat_relu(d), torch.randn(2, 20, d)
    metric, truth = g.PullbackMetric(decoder), (decoder(a) - decoder(b)).norm(dim=1)
    for tolerance, error in ((1e-3, 5e-3), (1e-2, 3e-2)):
        paths = g.geodesic(metric, a, b, tolerance=tolerance)
        assert paths.settled.all() and not paths.converged.any()
        assert_close(paths.length, truth, rtol=error, atol=0)
        lengths = metric.segment_lengths(paths.points(torch.linspace(0, 1, 257)))
        assert_close(lengths.sum(1), truth, rtol=error, atol=0)
        assert_close(lengths[:, :128].sum(1), truth / 2, rtol=0.05, atol=0)


def test_distance_has_gradients_under_a_relu_decoder():
    decoder, (a, b) = flat_relu(16), torch.randn(2, 8, 16)
    a.requires_grad_()
    (found,) = torch.autograd.grad(g.distance(g.PullbackMetric(decoder), a, b).sum(), a)
    (truth,) = torch.autograd.grad((decoder(a) - decoder(b)).norm(dim=1).sum(), a)
    assert ((found - truth).norm(dim=1) / truth.norm(dim=1)).median() < 0.1


def test_exp_and_transport_cross_kinks():
    decoder, (a, b, v) = flat_relu(3), torch.randn(3, 8, 3)
    metric, chord = g.PullbackMetric(decoder), decoder(b) - decoder(a)

    def pushed(z, v):
        return jvp(decoder, z, v)[1]

    assert_close(decoder(g.exp(metric, a, v)), decoder(a) + pushed(a, v), rtol=0, atol=0.03)
    assert_close(pushed(b, g.transport(metric, a, b, v)), pushed(a, v), rtol=0, atol=1e-4)
    miss = (pushed(a, g.geodesic(metric, a, b).log) - chord).norm(dim=1) / chord.norm(dim=1)
    assert miss.median() < 0.15


def test_first_order_steps_with_equal_close_and_bad_pairs():
    decoder, (a, b) = flat_relu(4), torch.randn(2, 5, 4)
    b[0], b[1], b[2, 0] = a[0], a[1] + 1e-6, torch.nan
    paths = g.geodesic(g.PullbackMetric(decoder), a, b)
    assert paths.settled.tolist() == [True, True, False, True, True] and paths.length[0] == 0
    step = jvp(decoder, a[1], b[1] - a[1])[1]
    assert paths.length[1].item() == pytest.approx(step.norm().item(), rel=1e-4)


def test_first_order_steps_under_every_metric(make_metric):
    metric, (a, b) = make_metric(3), 0.7 * torch.randn(2, 6, 3, dtype=F64)
    truth, paths = g.geodesic(metric, a, b), g.geodesic(metric, a, b, order=1, codes=a)
    assert paths.settled.all() and truth.settled.all()
    assert_close(paths.length, truth.length, rtol=1e-3, atol=0)
    assert_close(g.geodesic(metric, a, b, initial=paths).log, truth.log, rtol=0, atol=2e-4)


def test_a_length_that_still_falls_has_not_settled():
    rough = g.PullbackMetric(lambda z: torch.cat([z, (40 * z).sin().relu()], -1))
    a = torch.randn(6, 2)
    assert not g.geodesic(rough, a, a + 3, max_elements=8).settled.any()


@pytest.mark.parametrize("order", [1, 2])
def test_each_pair_has_its_own_covariate(order):
    a, b = torch.rand(2, 9, 2, dtype=F64) + 0.5
    b[0], kind, radii = a[0], torch.arange(9) % 3, torch.tensor([1.0, 2.0, 5.0])
    metric = g.PullbackMetric(lambda z, kind: radii[kind, None] * on_sphere(z))
    paths = g.geodesic(metric, a, b, covariates=kind, order=order)
    arcs = 2 * torch.asin((on_sphere(a) - on_sphere(b)).norm(dim=1) / 2)
    assert_close(paths.length, radii[kind] * arcs, rtol=1e-3, atol=0)
    assert_close(g.exp(metric, a, paths.log, covariates=kind), b, rtol=0, atol=0.02)
    with pytest.raises(ValueError, match="a row for each"):
        g.geodesic(metric, a, b, covariates=kind[:4])


def test_distance_has_the_gradients_of_the_closed_form():
    a, b = (points.requires_grad_() for points in torch.rand(2, 8, 2, dtype=F64) * 2 + 0.5)
    lift = torch.tensor(0.3, dtype=F64, requires_grad=True)
    up = lift * torch.tensor([0, 1])
    found = g.distance(g.ConformalMetric(lambda z: (z[..., 1] + lift) ** -2), a, b)
    truth = half_plane_distance(a + up, b + up)
    assert_close(found, truth, rtol=1e-5, atol=0)
    gradients = (torch.autograd.grad(value.sum(), [a, b, lift]) for value in (found, truth))
    assert_close(*gradients, rtol=0, atol=1e-3)
    g.distance(HALF_PLANE, a[0], a).sum().backward()  # one pair has equal ends
    assert a.grad.isfinite().all()


@pytest.mark.parametrize("metric", SPHERES)
def test_transport_around_a_triangle_turns_by_its_area(metric):
    corners = torch.tensor([[0.6, -0.5], [1.7, 0.0], [0.9, 0.8]], dtype=F64)
    vector = torch.tensor([1.0, 0.0], dtype=F64)
    for start, end in zip(corners, corners.roll(-1, 0), strict=True):
        vector = g.transport(metric, start, end, vector)[0]
    x, y, z = on_sphere(corners)
    area = 2 * math.atan2(torch.stack([x, y, z]).det(), 1 + x @ y + y @ z + z @ x)
    turned = [math.cos(area), math.sin(area) / math.sin(0.6)]
    assert vector.tolist() == pytest.approx(turned, abs=2e-4)


def test_curvature():
    z = torch.rand(6, 2, dtype=F64) + 0.4
    mix = torch.tensor([[1, 0.4], [0.2, 0.9]], dtype=F64)
    skewed = g.MatrixMetric(lambda z: mix @ SPHERES[1].matrix(z @ mix) @ mix.T)
    for metric, value in ((HALF_PLANE, -1), (SPHERES[0], 1), (SPHERES[1], 1), (skewed, 1)):
        assert_close(g.curvature(metric, z), torch.full_like(z[:, 0], value))
    with pytest.raises(ValueError, match="kinks"):
        g.curvature(g.PullbackMetric(flat_relu(2)), z.float())


def test_both_metrics_from_codes_follow_the_data():
    angles = torch.linspace(0, math.pi, 400)
    codes = torch.stack([angles.cos(), angles.sin()], 1) + 0.04 * torch.randn(400, 2)
    decoder = nn.Sequential(nn.Linear(2, 30), nn.ReLU(), nn.Linear(30, 12))
    with torch.inference_mode():
        density, pullback = g.density_metric(codes), g.decoder_metric(decoder, codes)
    for metric in (density, pullback):
        paths = g.geodesic(metric, codes[20], codes[-20], codes=codes)
        assert paths.settled.all() and paths.points([0.5])[0, 0, 1] > 0.7
    assert (density.log_magnification(codes) <= 0).double().mean() == pytest.approx(0.99, abs=0.005)
    assert density.log_magnification(torch.full((2,), 9.0)).exp() == pytest.approx(100, rel=1e-4)
    variance = (0.01 + 0.05 * angles[:, None]).expand(400, 12)
    deviation = g.decoder_metric(decoder, codes, variance).embed(codes)[:, 12:]
    assert (deviation / variance.sqrt()).log().abs().median() < 0.1


def test_many_pairs_in_a_plane_take_the_grid():
    z = torch.rand(90, 2, dtype=F64) * 2 + 0.5
    found = g.pairwise_distances(HALF_PLANE, z, tolerance=0.02)
    value, converged = found
    assert found.route == "grid" and converged.all() and (value == value.T).all()
    assert_close(value, half_plane_distance(z[:, None], z), rtol=0.02, atol=0)
    assert g.pairwise_distances(HALF_PLANE, z[:9], tolerance=0.02).route == "solver"


def test_the_grid_follows_an_anisotropic_metric():
    shear, z = torch.tensor([[3.0, 0.0], [2.0, 0.5]]), torch.randn(40, 2)
    found = g.grid_distances(g.PullbackMetric(lambda z: z @ shear), z, 60).between
    assert_close(found, torch.cdist(z @ shear, z @ shear), rtol=0.02, atol=5e-3)


def test_a_neighbour_graph_joins_clusters_and_copies():
    z = torch.rand(1500, 2, dtype=F64) + 0.5
    z[1000:, 0] += 3
    z[1:30] = z[0]
    graph = g.NeighbourGraph(HALF_PLANE, z)
    found, truth = graph.distances([0])[0], half_plane_distance(z[0], z)
    assert connected_components(graph.edges)[0] == 1 and (found[:30] == 0).all()
    assert (found >= 0.999 * truth).all() and (found / truth)[30:1000].median() < 1.05
    route = graph.route(0, 1499)
    assert graph.edges[route[:-1].tolist(), route[1:].tolist()].sum() == pytest.approx(found[-1])

"""Laws that every metric keeps, with every tool."""

import numpy as np
import pytest
import torch
from scipy.integrate import solve_bvp
from torch.testing import assert_close

from workflow_lib import geometry as g
from workflow_lib.geometry._elements import element

F64 = torch.float64


def points(*shape):
    return 0.7 * torch.randn(*shape, dtype=F64)


def test_matrix_agrees_with_magnification_and_lengths(make_metric):
    metric, z, v = make_metric(3), points(2, 5, 3), points(2, 5, 3)
    matrix = metric.matrix(z)
    assert_close(matrix, matrix.mT)
    assert_close(metric.log_magnification(z), 0.5 * matrix.det().log())
    short = metric.segment_lengths(torch.stack([z - 1e-5 * v, z + 1e-5 * v], -2))[..., 0] / 2e-5
    assert_close(short, torch.einsum("...i,...ij,...j", v, matrix, v).sqrt(), rtol=1e-7, atol=0)


def test_magnification_is_differentiable(make_metric):
    assert torch.autograd.gradcheck(make_metric().log_magnification, points(3, 2).requires_grad_())


def test_acceleration_matches_christoffel_symbols_by_finite_differences(make_metric):
    metric, z, v = make_metric(3), points(4, 3), points(4, 3)
    steps = 1e-5 * torch.eye(3, dtype=F64)
    slope = (metric.matrix(z[:, None] + steps) - metric.matrix(z[:, None] - steps)) / 2e-5
    lowered = torch.einsum("nkij,nk,nj->ni", slope, v, v) - 0.5 * torch.einsum(
        "nijk,nj,nk->ni", slope, v, v
    )
    assert_close(
        metric.acceleration(z, v),
        -torch.linalg.solve(metric.matrix(z), lowered),
        rtol=1e-6,
        atol=1e-8,
    )


def test_tension_is_the_gradient_of_the_energy(make_metric):
    metric, z = make_metric(3), points(2, 6, 3).requires_grad_()
    lengths = metric.segment_lengths(z)
    (gradient,) = torch.autograd.grad(lengths.square().sum() / 2, z)
    with torch.no_grad():
        found = metric.tension(metric.anchors(z[:, ::5]), z[:, 1:-1])
    assert_close(found, [lengths.detach(), gradient[:, 1:-1]])


def test_expansion_matches_finite_differences(make_metric):
    metric, rule = make_metric(), element(4, F64, torch.device("cpu"))
    origin = points(1, 1, 2)
    curve = rule.spread(torch.tensor([0, 0.4, 1], dtype=F64))[None, :, None] + 0.02 * points(
        1, 9, 2
    )
    shift = points(1, 9, 2)
    up, here, down = (metric.expand(origin, curve + h * shift, rule) for h in (1e-6, 0, -1e-6))
    local = rule.split(shift).flatten(2)
    assert_close(
        (up.speed - down.speed) / 2e-6,
        (here.slopes @ local[..., None])[..., 0],
        rtol=1e-6,
        atol=1e-7,
    )

    def whole(values):
        return rule.join(values.view(1, 2, 5, 2))

    change = whole(rule.weights @ (up.slopes - down.slopes) / 2e-6)
    assert_close(
        change, whole(here.hessian.reshape(1, 2, 10, 10) @ local[..., None]), rtol=1e-5, atol=1e-6
    )


@pytest.mark.parametrize(("dtype", "error"), [(F64, 1e-4), (torch.float32, 1e-3)])
def test_exp_undoes_log_and_follows_the_curve(make_metric, dtype, error):
    metric, (a, b) = make_metric(3, dtype), points(2, 6, 3).to(dtype)
    paths = g.geodesic(metric, a, b)
    assert paths.converged.all()
    assert paths.length.dtype == paths.log.dtype == dtype
    assert_close(g.exp(metric, a, paths.log), b, rtol=0, atol=error)
    assert_close(g.exp(metric, a, 0.3 * paths.log), paths.points([0.3])[:, 0], rtol=0, atol=1e-3)
    assert_close(g.geodesic(metric, b, a).length, paths.length, rtol=error / 10, atol=0)


def test_log_matches_scipy(make_metric):
    metric, (a, b) = make_metric(), points(2, 2).numpy()
    t = np.linspace(0, 1, 20)

    def system(_, y):
        z, v = torch.tensor(y.T).chunk(2, 1)
        return np.vstack([y[2:], metric.acceleration(z, v).numpy().T])

    guess = np.vstack([np.linspace(a, b, 20).T, np.outer(b - a, t**0)])
    solved = solve_bvp(system, lambda p, q: np.r_[p[:2] - a, q[:2] - b], t, guess, tol=1e-6)
    assert solved.success
    log = g.geodesic(metric, torch.tensor(a), torch.tensor(b)).log[0]
    assert_close(log, torch.tensor(solved.y[2:, 0]), rtol=0, atol=1e-4 * log.norm().item())


def test_batching_and_warm_starts_keep_the_answer(make_metric):
    metric, (a, b) = make_metric(), points(2, 5, 2)
    paths = g.geodesic(metric, a, b)
    assert_close(g.geodesic(metric, a[3], b[3]).log[0], paths.log[3])
    nearby = g.geodesic(metric, a + 0.05, b)
    for initial in (nearby, nearby.points(torch.linspace(0, 1, 9))):
        assert_close(g.geodesic(metric, a, b, initial=initial).log, paths.log, rtol=0, atol=2e-4)


def test_distances_coordinates_maps_and_mean(make_metric):
    metric, z = make_metric(), points(5, 2)
    distances, converged = g.pairwise_distances(metric, z, codes=points(40, 2))
    assert converged.all()
    assert (
        distances[:, None] <= distances[:, :, None] + distances + 1e-5
    ).all()  # the triangle inequality
    assert_close(
        g.normal_coordinates(metric, z[0], z).value.norm(dim=1), distances[0], rtol=1e-5, atol=0
    )
    chart = g.distance_map(metric, z[0], torch.stack([z[1], z[1] + 0.2]), resolution=3)
    assert_close(chart.value[0, 0], distances[0, 1], rtol=1e-5, atol=0)
    assert_close(chart.grid[2, 0], z[1] + torch.tensor([0.2, 0], dtype=F64))
    middle = g.geodesic(metric, z[0], z[1]).points([0.5])[0, 0]
    assert_close(g.frechet_mean(metric, z[:2]), middle, rtol=0, atol=5e-4)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_works_with_gradients_turned_off(make_metric, mode):
    metric, (a, b) = make_metric(), points(2, 2, 2)
    with mode():
        paths = g.geodesic(metric, a.clone(), b.clone())
        assert_close(g.exp(metric, a, paths.log), b, rtol=0, atol=1e-4)


def test_equal_ends_a_bad_pair_and_an_empty_batch(make_metric):
    metric, (a, b) = make_metric(), points(2, 4, 2)
    alone = g.geodesic(metric, a[3], b[3])
    b[0], b[1, 0], a[2, 1] = a[0], torch.nan, torch.inf
    paths = g.geodesic(metric, a, b)
    assert paths.converged.tolist() == [True, False, False, True]
    assert paths.length[0] == 0 and (paths.log[0] == 0).all() and paths.length[1:3].isnan().all()
    assert (paths.points([0, 0.4, 1])[0] == a[0]).all()
    assert_close(paths.log[3], alone.log[0])
    assert g.exp(metric, a, paths.log).isnan().any(1).tolist() == [False, True, True, False]
    empty = g.geodesic(metric, a[:0], b[:0])
    assert (empty.length.shape, empty.log.shape, empty.points([0, 1]).shape) == (
        (0,),
        (0, 2),
        (0, 2, 2),
    )
    assert g.exp(metric, a[:0], b[:0]).shape == (0, 2)


def test_one_dimension_is_a_quadrature(make_metric):
    metric = make_metric(1)
    line = torch.linspace(-0.3, 0.5, 4001, dtype=F64)[:, None]
    paths = g.geodesic(metric, line[0], line[-1])
    assert paths.converged.all()
    assert_close(paths.length[0], metric.segment_lengths(line).sum(), rtol=1e-5, atol=0)
    assert_close(g.exp(metric, line[0], paths.log)[0], line[-1], rtol=0, atol=1e-4)


@pytest.mark.parametrize("gap", [1e-2, 1e-4, 1e-6])
def test_very_close_points_in_float32(make_metric, gap):
    metric, a = make_metric(2, torch.float32), points(8, 2).float()
    b = a + gap * torch.tensor([0.6, 0.8])
    paths = g.geodesic(metric, a, b)
    assert paths.converged.all()
    exact = g.geodesic(make_metric(), a.double(), b.double())
    assert_close(paths.log.double(), exact.log, rtol=0, atol=1e-3 * gap)

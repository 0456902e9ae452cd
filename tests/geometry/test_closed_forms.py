"""Default settings against spaces whose geodesics are known."""

import pytest
import torch
from torch.testing import assert_close

from workflow_lib import geometry as g

F64 = torch.float64


def uniform(count, low, high):
    low, high = torch.tensor(low, dtype=F64), torch.tensor(high, dtype=F64)
    return torch.lerp(low, high, torch.rand(2, count, len(low), dtype=F64))


def half_plane_distance(a, b):
    return torch.acosh(1 + (a - b).square().sum(-1) / (2 * a[..., -1] * b[..., -1]))


def ball_distance(a, b):
    return torch.acosh(
        1 + 2 * (a - b).square().sum(-1) / (1 - a.square().sum(-1)) / (1 - b.square().sum(-1))
    )


def on_sphere(z):
    polar, azimuth = z.unbind(-1)
    return torch.stack([polar.sin() * azimuth.cos(), polar.sin() * azimuth.sin(), polar.cos()], -1)


def sphere_distance(a, b):
    return 2 * torch.asin((on_sphere(a) - on_sphere(b)).norm(dim=-1) / 2)


def from_polar(z):
    return z[..., :1] * torch.stack([z[..., 1].cos(), z[..., 1].sin()], -1)


def sheared(z):
    return torch.stack(
        [z[..., 0], z[..., 1] + (2 * z[..., 0]).sin(), z[..., 2].sinh() + z[..., 1] ** 2], -1
    )


def diagonal(second):
    return g.MatrixMetric(
        lambda z: torch.diag_embed(torch.stack([z[..., 0] ** 0, second(z[..., 0])], -1))
    )


def chord(chart):
    return lambda a, b: (chart(a) - chart(b)).norm(dim=-1)


HALF_PLANE = g.ConformalMetric(lambda z: z[..., -1] ** -2)
SPHERE_BOX, POLAR_BOX = ([0.3, -1.3], [2.8, 1.3]), ([0.3, -1.2], [3.0, 1.2])
SPACES = {
    "half plane": (HALF_PLANE, half_plane_distance, ([-4, 0.1], [4, 3])),
    "ball": (
        g.ConformalMetric(lambda z: 4 / (1 - z.square().sum(-1)) ** 2),
        ball_distance,
        ([-0.55] * 3, [0.55] * 3),
    ),
    "sphere, embedded": (g.PullbackMetric(on_sphere), sphere_distance, SPHERE_BOX),
    "sphere, by matrix": (diagonal(lambda polar: polar.sin() ** 2), sphere_distance, SPHERE_BOX),
    "polar, embedded": (g.PullbackMetric(from_polar), chord(from_polar), POLAR_BOX),
    "polar, by matrix": (diagonal(torch.square), chord(from_polar), POLAR_BOX),
    "sheared": (g.PullbackMetric(sheared), chord(sheared), ([-1.5] * 3, [1.5] * 3)),
}


def exact(metric, distance, a, b):
    """The distance, and Log = −M⁻¹ ∇ ½ distance²."""
    start = a.clone().requires_grad_()
    length = distance(start, b)
    (slope,) = torch.autograd.grad(0.5 * length.square().sum(), start)
    return length.detach(), -torch.linalg.solve(metric.matrix(a), slope)


def worst(found, truth):
    return ((found - truth).norm(dim=-1) / truth.norm(dim=-1)).max()


@pytest.mark.parametrize("space", SPACES)
def test_length_log_and_exp(space):
    metric, distance, box = SPACES[space]
    a, b = uniform(200, *box)
    length, log = exact(metric, distance, a, b)
    paths = g.geodesic(metric, a, b)
    assert paths.converged.all()
    assert_close(paths.length, length, rtol=1e-5, atol=0)
    assert worst(paths.log, log) < 1e-4
    assert worst(g.exp(metric, a, paths.log) - a, b - a) < 1e-4
    times = torch.linspace(0, 1, 8, dtype=F64)[1:]
    assert_close(
        distance(a[:, None], paths.points(times)) / length[:, None],
        times.expand(200, -1),
        rtol=0,
        atol=5e-4,
    )


def test_a_tighter_tolerance_is_met_and_the_estimate_bounds_the_error():
    a, b = uniform(30, [-3, 0.2], [3, 2])
    _, log = exact(HALF_PLANE, half_plane_distance, a, b)
    for tolerance in (1e-1, 1e-4, 1e-7):
        paths = g.geodesic(HALF_PLANE, a, b, tolerance=tolerance)
        assert paths.converged.all() and (paths.error <= tolerance).all()
        assert worst(paths.log, log) < tolerance


def test_far_pairs_near_the_boundary():
    a, b = uniform(20, [-10, 0.01], [10, 0.03])
    paths = g.geodesic(HALF_PLANE, a, b)
    assert paths.converged.all()
    assert_close(paths.length, half_plane_distance(a, b), rtol=1e-5, atol=0)


def test_sixty_four_dimensions():
    a, b = uniform(3, [0.0] * 63 + [1], [0.5] * 63 + [2])
    paths = g.geodesic(HALF_PLANE, a, b)
    assert paths.converged.all()
    assert worst(paths.log, exact(HALF_PLANE, half_plane_distance, a, b)[1]) < 1e-4


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_units_do_not_matter(scale):
    a, b = uniform(10, [-2, 0.3], [2, 2]).float()
    paths = g.geodesic(g.ConformalMetric(lambda z: (scale / z[..., 1]) ** 2), a * scale, b * scale)
    assert paths.converged.all()
    assert_close(
        paths.length / scale, half_plane_distance(a.double(), b.double()).float(), rtol=1e-4, atol=0
    )


def test_a_constant_metric_gives_straight_lines():
    matrix = torch.tensor([[1e4, 30], [30, 1]], dtype=F64)
    a, b = uniform(20, [-1, -1], [1, 1])
    constant = g.ConformalMetric(lambda z: torch.full_like(z[..., 0], 4))
    for metric in (
        g.MatrixMetric(lambda z: matrix),
        constant,
        g.PullbackMetric(lambda z: z @ matrix),
    ):
        paths = g.geodesic(metric, a, b)
        assert paths.converged.all()
        assert_close(paths.log, b - a)
        assert_close(g.exp(metric, a, b - a), b)


def test_frechet_mean_in_flat_and_hyperbolic_space():
    z, weights = uniform(20, *POLAR_BOX)[0], torch.rand(20, dtype=F64)
    mean = g.frechet_mean(g.PullbackMetric(from_polar), z, weights)
    assert_close(from_polar(mean), weights @ from_polar(z) / weights.sum(), rtol=0, atol=5e-5)
    z = uniform(50, [-8, 0.05], [8, 1])[0]  # spread widely: unit gradient steps diverge here
    mean = g.frechet_mean(HALF_PLANE, z)
    assert (
        exact(HALF_PLANE, half_plane_distance, mean.expand(50, 2), z)[1].mean(0).norm() / mean[1]
        < 2e-4
    )
    assert_close(g.frechet_mean(HALF_PLANE, z[:1]), z[0])


def test_normal_coordinates_are_an_isometry_of_flat_space():
    z = uniform(6, [-1] * 3, [1] * 3)[0]
    coordinates = g.normal_coordinates(g.PullbackMetric(sheared), z[0], z).value
    assert_close(torch.pdist(coordinates), torch.pdist(sheared(z)), rtol=1e-4, atol=0)

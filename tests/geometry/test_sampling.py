import math

import numpy as np
import pytest
import torch
from scipy import stats

from workflow_lib import geometry
from workflow_lib.geometry import CentroidMetric, ConformalMetric, run_chains, sample


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)


def random_metric(count, d, spread=2.0, regularization=1e-2):
    factors = torch.randn(count, d, d, dtype=torch.float64).tril() / 2 + torch.eye(d)
    centroids = spread * torch.randn(count, d, dtype=torch.float64)
    return CentroidMetric(centroids, factors @ factors.mT, 0.8, regularization)


def assert_matches_quadrature(points, density, codes, radius):
    """Kolmogorov–Smirnov tests of four projections against a fine grid over the support."""
    axis = torch.linspace(-1, 1, 401, dtype=torch.float64) * (codes.abs().max() + radius)
    grid = torch.cartesian_prod(axis, axis)
    mass = density(grid) * (torch.cdist(grid, codes).amin(1) <= radius)
    assert torch.cdist(points, codes).amin(1).max() <= radius
    for angle in (0.1, 0.9, 1.7, 2.5):
        direction = torch.tensor([math.cos(angle), math.sin(angle)], dtype=torch.float64)
        along, order = (grid @ direction).sort()
        levels = np.interp(points @ direction, along, mass[order].cumsum(0) / mass.sum())
        assert stats.kstest(levels, "uniform").pvalue > 1e-3


def written_out(metric, z):
    kernels = torch.exp(-(torch.cdist(z, metric.centroids) ** 2) / metric.temperature**2)
    floor = metric.regularization * torch.eye(z.shape[1], dtype=z.dtype)
    return torch.einsum("nk,kij->nij", kernels, metric.matrices) + floor


def test_metric_is_the_inverse_of_the_lectures_sum():
    metric, z = random_metric(6, 3), torch.randn(20, 3, dtype=torch.float64)
    expected = written_out(metric, z)
    torch.testing.assert_close(metric.matrix(z), expected.inverse())
    torch.testing.assert_close(metric.log_magnification(z), -0.5 * expected.logdet())


def test_slope_is_the_gradient_of_the_log_density():
    metric = random_metric(6, 4, spread=0.5)
    z = torch.randn(10, 4, dtype=torch.float64, requires_grad=True)
    (expected,) = torch.autograd.grad(0.5 * written_out(metric, z).logdet().sum(), z)
    torch.testing.assert_close(metric.slope(z, metric.weights(z), metric.matrix(z)), expected)


def test_geodesic_through_one_kernel_has_the_length_that_quadrature_gives():
    metric = CentroidMetric(torch.zeros(1, 2).double(), torch.eye(2)[None], 1.0, 0.1)
    t = np.linspace(0, 2, 2001)
    ends = torch.tensor([[0.0, 0.0], [1.2, 1.6]], dtype=torch.float64)
    length = geometry.geodesic(metric, ends[0], ends[1]).length.item()
    assert length == pytest.approx(np.trapezoid((np.exp(-(t**2)) + 0.1) ** -0.5, t), rel=1e-3)


@pytest.mark.parametrize("spread", [0.7, 4.0], ids=["overlapping", "separated"])
def test_draws_match_quadrature_in_two_dimensions(spread):
    metric = random_metric(6, 2, spread)
    points = sample(metric, 4000, generator=seeded())
    assert points.shape == (4000, 2)
    assert_matches_quadrature(
        points, lambda z: written_out(metric, z).det().sqrt(), metric.centroids, 3 * 0.8
    )


def test_any_metric_is_sampled_around_given_codes():
    def factor(z):
        return 1.2 + torch.sin(2 * z[..., 0]) * torch.cos(z[..., 1])

    codes = torch.tensor([[0.0, 0.0], [1.0, 0.0], [0.5, 0.5], [4.0, 1.0]], dtype=torch.float64)
    points = sample(ConformalMetric(factor), 4000, codes, radius=1.0, generator=seeded())
    assert_matches_quadrature(points, lambda z: 1 / factor(z), codes, 1.0)


def test_default_settings_mix_in_32_dimensions():
    """Far-apart kernels with M = mI give normal modes of variance T²/d and mass m^(d/2)."""
    d, masses = 32, torch.tensor([1.0, 2.0, 3.0, 4.0]) / 10
    matrices = (10 * masses[:, None, None]) ** (2 / d) * torch.eye(d)
    metric = CentroidMetric(torch.randn(4, d), matrices, 0.8, 1e-5)
    draws = run_chains(metric, 500, generator=seeded())
    assert draws.mixed and 0.6 < draws.acceptance < 0.9
    assert stats.kstest(draws.distance**2 * d / 0.8**2, "chi2", (d,)).pvalue > 1e-3
    counts = torch.cdist(draws.points, metric.centroids).argmin(1).bincount()
    assert stats.chisquare(counts, 50 * np.arange(1, 5)).pvalue > 1e-3


def test_chains_run_longer_when_they_mix_slowly():
    draws = run_chains(random_metric(20, 8), 10, transitions=10, generator=seeded())
    assert draws.mixed and draws.transitions > 10


def test_chains_that_cannot_mix_warn():
    ridge = ConformalMetric(lambda z: 1 + 1e8 * torch.sin(5 * z[..., 0]) ** 2)
    codes = torch.tensor([[0.0, 0.0]], dtype=torch.float64)
    with pytest.warns(geometry.ConvergenceWarning, match="transitions"):
        sample(ridge, 10, codes, radius=1.0, transitions=4, leapfrog_steps=1, generator=seeded())


def test_a_generator_fixes_the_draws():
    metric = random_metric(3, 2)
    first, again, other = (sample(metric, 1, generator=seeded(seed)) for seed in (1, 1, 2))
    assert first.shape == (1, 2) and first.equal(again) and not first.equal(other)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda c, m: CentroidMetric(c, m[:1], 1, 1), "shapes"),
        (lambda c, m: CentroidMetric(c, m, 0, 1), "positive"),
        (lambda c, m: CentroidMetric(c, m, 1, 0), "positive"),
        (lambda c, m: CentroidMetric(c * math.nan, m, 1, 1), "finite"),
        (lambda c, m: CentroidMetric(c, (m + 1).tril(), 1, 1), "symmetric"),
        (lambda c, m: CentroidMetric(c, -m, 1, 1), "semi-definite"),
        (lambda c, m: sample(CentroidMetric(c, m, 1, 1), 0), "`n`"),
        (lambda c, m: sample(ConformalMetric(lambda z: z.sum(-1).exp()), 5), "codes"),
        (lambda c, m: sample(ConformalMetric(lambda z: z.sum(-1).exp()), 5, c[:1]), "radius"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(torch.randn(3, 2), torch.eye(2).repeat(3, 1, 1))

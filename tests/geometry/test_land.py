"""LAND mixtures against Gaussian mixtures, closed forms and independent quadrature."""

import math

import numpy as np
import pytest
import torch
from scipy import integrate, optimize
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

from workflow_lib import geometry as g
from workflow_lib.geometry import _land_fit
from workflow_lib.geometry._land_model import LinearModel

pytestmark = pytest.mark.filterwarnings("error:.*did not converge")

CONSTANT = torch.tensor([[4.0, 1.0], [1.0, 2.0]], dtype=torch.float64)
FLAT = g.MatrixMetric(lambda z: CONSTANT + 0 * z[..., None])
HALF_PLANE = g.ConformalMetric(lambda z: z[..., 1].where(z[..., 1] > 0, torch.nan) ** -2)
RING = g.ConformalMetric(lambda z: 1 / (0.05 + torch.exp(-((z.square().sum(-1) - 1) ** 2) / 0.3)))


def normal(*shape, seed=0):
    return torch.randn(*shape, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))


def blobs(count=200):
    shear = torch.tensor([[1.0, 0.5], [0.0, 0.4]], dtype=torch.float64)
    return torch.cat([normal(count, 2) @ shear, 0.6 * normal(count // 2, 2, seed=1) + 2.5])


@pytest.fixture(scope="module")
def flat():
    return g.fit_land(FLAT, blobs(), 2)


@pytest.fixture(scope="module")
def arc():
    angles = torch.linspace(0, math.pi, 80, dtype=torch.float64)
    points = torch.stack([angles.cos(), angles.sin()], 1) + 0.1 * normal(80, 2)
    return g.fit_land(RING, points.float(), 1, nodes=1024)


def test_a_constant_metric_gives_the_gaussian_mixture(flat):
    points = blobs()
    truth = GaussianMixture(2, tol=1e-8, max_iter=1000, random_state=0).fit(points.numpy())
    ours, theirs = flat.weights.argsort(), truth.weights_.argsort()
    assert np.allclose(flat.weights[ours], truth.weights_[theirs], atol=0.003)
    assert np.allclose(flat.means[ours], truth.means_[theirs], atol=0.02)
    assert np.allclose(flat.covariances[ours], truth.covariances_[theirs], atol=0.03)
    gaps = flat.log_density(points).numpy() - truth.score_samples(points.numpy())
    assert abs(gaps.mean()) < 0.01 and np.abs(gaps).mean() < 0.03
    assert np.allclose(
        flat.responsibilities(points)[:, ours], truth.predict_proba(points)[:, theirs], atol=0.04
    )


def test_samples_have_the_components_moments(flat):
    draws, components = flat.sample(600)
    for k in range(2):
        part = draws[components == k]
        assert len(part) / 600 == pytest.approx(flat.weights[k].item(), abs=0.06)
        assert torch.allclose(part.mean(0), flat.means[k], atol=0.15)
        assert torch.allclose(part.T.cov(), flat.covariances[k], atol=0.2)


def test_principal_geodesics_are_orthogonal_under_the_metric_and_widest_first(flat):
    curves = flat.principal_geodesics(deviations=1, steps=3)
    assert torch.allclose(curves[:, :, 1], flat.means[:, None])
    axes = curves[:, :, 2] - curves[:, :, 1]
    assert torch.allclose(axes.mT @ axes, flat.covariances)
    gram = axes @ CONSTANT @ axes.mT
    assert gram[:, 0, 1].abs().max() < 1e-8 and (gram[:, 0, 0] > gram[:, 1, 1]).all()


def test_the_density_integrates_to_one_and_follows_the_data(arc):
    axis = torch.linspace(-1.9, 1.9, 39)
    mass = arc.log_joint(torch.cartesian_prod(axis, axis))[0].exp().sum() * 0.1**2
    assert mass == pytest.approx(1, abs=0.03) and 0 < arc.error < 0.02
    assert arc.means.norm() == pytest.approx(1, abs=0.15)  # the Euclidean mean is at 0.64
    leading = arc.principal_geodesics(deviations=1.5)[0, 0]
    assert (leading.norm(dim=1) - 1).abs().max() < 0.25 and leading[:, 0].abs().max() > 0.6


def half_plane_likelihood(parameters, points):
    """The mean log-density against Riemannian volume, in closed form but for one integral."""
    x, log_y, a, b, c = parameters
    moved = (points[:, 0] - x + 1j * points[:, 1]) / math.exp(log_y)
    disc = 1j * (moved - 1j) / (moved + 1j)
    logs = 2 * np.arctanh(abs(disc)) * disc / abs(disc)

    def square(v):
        return (math.exp(a) * v.real + b * v.imag) ** 2 + (math.exp(c) * v.imag) ** 2

    radii, angles = np.linspace(0, 12, 601), np.exp(2j * np.pi * np.arange(64) / 64)[:, None]
    radial = integrate.simpson(np.exp(-0.5 * square(radii * angles)) * np.sinh(radii), x=radii)
    return -0.5 * square(logs).mean() - math.log(2 * math.pi * radial.mean())


def test_the_fit_reaches_the_maximum_likelihood_on_the_hyperbolic_plane():
    noise = normal(100, 2)
    points = torch.stack([noise[:, 0] + 0.4 * noise[:, 1], (0.5 * noise[:, 1]).exp()], 1)
    land = g.fit_land(HALF_PLANE, points, 1)
    best = optimize.minimize(lambda p: -half_plane_likelihood(p, points.numpy()), np.zeros(5))
    found = (land.log_density(points) - HALF_PLANE.log_magnification(points)).mean().item()
    assert found == pytest.approx(-best.fun, abs=0.015)
    assert np.allclose(land.means[0], [best.x[0], math.exp(best.x[1])], atol=0.08)


@pytest.mark.filterwarnings("ignore:.*still rose")
@pytest.mark.parametrize("d", [1, 5, 10])
def test_the_mass_is_within_3_per_cent_of_the_truth(d):
    """Flat space in curved coordinates: C is a Gaussian's, with Σ carried by the chart."""
    metric = g.PullbackMetric(torch.sinh)
    land = g.fit_land(metric, (0.5 * normal(150, d)).asinh().float(), 1, nodes=1024, steps=3)
    chart = land.means[0].double().cosh()
    truth = 0.5 * torch.logdet(2 * math.pi * chart[:, None] * land.covariances[0] * chart)
    assert abs(land.log_normalisers[0] - truth) < min(0.03, 4 * land.error)


def test_many_points_all_count_and_the_volume_may_be_euclidean():
    points = blobs(600)
    land = g.fit_land(FLAT, points, 1, volume="euclidean", nodes=1024)
    assert torch.allclose(land.means[0], points.mean(0), atol=0.06)
    truth = torch.distributions.MultivariateNormal(points.mean(0), points.T.cov())
    assert (land.log_density(points) - truth.log_prob(points)).mean().abs() < 0.01


@pytest.mark.filterwarnings("ignore:.*still rose")
@pytest.mark.parametrize("exponent", [-0.5, 0.3])
def test_a_fitted_exponent_is_the_one_that_made_the_points(exponent):
    """On a line the Log is an integral of √M, so the model can be sampled exactly."""
    metric = g.ConformalMetric(lambda z: torch.exp(2 * torch.sin(3 * z[..., 0])))
    line = torch.linspace(-6, 6, 6001, dtype=torch.float64)
    root = torch.sin(3 * line).exp()
    logs = (root.cumsum(0) - root[:3001].sum()) * 0.002
    density = torch.exp(-(logs**2) / 2 / 1.5**2) * root**exponent
    density /= 0.002 * density.sum()
    rows = torch.searchsorted(0.002 * density.cumsum(0), (torch.arange(300) + 0.5) / 300)
    land = g.fit_land(metric, line[rows, None], 1, volume="fitted", steps=3)
    assert land.exponent == pytest.approx(exponent, abs=0.05)
    assert (land.log_density(line[rows, None]) - density[rows].log()).mean().abs() < 0.02


@pytest.mark.filterwarnings("ignore:.*still rose")
def test_clusters_part_where_the_metric_is_large_and_not_where_gaussians_would():
    wall = g.ConformalMetric(lambda z: 1 + 100 * torch.exp(-20 * z[..., 1] ** 2))
    points = torch.cartesian_prod(torch.linspace(-2, 2, 16), torch.linspace(-1.4, 1.4, 10))
    land = g.fit_land(wall, points, 2, goal="clusters", volume="euclidean", nodes=256, steps=1)
    above = points[:, 1] > 0
    assert adjusted_rand_score(above, land.log_joint(points)[0].argmax(1)) == 1
    assert adjusted_rand_score(above, g.fit_gaussians(points, 2).predict(points)) < 0.2


def test_a_mass_that_is_not_finite_is_refused():
    """All of the sphere is within a bounded distance, so against dz the density never decays."""
    sphere = g.ConformalMetric(lambda z: 4 / (1 + z.square().sum(-1)) ** 2)
    with pytest.raises(ValueError, match="mass is not finite"):
        g.fit_land(sphere, normal(30, 2).float(), 1, volume="euclidean", nodes=128, steps=0)


def test_a_mass_that_stays_uncertain_is_refused(monkeypatch):
    monkeypatch.setattr(_land_fit, "MASS", 1e-5)
    with pytest.raises(ValueError, match=r"cannot be normalised .* on 128 nodes"):
        g.fit_land(FLAT, normal(30, 2), 1, nodes=128, steps=0)


def test_tight_clusters_far_apart():
    points = torch.cat([normal(40, 2), 0.1 * normal(40, 2, seed=1) + 300])
    land = g.fit_land(g.ConformalMetric(lambda z: 3 + 0 * z[..., 0]), points, 2, nodes=512)
    truth = GaussianMixture(2, random_state=0).fit(points.numpy()).score(points.numpy())
    assert land.log_density(points).mean().item() == pytest.approx(truth, abs=0.03)


def test_no_point_is_dropped_silently():
    points = normal(30, 2).exp()
    with pytest.raises(ValueError, match="joins 1 of the points"):
        g.fit_land(HALF_PLANE, torch.cat([points, -points[:1]]), 1, nodes=128)
    options = {"nodes": 128, "steps": 0, "tolerance": 1e-13, "max_elements": 8}
    with pytest.warns(g.ConvergenceWarning, match=r"\d\d of 30 points"):
        land = g.fit_land(HALF_PLANE, points, 1, **options)
    with pytest.warns(g.ConvergenceWarning, match="of 31 points"):
        density = land.log_density(torch.cat([points, -points[:1]]))
    assert density[:30].isfinite().all() and density[30] == -torch.inf


@pytest.mark.parametrize(
    ("points", "options", "message"),
    [
        (torch.ones(9, 2), {}, "distinct points, not 1"),
        (torch.full((9, 2), torch.nan), {}, "finite"),
        (normal(9, 2), {"volume": "flat"}, "`volume`"),
        (normal(9, 2), {"goal": "speed"}, "`goal`"),
        (normal(9, 2), {"nodes": 3}, "`nodes`"),
    ],
)
def test_bad_input_is_refused(points, options, message):
    with pytest.raises(ValueError, match=message):
        g.fit_land(RING, points, 1, **options)


@pytest.mark.parametrize("seed", range(3))
def test_in_five_dimensions_a_component_does_not_slip_between_its_nodes(seed):
    """Logs of 40 points and 60 nodes, all N(0, I) in a flat space: the precision is near I."""
    generator = torch.Generator().manual_seed(seed)
    logs = torch.randn(1, 100, 5, generator=generator, dtype=torch.float64)
    log_weights = 0.5 * logs[:, 40:].square().sum(2)
    model = LinearModel(logs, None, log_weights, logs.new_zeros(1), torch.eye(5).to(logs)[None])
    for _ in range(4):
        model, _ = model.maximised()
    assert torch.linalg.svdvals(model.roots).log().abs().max() < 1

"""LAND mixtures against Gaussian mixtures, closed forms and independent quadrature."""

import math

import numpy as np
import pytest
import torch
from scipy import integrate, optimize
from sklearn.mixture import GaussianMixture

from workflow_lib import geometry as g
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
        flat.responsibilities(points)[:, ours], truth.predict_proba(points)[:, theirs], atol=0.03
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
def test_the_stated_error_covers_the_true_normaliser(d):
    """Flat space in curved coordinates: C is a Gaussian's, with Σ carried by the chart."""
    metric = g.PullbackMetric(torch.sinh)
    land = g.fit_land(metric, (0.5 * normal(150, d)).asinh().float(), 1, nodes=1024, steps=3)
    chart = land.means[0].double().cosh()
    truth = 0.5 * torch.logdet(2 * math.pi * chart[:, None] * land.covariances[0] * chart)
    assert abs(land.log_normalisers[0] - truth) < 4 * land.error < 0.2


def test_many_points_all_count_and_the_volume_may_be_euclidean():
    points = blobs(600)
    land = g.fit_land(FLAT, points, 1, volume="euclidean", nodes=1024)
    assert torch.allclose(land.means[0], points.mean(0), atol=0.06)
    truth = torch.distributions.MultivariateNormal(points.mean(0), points.T.cov())
    assert (land.log_density(points) - truth.log_prob(points)).mean().abs() < 0.01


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

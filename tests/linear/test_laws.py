"""Each source law against quadrature of its definition, which is restated here."""

import numpy as np
import pytest
from scipy import stats

from workflow_lib.linear.conditionals import Noise
from workflow_lib.linear.laws import LAWS, Censored, Laplace, Logistic, Mixture, Scaled, Ternary
from workflow_lib.linear.model import Model
from workflow_lib.linear.saem import Chain, temperatures

EXAMPLES = {
    "IFA": Mixture((-2.0, 0.5, 3.0), (0.2, 0.5, 0.3)),
    "logistic": Logistic(),
    "Laplace": Laplace(),
    "EG": Scaled(0.7, 1.0),
    "BG": Censored(1.5, 0.7),
    "EBG": Scaled(-1.0, 0.4),
    "ET": Ternary(0.15),
}
N = 8000


def normal(x, mean=0.0, deviation=1.0):
    return np.exp(-(((x - mean) / deviation) ** 2) / 2) / (deviation * np.sqrt(2 * np.pi))


def prior(name, t=1.0, cells=1200):
    """Points and masses of β when the density of the law's variables is raised to 1/t."""
    law, edges = EXAMPLES[name], np.sinh(np.linspace(-4.2, 4.2, cells + 1))
    grid, widths = (edges[1:] + edges[:-1]) / 2, np.diff(edges)
    off = 0.0
    if name == "IFA":
        parts = zip(law.means, law.weights, strict=True)
        masses = sum((w * normal(grid, m)) ** (1 / t) for m, w in parts) * widths
    elif name == "logistic":
        masses = np.cosh(grid) ** (-2 / t) * widths
    elif name in ("Laplace", "ET"):
        masses = np.exp(-np.abs(grid) / t) * widths
        if name == "ET":  # s is integrated out of the state Y = 0
            masses, off = law.gamma ** (1 / t) * masses, (1 - 2 * law.gamma) ** (1 / t) * t
    else:
        s = np.ones(1) if name == "BG" else np.geomspace(1e-4, 60, 80)
        chances = s * np.exp(-s / t)  # ds = s dlog s
        below = stats.norm.cdf(edges[:, None] / s, law.mu, np.sqrt(t)) @ chances / chances.sum()
        masses, off = law.alpha ** (1 / t) * np.diff(below), (1 - law.alpha) ** (1 / t)
    points, masses = np.insert(grid, cells // 2, 0), np.insert(masses, cells // 2, off)
    return points, masses / masses.sum()


def distance(draws, points, masses):
    """Kolmogorov's distance, between the points and on both sides of the atom."""
    cuts = (points[1:] + points[:-1]) / 2
    cuts[len(cuts) // 2 - 1 : len(cuts) // 2 + 1] = -1e-300, 1e-300
    observed = np.searchsorted(np.sort(draws), cuts) / len(draws)
    return np.abs(observed - masses.cumsum()[:-1] / masses.sum()).max()


def test_every_law_has_an_example():
    assert set(EXAMPLES) == set(LAWS)


@pytest.mark.parametrize("name", LAWS)
def test_samples_follow_the_definition(name):
    draws = EXAMPLES[name].sample(np.random.default_rng(0), (N,))
    assert distance(draws, *prior(name)) < 2 / np.sqrt(N)


@pytest.mark.parametrize("name", LAWS)
@pytest.mark.parametrize(
    ("r", "v", "t"), [(0.3, 0.05, 1), (-2, 3, 1), (1, 0.6, 2.5), (1, 0.6, 0.5)]
)
def test_steps_reach_the_tempered_conditional(name, r, v, t):
    law, noise, seen = EXAMPLES[name], Noise(np.random.default_rng(1), N), np.full(N, float(r))
    hidden, _ = law.propose(np.full(N, 3.0), 1.0, noise)
    for _ in range(30 if name in ("logistic", "EG", "EBG") else 1):
        hidden = law.step(hidden, seen, v * t, noise, t)
    points, masses = prior(name, t)
    likelihood = normal(r, points, np.sqrt(v)) ** (1 / t)
    assert distance(hidden.value, points, masses * likelihood) < 2 / np.sqrt(N)


@pytest.mark.parametrize("name", LAWS)
@pytest.mark.parametrize("v", [1e-14, 1e8])
def test_extreme_observations_give_finite_draws(name, v):
    r = np.array([-1e4, -40, 0, 1e-9, 40, 1e4])
    hidden, log_weight = EXAMPLES[name].propose(r, v, Noise(np.random.default_rng(0), len(r)))
    assert np.isfinite(log_weight).all()
    if v < 1:
        np.testing.assert_allclose(hidden.value, r, atol=1e-5)
    else:
        assert np.abs(hidden.value).max() < 30


@pytest.mark.parametrize("name", LAWS)
def test_two_correlated_sources_against_quadrature(name):
    vectors = np.array([[1.0, 0.5, 0.0], [0.8, 1.0, -0.4]])
    model = Model(np.array([0.5, -1, 0]), vectors, 0.3, EXAMPLES[name])
    x = np.array([[1.5, -0.2, 0.1], [-2.0, -1.5, -1.0]])
    points, masses = prior(name, cells=300)
    sources = np.stack(np.meshgrid(points, points), -1).reshape(-1, 2)
    likelihood = normal(x[:, None], model.mean + sources @ vectors, np.sqrt(0.3)).prod(-1)
    joint = likelihood * np.outer(masses, masses).ravel()
    expected = joint @ sources / joint.sum(1, keepdims=True)

    means, logs = model.infer(x, 20000, 0)
    np.testing.assert_allclose(logs, np.log(joint.sum(1)), atol=0.03)
    np.testing.assert_allclose(means, expected, atol=0.03)

    chain = Chain(x.repeat(2000, 0), model, np.random.default_rng(0))
    for _ in range(40):
        chain.sweep(model)
    np.testing.assert_allclose(chain.design[:2].reshape(2, 2, -1).mean(2).T, expected, atol=0.08)


@pytest.mark.parametrize("first", [1, 4, 100])
def test_temperatures_are_positive_and_end_at_one(first):
    schedule = temperatures(first, 400)
    assert schedule[0] == first and schedule[-1] == pytest.approx(1) and schedule.min() > 0
    assert (schedule < 1).any() == (first > 1)

"""PCA against scikit-learn, and noisy ICA against the parameters that made its data."""

import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.decomposition import PCA
from sklearn.utils.estimator_checks import check_estimator

from workflow_lib.data.mixtures import ARMS, TRUE_LAWS, cross_and_square, random_model
from workflow_lib.linear.ica import NoisyICA
from workflow_lib.linear.laws import LAWS, Mixture
from workflow_lib.linear.model import Model
from workflow_lib.linear.pca import PrincipalComponents
from workflow_lib.studies.ica.separation import matched, neighbour_accuracy


@pytest.mark.parametrize("shape", [(40, 6), (6, 40), (5000, 6)])
def test_principal_components_are_scikit_learns(shape):
    x = np.random.default_rng(0).normal(1e3, np.arange(1, shape[1] + 1), shape)
    ours = PrincipalComponents.fit(x)
    theirs = PCA(min(shape[0] - 1, shape[1]), svd_solver="full").fit(x)
    np.testing.assert_allclose(ours.variances, theirs.explained_variance_)
    np.testing.assert_allclose(np.abs((ours.components * theirs.components_).sum(1)), 1)
    np.testing.assert_allclose(ours.inverse_transform(ours.transform(x)), x)
    few = PrincipalComponents.fit(x, 3)
    np.testing.assert_allclose(few.shares, theirs.explained_variance_ratio_[:3])
    assert ours.count(0.8) == PCA(0.8, svd_solver="full").fit(x).n_components_
    assert ours.count(1) == len(ours.variances)


@pytest.mark.parametrize("name", LAWS)
@pytest.mark.parametrize(("noise", "temperature"), [(0.05, 1), (0.7, 3)])
def test_each_law_recovers_its_parameters(name, noise, temperature):
    rng = np.random.default_rng(0)
    truth = random_model(name, 2, 8, noise, rng)
    x, sources = truth.sample(2500, rng)
    ica = NoisyICA(2, name, max_iter=150, temperature=temperature, n_init=1, n_draws=16).fit(x)
    vectors, angles = matched(truth.vectors, ica.mixing_.T)
    assert angles.max() < (20 if name == "logistic" else 5)  # nearly Gaussian; see the next test
    lengths = [np.linalg.norm(v, axis=1) for v in (vectors, truth.vectors)]
    np.testing.assert_allclose(*lengths, rtol=0.15)
    assert np.sqrt(ica.noise_variance_) == pytest.approx(noise, rel=0.03)
    assert ica.score(x) > truth.infer(x, 16, 0)[1].mean() - 0.02
    found, true = ica.law_.canonical(), TRUE_LAWS[name].canonical()
    for key, value in true.items():
        assert found[key] == pytest.approx(value, rel=0.12, abs=0.04), key
    assert np.abs(np.corrcoef(sources.T, ica.transform(x).T)[:2, 2:]).max(1).min() > 0.85


def test_the_logistic_fit_is_near_the_noiseless_maximum_of_the_likelihood():
    rng = np.random.default_rng(1)
    truth = random_model("logistic", 2, 8, 0.02, rng)
    x, sources = truth.sample(2500, rng)

    def loss(w):
        unmixing = w[:4].reshape(2, 2)
        fit = 2 * np.log(np.cosh(sources @ unmixing + w[4:])).sum(1).mean()
        return fit - np.linalg.slogdet(unmixing)[1]

    best = np.linalg.inv(minimize(loss, [1, 0, 0, 1, 0, 0]).x[:4].reshape(2, 2)) @ truth.vectors
    found, _ = matched(best, NoisyICA(2, max_iter=150, n_init=1).fit(x).mixing_.T)
    assert np.linalg.norm(found - best) < 0.02 * np.linalg.norm(best)


def test_overlapping_images_are_found_where_pca_cannot():
    truth = cross_and_square(0.1, 2, 0.8)
    x, sources = truth.sample(100, np.random.default_rng(0))
    ica = NoisyICA(2, "BG", n_init=8, max_iter=150).fit(x)
    assert matched(truth.vectors, ica.mixing_.T)[1].max() < 2
    assert matched(truth.vectors, PrincipalComponents.fit(x).components[:2])[1].mean() > 16
    denoised = ica.inverse_transform(ica.transform(x))
    assert (denoised - sources @ truth.vectors).std() < 0.025


def test_a_fit_to_principal_scores_is_the_fit_to_wide_data():
    x, _ = cross_and_square(0.5, 2, 0.8).sample(30, np.random.default_rng(0))
    pca = PrincipalComponents.fit(x)
    wide = NoisyICA(2, max_iter=20).fit(x)
    narrow = NoisyICA(2, max_iter=20).fit(pca.transform(x), dimension=256)
    np.testing.assert_allclose(pca.components.T @ narrow.mixing_, wide.mixing_, atol=1e-6)
    # At this noise the estimate is probabilistic PCA's.
    assert wide.noise_variance_ == pytest.approx(pca.variances[2:].sum() * 29 / 30 / 254, rel=0.01)


def test_resampled_data_pass_for_real_ones():
    rng = np.random.default_rng(0)
    truth = Model(np.ones(2), ARMS, 0.05**2, TRUE_LAWS["ET"])
    x, fresh = truth.sample(2000, rng)[0].reshape(2, -1, 2)
    ica = NoisyICA(2, "ET", max_iter=100, n_init=1).fit(x)
    assert neighbour_accuracy(fresh, ica.sample(1000, seed=0)) < 0.54
    assert neighbour_accuracy(fresh, rng.multivariate_normal(x.mean(0), np.cov(x.T), 1000)) > 0.7


def test_units_and_origin_do_not_matter():
    rng = np.random.default_rng(0)
    x, _ = random_model("BG", 2, 5, 0.3, rng).sample(200, rng)
    one, other = (NoisyICA(2, "BG", max_iter=20).fit(data) for data in (x, 1e-8 * x + 1e-3))
    np.testing.assert_allclose(other.mixing_, 1e-8 * one.mixing_, rtol=1e-4)


@pytest.mark.parametrize("law", [*LAWS, Mixture((-1, 1), (0.5, 0.5))], ids=str)
def test_awkward_data_give_finite_fits(law):
    rng = np.random.default_rng(0)
    noiseless = rng.laplace(size=(30, 2)) @ rng.normal(size=(2, 4))
    outlier = np.vstack([rng.normal(size=(30, 4)), np.full(4, 1e4)])
    for x in (noiseless, outlier, rng.normal(size=(3, 9)), np.eye(3).repeat(5, 0)):
        ica = NoisyICA(2, law, max_iter=20, n_init=1).fit(x)
        assert np.isfinite(ica.score(x))
        assert np.abs(ica.inverse_transform(ica.transform(x)) - x).max() < np.ptp(x)


@pytest.mark.parametrize(
    ("options", "x", "message"),
    [
        ({"law": "Gaussian"}, np.eye(4), "choose from IFA"),
        ({"temperature": 0}, np.eye(4), "temperature"),
        ({"start": "pca"}, np.eye(4), "annealed"),
        ({"n_components": 4}, np.eye(4), "4 samples"),
        ({}, np.ones((5, 3)), "the same"),
        ({}, np.outer(np.arange(5), [1, 2, 3]), "span 1"),
        ({}, np.outer(np.arange(3), np.arange(9)), "span 1"),
    ],
)
def test_mistakes_are_named(options, x, message):
    with pytest.raises(ValueError, match=message):
        NoisyICA(**options).fit(x)


def test_scikit_learns_contract():
    check_estimator(NoisyICA(1, "BG", max_iter=4, n_init=2, n_draws=4), on_skip=None)


def test_the_sketch_of_a_large_matrix_finds_the_exact_components(monkeypatch):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(90, 3)) * [9, 6, 3] @ rng.normal(size=(3, 70)) + rng.normal(5, 1, (90, 70))
    exact = PrincipalComponents.fit(x, 3)
    monkeypatch.setattr("workflow_lib.linear.pca.EXACT", 10)
    sketched = PrincipalComponents.fit(x, 3)
    np.testing.assert_allclose(sketched.components, exact.components, atol=1e-6)
    np.testing.assert_allclose(sketched.shares, exact.shares)

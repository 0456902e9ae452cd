"""The paper's metrics against its equations written out plainly, and their fit."""

import numpy as np
import pytest
import torch
from scipy import integrate, optimize
from torch.testing import assert_close

from workflow_lib import geometry as g

F64 = torch.float64


def plain(layers, z):
    for weight, bias in layers[:-1]:
        z = torch.tanh(z @ weight.T + bias)
    return z @ layers[-1][0].T + layers[-1][1]


@pytest.mark.parametrize("hidden", [(8,), (8, 6), (8, 6, 7)])
def test_prior_and_decoder_metrics(layers, hidden):
    energy, mean, z = layers(3, *hidden, 1), layers(3, *hidden, 5), torch.randn(4, 3, dtype=F64)
    centres, rates, weights = (
        torch.randn(6, 3, dtype=F64),
        torch.rand(6, dtype=F64),
        torch.rand(5, 6, dtype=F64),
    )

    def factor(z):
        return (torch.exp(plain(energy, z)[..., 0] - z.square().sum(-1) / 2 + 1.5) + 0.01) ** (
            -2 / 3
        )

    def decode(z):
        kernels = torch.exp(-0.5 * rates * (z[..., None, :] - centres).square().sum(-1))
        return 0.3 * torch.cat([plain(mean, z), (kernels @ weights.T + 0.02) ** -0.5], -1)

    prior = g.PriorMetric(g.TanhNetwork(energy), 1.5, 0.01)
    assert_close(prior.factor(z), factor(z))
    assert_close(
        prior.log_scale_derivatives(z, 2), g.ConformalMetric(factor).log_scale_derivatives(z, 2)
    )
    decoder = g.DecoderMetric(
        g.TanhNetwork(mean), g.RBFDeviation(centres, rates, weights, 0.02), 0.3
    )
    jacobian = torch.func.vmap(torch.func.jacrev(decode))(z)
    assert_close(decoder.matrix(z), jacobian.mT @ jacobian)
    assert_close(
        decoder.acceleration(z, z.flip(0)), g.PullbackMetric(decode).acceleration(z, z.flip(0))
    )


def test_kernel_metrics():
    centres, x, weights = (
        torch.randn(7, 2, dtype=F64),
        torch.randn(2, dtype=F64),
        torch.rand(7, dtype=F64),
    )
    matrices = torch.diag_embed(torch.rand(7, 2, dtype=F64))
    w = [torch.exp(-(c - x).square().sum() / (2 * 0.8**2)) for c in centres]
    mixture = sum(wk * m for wk, m in zip(w, matrices, strict=True)) / sum(w)
    assert_close(g.TensorMixtureMetric(centres, 0.8, matrices).matrix(x), mixture)
    variance = sum(wk * (c - x) ** 2 for wk, c in zip(w, centres, strict=True))
    assert_close(
        g.LocalCovarianceMetric(centres, 0.8, 0.05).matrix(x), torch.diag(1 / (variance + 0.05))
    )
    conformal = torch.eye(2, dtype=F64) / (3 * weights @ torch.stack(w) + 0.1)
    assert_close(g.RBFConformalMetric(centres, 0.8, weights, 3.0, 0.1).matrix(x), conformal)
    assert g.TensorMixtureMetric(centres, 0.8, matrices).matrix(x + 1e3).isfinite().all()


def test_the_fit_recovers_a_known_density():
    # In 2D, 1/√det M = α r + β: a mixture of two Gaussians of width 0.3, in shares 1 to 3.
    centres = torch.tensor([[-1, 0], [1, 0]], dtype=F64)
    points = centres[(torch.rand(4000) < 0.75).long()] + 0.3 * torch.randn(4000, 2, dtype=F64)
    start = g.RBFConformalMetric(centres, 1.0, torch.ones(2, dtype=F64), beta=1e-6)
    fit = g.fit_metric(start, points, torch.tensor([[-3, -2], [3, 2]]))
    assert fit.converged and fit.normaliser_error < 0.01
    assert fit.metric.bandwidth.item() == pytest.approx(0.3, rel=0.03)
    assert (fit.metric.weights[1] / fit.metric.weights[0]).item() == pytest.approx(3, rel=0.1)
    assert start.bandwidth == 1.0


@pytest.mark.parametrize("kind", ["mixture", "covariance"])
def test_the_fit_matches_quadrature_and_a_scalar_search(kind):
    points = torch.cat([0.2 * torch.randn(60, 1, dtype=F64) - 1, torch.rand(20, 1, dtype=F64) * 3])

    def metric(bandwidth):
        if kind == "covariance":
            return g.LocalCovarianceMetric(points, bandwidth, 0.05)
        centres, matrices = (
            torch.tensor([[-1], [2]], dtype=F64),
            torch.tensor([[[1]], [[30]]], dtype=F64),
        )
        return g.TensorMixtureMetric(centres, bandwidth, matrices)

    def loss(bandwidth):
        x = torch.linspace(-2, 3, 2001, dtype=F64)
        mass = integrate.simpson(
            metric(bandwidth).matrix(x[:, None]).flatten().rsqrt().numpy(), x=x.numpy()
        )
        return np.log(mass) + 0.5 * metric(bandwidth).matrix(points).log().mean().item()

    best = optimize.minimize_scalar(loss, bounds=(0.05, 4))
    fit = g.fit_metric(metric(1.1 * best.x), points, torch.tensor([[-2], [3]]), ["bandwidth"])
    assert fit.metric.bandwidth.item() == pytest.approx(best.x, rel=0.01)
    assert fit.log_likelihood == pytest.approx(-best.fun, abs=1e-3)
    with pytest.raises(ValueError, match="inside `box`"):
        g.fit_metric(metric(1.0), points, torch.tensor([[0], [3]]))

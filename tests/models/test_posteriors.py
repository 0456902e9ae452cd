"""The flows, the bound and the likelihood estimate, against independent mathematics."""

import math

import pytest
import torch
from scipy import stats

from workflow_lib.models.densities import component_log_densities
from workflow_lib.models.flows import Batch, cooling
from workflow_lib.models.likelihoods import LIKELIHOODS
from workflow_lib.models.settings import FlowSettings, ModelSettings
from workflow_lib.models.vae import VAE

FLOWS = ["hamiltonian", "riemannian"]


def seeded():
    return torch.Generator().manual_seed(0)


def small_model(shape=(5,), **parts):
    defaults = {"hidden": (4,), "flow": {"step_size": 0.05}, "metric": {"regularization": 0.1}}
    return VAE(ModelSettings(**defaults | parts), shape).double()


@pytest.mark.parametrize("name", LIKELIHOODS)
def test_score_is_the_gradient_of_the_likelihood(name):
    likelihood, x = LIKELIHOODS[name], torch.rand(3, 4)
    output = torch.randn(3, 4 * likelihood.outputs_per_feature, requires_grad=True)
    (expected,) = torch.autograd.grad(likelihood.log_density(x, output).sum(), output)
    torch.testing.assert_close(likelihood.score(x, output), expected)


def test_tempering_is_quadratic_and_ends_at_unit_temperature():
    assert cooling(FlowSettings(steps=2, tempering=0.2)) == pytest.approx([4 / 5, 1 / 4])


@pytest.mark.parametrize("posterior", ["gaussian", *FLOWS])
@pytest.mark.parametrize(
    "parts",
    [{}, {"likelihood": "bernoulli"}, {"network": "convolutional", "shape": (3, 4, 3)}],
    ids=["vectors", "binary", "volumes"],
)
def test_gradients_of_the_exact_bound_match_finite_differences(posterior, parts):
    model = small_model(posterior=posterior, **parts)
    x = torch.rand(6, *model.shape, dtype=torch.float64)
    model.loss(x, seeded()).backward()
    for name, parameter in model.named_parameters():
        direction, values = torch.randn_like(parameter), []
        for shift in (1e-6, -2e-6, 1e-6):
            parameter.data += shift * direction
            values.append(model.loss(x, seeded()).item())
        slope = (parameter.grad * direction).sum().item()
        assert slope == pytest.approx((values[0] - values[1]) / 2e-6, rel=1e-5, abs=1e-8), name


def bowl(z):
    """The dynamics of U = Σ z⁴ / 4, with U itself as the output."""
    return z.pow(4).sum(-1) / 4, -z.pow(3)


@pytest.mark.parametrize("posterior", FLOWS)
def test_energy_error_falls_with_the_square_of_the_step(posterior):
    """Without tempering the correction is minus the change of H − U."""
    x, z, noise = (torch.randn(20, k, dtype=torch.float64) for k in (5, 2, 2))
    errors = []
    for steps in (8, 16):
        flow = {"steps": steps, "step_size": 0.1 / steps, "tempering": 1, "iterations": 8}
        model = small_model(posterior=posterior, flow=flow)
        end = model.flow(z, noise, bowl, Batch(x, z + 0.3, x.new_ones(20)))
        errors.append((end.output - bowl(z)[0] - end.correction).norm().item())
    assert errors[0] / errors[1] == pytest.approx(4, rel=0.05)


def linear_gaussian(posterior, step_size=0.03, **parts):
    """x = Wz + b + noise of variance 0.5, with a rough encoder; and that model's p(x)."""
    flow = {"step_size": step_size, "tempering": 0.8, "iterations": 5}
    parts |= {"metric": {"regularization": 0.5}}
    model = small_model((3,), posterior=posterior, hidden=(), flow=flow, **parts)
    model.requires_grad_(False)
    (encoder,), (decoder,) = model.encoder, model.decoder
    encoder.weight *= 0.3
    decoder.weight[3:], decoder.bias[3:] = 0, math.log(0.5)
    weight = decoder.weight[:3]
    return model, stats.multivariate_normal(decoder.bias[:3], weight @ weight.T + torch.eye(3) / 2)


@pytest.mark.parametrize(
    "parts",
    [{"posterior": p} for p in ("gaussian", *FLOWS)]
    + [{"posterior": "riemannian", "objective": "published"}],
    ids=str,
)
def test_likelihood_estimate_matches_a_linear_gaussian_model(parts):
    model, marginal = linear_gaussian(**parts)
    x = torch.tensor(marginal.rvs(4, random_state=0))
    model.set_centroids(x)
    estimate = model.log_likelihood(x, 20_000, seeded())
    assert estimate.numpy() == pytest.approx(marginal.logpdf(x), abs=0.03)


def test_a_step_too_long_for_the_integrator_does_not_inflate_the_likelihood():
    model, marginal = linear_gaussian("riemannian", step_size=0.3)
    x = torch.tensor(marginal.rvs(4, random_state=0))
    model.set_centroids(x)
    estimate = model.log_likelihood(x, 5000, seeded())
    assert estimate.isfinite().all() and (estimate.numpy() < marginal.logpdf(x)).all()


@pytest.mark.parametrize("posterior", ["gaussian", *FLOWS])
def test_loss_is_minus_the_mean_log_weight_and_bounds_the_likelihood(posterior):
    model, marginal = linear_gaussian(posterior, step_size=1e-4)
    x = torch.tensor(marginal.rvs(500, random_state=0))
    model.set_centroids(x)
    bound = -model.loss(x, seeded()).item()
    one_draw = model.log_likelihood(x, 1, seeded()).mean().item()
    assert bound == pytest.approx(one_draw, abs=0.1 if posterior == "gaussian" else 1e-9)
    assert bound < marginal.logpdf(x).mean()


def test_published_objective_tends_to_its_closed_form_as_the_step_vanishes():
    """At ε = 0 it is the plain bound + ½ log det A − ½ γᵀLᵀALγ, while the exact one stays plain."""
    x, still = torch.rand(6, 5, dtype=torch.float64), {"step_size": 1e-12}
    exact, published = (
        small_model(posterior="riemannian", objective=objective, flow=still)
        for objective in ("exact", "published")
    )
    published.set_centroids(x)
    noise, (mean, log_variance) = published.noise(6, seeded()).double(), published.encode(x)
    cometric = published.metric().cometric(mean + (log_variance / 2).exp() * noise[:, 0])
    momentum = published.flow.factors(x) @ noise[:, 1, :, None]
    gap = 0.5 * ((momentum.mT @ cometric @ momentum).flatten() - cometric.logdet()).mean()
    torch.testing.assert_close(published.loss(x, seeded()) - exact.loss(x, seeded()), gap)


@pytest.mark.parametrize("prior", ["standard", "energy", "vamp"])
def test_a_prior_integrates_to_one_and_its_samples_follow_it(prior):
    model = small_model(latent_dim=1, prior=prior, pseudo_inputs=3).requires_grad_(False)
    for parameter in model.prior.parameters():
        parameter *= 3  # far enough from N(0, 1) for the test to tell
    z = torch.linspace(-12, 12, 4801, dtype=torch.float64)[:, None]
    ratio = model.prior.log_ratio(z, model.encode, seeded()).exp()
    cumulative = (ratio * torch.tensor(stats.norm.pdf(z[:, 0])) * 0.005).cumsum(0)
    assert cumulative[-1] == pytest.approx(1, abs=0.02)
    draws = model.prior.sample(2000, z, model.encode, seeded())
    levels = cumulative[torch.searchsorted(z[:, 0], draws[:, 0])] / cumulative[-1]
    assert stats.kstest(levels, "uniform").pvalue > 1e-3


def test_a_vamp_priors_loss_does_not_depend_on_where_the_codes_lie():
    model, x = small_model(prior="vamp"), torch.rand(6, 5, dtype=torch.float64)
    before = model.loss(x, seeded())
    model.encoder[-1].bias.data[:2] += 30
    model.decoder[0].bias.data -= 30 * model.decoder[0].weight.sum(1)
    torch.testing.assert_close(model.loss(x, seeded()), before)


def test_energy_priors_training_ratio_normalises_over_the_draws_and_the_batch():
    prior = small_model(prior="energy").prior
    z, draws = torch.randn(4, 2).double(), torch.randn(4, 10, 2).double()
    constant = prior.energy(torch.cat([z, *draws])).exp().mean()
    ratio = prior.training_log_ratio(z, None, draws, z.new_ones(4))
    torch.testing.assert_close(ratio, prior.energy(z)[:, 0] - constant.log())


@pytest.mark.parametrize(
    "parts",
    [
        {"objective": "published"},
        {"posterior": "hamiltonian", "prior": "vamp"},
        {"network": "convolutional", "hidden": ()},
    ],
)
def test_parts_that_do_not_fit_together_are_refused(parts):
    with pytest.raises(ValueError, match="needs"):
        ModelSettings(**parts)


def test_narrow_components_far_from_the_origin_keep_their_density():
    means, log_variances = 30 + torch.randn(7, 4), torch.randn(7, 4) - 9
    z = means[:5] + 0.01 * torch.randn(5, 4)
    normals = torch.distributions.Normal(means.double(), (log_variances.double() / 2).exp())
    expected = normals.log_prob(z.double()[:, None]).sum(-1).float()
    torch.testing.assert_close(component_log_densities(z, means, log_variances), expected)

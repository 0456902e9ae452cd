"""Each part of the VAE family against independent mathematics."""

import math

import numpy as np
import pytest
import torch
from scipy import integrate, special, stats
from torch.autograd.functional import jacobian
from torch.distributions import Normal, kl_divergence
from torch.nn import functional

from workflow_lib.models.catalogue import compose
from workflow_lib.models.reconstructions import StructuralDissimilarity
from workflow_lib.models.regularisers import Factor
from workflow_lib.models.terms import Pass
from workflow_lib.models.vae import VAE

SMALL = {"hidden": [8], "likelihood": "bernoulli", "auxiliary": 16}
AXIS = torch.linspace(-8, 8, 161, dtype=torch.float64)
GRID, CELL = torch.cartesian_prod(AXIS, AXIS), 0.1**2


def build(name, shape=(6,), **changes):
    """A model in double precision, with weights far from their start."""
    model = VAE(compose(name, SMALL, **changes), shape).double()
    for parameter in model.parameters():
        parameter.data += 0.3 * torch.randn_like(parameter)
    return model


def randn(*shape):
    return torch.randn(shape, dtype=torch.float64)


def seen_at(z, **parts):
    """A pass of which only z, and the given parts, are known."""
    unknown = dict.fromkeys(Pass._fields) | {"z": z, "present": z.new_ones(len(z))}
    return Pass(**unknown | parts)


def loss_of(model, x, noise):
    return model(x, noise, x.new_ones(len(x)))


@pytest.mark.parametrize("name", ["linear flow", "IAF"])
@pytest.mark.parametrize("d", [1, 2, 5])
def test_a_flows_log_determinant_is_that_of_its_jacobian(name, d):
    flow = build(name, latent_dim=d, transforms=3).posterior
    for z, context in zip(randn(5, 1, d), 3 * randn(5, 1, 2 * d), strict=True):
        matrix = jacobian(lambda z, c=context: flow.transform(z, c)[0], z).view(d, d)
        assert matrix.det() > 0 and (matrix.abs() > 0).sum() > d * (d + 1) // 2 - 1
        torch.testing.assert_close(flow.transform(z, context)[1][0], matrix.logdet())


def test_the_mixture_prior_has_unit_mass_and_draws_from_its_density():
    prior = build("mixture prior", components=3).prior.requires_grad_(False)
    mass = prior.log_density(GRID).exp() * CELL
    assert mass.sum() == pytest.approx(1, abs=1e-5)
    draws = prior.draw(40_000, torch.default_generator)
    for moment in (lambda z: z, torch.square):
        torch.testing.assert_close(moment(draws).mean(0), mass @ moment(GRID), atol=0.04, rtol=0)


def true_log_likelihood(model, x):
    """By quadrature over the plane or the circle, or by a sum over the codebook."""
    if model.settings.posterior == "spherical":
        angles = torch.arange(500).double() * (2 * math.pi / 500)
        z, log_mass = math.sqrt(2) * torch.stack([angles.cos(), angles.sin()], 1), -math.log(500)
    elif model.settings.posterior == "quantised":
        z, log_mass = model.posterior.codebook, -math.log(model.settings.codebook)
    else:
        z, density = GRID, Normal(0, 1).log_prob(GRID).sum(1)
        log_mass = density + model.prior.log_ratio(z, model.encode, None) + math.log(CELL)
    return (model.likelihood.log_density(x[:, None], model.decoder(z)) + log_mass).logsumexp(1)


@pytest.mark.parametrize("name", ["mixture prior", "linear flow", "IAF", "S-VAE", "IWAE", "VQ-VAE"])
@torch.no_grad()
def test_bounds_lie_below_the_true_likelihood_and_importance_sampling_reaches_it(name):
    model, x = build(name), torch.rand(2, 6).round().double()
    model.encoder[-1].weight *= 0.2
    model.encoder[-1].bias[2:] = 1  # a proposal with wide tails
    truth, generator = true_log_likelihood(model, x), torch.default_generator
    estimate = model.log_likelihood(x, 10_000, generator)
    if name == "VQ-VAE":  # one term of the sum
        assert (estimate < truth).all()
        return
    torch.testing.assert_close(estimate, truth, atol=0.06, rtol=0)
    many = x.repeat(2000, 1)
    bound = -model.loss(many, generator)
    assert bound < truth.mean()
    if name != "IWAE":
        assert abs(bound - model.log_likelihood(many, 1, generator).mean()) < 0.15


@torch.no_grad()
def test_the_importance_weighted_bound_tightens_with_its_draws():
    plain, x = build("VAE"), torch.rand(1, 6).round().double().repeat(1000, 1)
    bounds = []
    for draws in (1, 4, 30):
        model = build("IWAE", importance_samples=draws)
        model.load_state_dict(plain.state_dict())
        bounds.append(-model.loss(x, torch.default_generator))
    assert bounds[0] < bounds[1] < bounds[2] < true_log_likelihood(plain, x[:1]) + 0.02


@pytest.mark.parametrize("d", [2, 3, 16, 64])
@pytest.mark.parametrize("kappa", [0.5, 30, 5000])
def test_von_mises_fisher_draws_divergence_and_gradient_match_bessel_functions(d, kappa):
    posterior, n = build("S-VAE", latent_dim=d).posterior, 3000
    mean, log_variance = randn(1, d), torch.full((1, d), math.log(d / kappa)).double()
    log_variance.requires_grad_()
    z, divergence = posterior(mean.expand(n, d), log_variance.expand(n, d), randn(n, 2, d))
    cosines = functional.cosine_similarity(z, mean)
    torch.testing.assert_close(z.norm(dim=1), torch.full((n,), math.sqrt(d)).double())

    axis = functional.normalize(mean)[0].numpy()
    law = stats.vonmises_fisher(axis, kappa, seed=0)
    assert stats.ks_2samp(cosines.detach(), law.rvs(n) @ axis).pvalue > 1e-3
    log_area = math.log(2) + d / 2 * math.log(math.pi) - math.lgamma(d / 2)
    assert divergence[0].item() == pytest.approx(log_area - law.entropy(), abs=2e-3)
    length = special.ive(d / 2, kappa) / special.ive(d / 2 - 1, kappa)  # E cos θ
    (slope,) = torch.autograd.grad(cosines.mean(), log_variance)
    expected = 1 - length**2 - (d - 1) / kappa * length
    assert slope.sum().item() / -kappa == pytest.approx(expected, rel=0.12)


def test_quantising_picks_the_nearest_vectors_and_passes_the_gradient_through():
    posterior, mean = build("VQ-VAE", latent_dim=4, codebook=5).posterior, randn(9, 4)
    book = posterior.codebook
    z, cost = posterior(mean.requires_grad_(), None, None)
    chosen = torch.cdist(mean.view(18, 2), book).argmin(1)
    torch.testing.assert_close(z, book[chosen].view(9, 4))
    assert torch.autograd.grad(z.sum(), mean, retain_graph=True)[0].eq(1).all()
    commitment, learning = torch.autograd.grad(cost.sum(), [mean, book])
    torch.testing.assert_close(commitment, 0.5 * (mean - z))
    pulls = torch.zeros_like(book).index_add(0, chosen, 2 * (z - mean).view(18, 2))
    torch.testing.assert_close(learning, pulls)
    drawn = torch.cdist(posterior.from_normal(randn(2000, 4)).view(-1, 2), book).min(1)
    assert drawn.values.max() < 1e-6 and stats.chisquare(drawn.indices.bincount()).pvalue > 1e-3


@pytest.mark.parametrize("name", ["AE", "beta-VAE", "disentangled beta-VAE", "RAE-L2"])
def test_losses_with_closed_forms(name):
    model, x = build(name, weight=0.7), torch.rand(5, 6).double()
    noise, (mean, log_variance) = model.noise(5, torch.default_generator).double(), model.encode(x)
    deviation = (log_variance / 2).exp()
    z = mean + deviation * noise[:, 0] if "VAE" in name else mean
    divergence = kl_divergence(Normal(mean, deviation), Normal(0, 1)).sum(1).mean()
    weights = sum(parameter.square().sum() for parameter in model.decoder.parameters())
    rest = {
        "AE": 0,
        "beta-VAE": 2 * divergence,
        "disentangled beta-VAE": 0.7 * (divergence - 3).abs(),
        "RAE-L2": 0.05 * mean.square().sum(1).mean() + 0.7 * weights,
    }[name]
    expected = functional.binary_cross_entropy(model.decode(z), x, reduction="sum") / 5 + rest
    torch.testing.assert_close(loss_of(model, x, noise), expected)


def test_the_gradient_penalty_is_the_squared_norm_of_the_decoders_jacobian():
    model, z = build("RAE-GP"), randn(1, 2).expand(2, 2)
    basis = torch.eye(2).double()[:, None]  # summing over it is the expectation over normal draws
    penalty = model.regulariser(model, seen_at(z, output=model.decoder(z)), basis).sum()
    squares = jacobian(model.decode, z[0]).square().sum()
    assert penalty.item() == pytest.approx(squares.item(), rel=0.02)


@pytest.mark.parametrize("shift", [0, 1.5])
def test_the_discrepancy_is_unbiased(shift):
    model = build("WAE", latent_dim=1)

    def kernel(offset):  # its mean between two unit normals that lie `offset` apart
        law = stats.norm(offset, math.sqrt(2))
        return integrate.fixed_quad(lambda t: 2 / (2 + t * t) * law.pdf(t), -12, 12, n=200)[0]

    estimate = torch.vmap(lambda z, draws: model.regulariser(model, seen_at(z), draws))
    values = estimate(shift + randn(20_000, 4, 1), randn(20_000, 4, 1, 1))
    assert values.mean() == pytest.approx(2 * kernel(0) - 2 * kernel(shift), abs=0.01)


def test_the_total_correlation_is_that_of_the_batchs_mixture():
    model, mean = build("beta-TC-VAE"), torch.tensor([[-1.0, -1], [1, 1], [2, 0]]).double()
    log_variance = randn(3, 2) / 3 - 1
    laws = Normal(mean, (log_variance / 2).exp())
    joint = laws.log_prob(GRID[:, None]).sum(2).exp().mean(1).view(161, 161) * CELL
    truth = (joint * (joint / joint.sum(1, True) / joint.sum(0)).log()).sum().item()
    estimate = torch.vmap(
        lambda z: model.regulariser(model, seen_at(z, mean=mean, log_variance=log_variance), None)
    )
    assert truth > 0.3 and estimate(laws.sample((5000,))).mean() == pytest.approx(truth, abs=0.02)


def fitted_ratio(name, draw):
    """A critic's mean log-ratio, after it alone has trained on the regulariser's gradient."""
    model = VAE(compose(name, SMALL), (6,))
    term, optimiser = model.regulariser, torch.optim.Adam(model.regulariser.parameters(), 0.01)
    for _ in range(200):
        optimiser.zero_grad()
        term(model, seen_at(draw(400)), torch.randn(400, 1, 2)).mean().backward()
        optimiser.step()
    return term.critic(draw(5000)).mean().item()


def test_the_critics_learn_the_divergences_that_they_stand_for():
    mixing = torch.tensor([[1, 0.8], [0, 0.6]])
    correlation = fitted_ratio("FactorVAE", lambda n: torch.randn(n, 2) @ mixing)
    assert correlation == pytest.approx(-0.5 * math.log(1 - 0.8**2), abs=0.1)
    assert fitted_ratio("adversarial AE", lambda n: torch.randn(n, 2) + 0.7) == pytest.approx(
        0.7**2, abs=0.1
    )


def test_the_critics_loss_does_not_reach_the_encoder():
    model, z = build("adversarial AE"), randn(5, 2).requires_grad_()
    cost = model.regulariser(model, seen_at(z), randn(5, 1, 2)).sum()
    fooling = -functional.logsigmoid(-model.regulariser.critic(z)).sum()
    torch.testing.assert_close(torch.autograd.grad(cost, z), torch.autograd.grad(fooling, z))


def test_shuffling_keeps_each_coordinates_values():
    z = randn(50, 3)
    shuffled = Factor.shuffled(seen_at(z), randn(50, 1, 3))
    assert shuffled.sort(0).values.equal(z.sort(0).values)
    assert not (shuffled[:, None] == z).all(2).any()


def test_each_player_of_a_vae_gan_gets_the_gradient_of_its_own_loss():
    model, x = build("VAE-GAN", (4, 4), beta=0, critic_weight=3), torch.rand(5, 16).double()
    noise, term = randn(5, 2, 2), model.reconstruction
    mean, log_variance = model.encode(x)
    copy = model.decode(mean + (log_variance / 2).exp() * noise[:, 0]).flatten(1)
    real, fake = (term.head(term.body(t)) for t in (x, model.decode(noise[:, 1]).flatten(1)))
    features = term.body(x)
    spread = features.var(0, False).mean() + features.square().mean() / len(x) ** 2
    distance = 8 * (term.body(copy) - features).square().mean() / spread
    losses = {
        model.encoder: distance,
        model.decoder: distance - 3 * functional.logsigmoid(fake).mean(),
        term: -(functional.logsigmoid(real) + functional.logsigmoid(-fake)).mean(),
    }
    for player, loss in losses.items():
        weights = list(player.parameters())
        ours = torch.autograd.grad(loss_of(model, x, noise), weights)
        theirs = torch.autograd.grad(loss, weights, retain_graph=True)
        torch.testing.assert_close(ours, theirs, rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("shape", [(28, 28), (31, 15), (14, 15, 16), (9,)])
def test_ms_ssim_matches_its_definition_by_scipys_filters(shape):
    from scipy.ndimage import gaussian_filter

    term = StructuralDissimilarity(compose("MS-SSIM VAE", SMALL), shape).double()
    x = torch.rand(shape).double()
    y = (x + 0.3 * randn(*shape)).clamp(0, 1) / 2
    ours, a, b, expected = term.similarity(x[None], y[None]), x.numpy(), y.numpy(), 1

    def blur(values):
        return gaussian_filter(values, 1.5, radius=3)[(slice(3, -3),) * len(shape)]

    def halve(values):
        for axis, size in enumerate(values.shape):
            values = sum(values.take(range(k, size // 2 * 2, 2), axis) for k in (0, 1)) / 2
        return values

    weights = np.array([0.0448, 0.2856, 0.3001][: 1 + (min(shape) >= 14) + (min(shape) >= 28)])
    for level, weight in enumerate(weights / weights.sum(), 1):
        m, n = blur(a), blur(b)
        variances = blur(a * a) - m * m + blur(b * b) - n * n
        index = (2 * (blur(a * b) - m * n) + 9e-4) / (variances + 9e-4)
        if level == len(weights):
            index *= (2 * m * n + 1e-4) / (m * m + n * n + 1e-4)
        expected, a, b = expected * index.mean() ** weight, halve(a), halve(b)
    assert ours.item() == pytest.approx(expected, rel=1e-4) and expected < 0.9
    assert term.similarity(x[None], x[None]).item() == pytest.approx(1)


def test_detaching_the_forces_keeps_an_hvaes_loss_but_not_its_gradient():
    exact, quick = build("HVAE"), build("HVAE", flow={"detach_forces": True})
    quick.load_state_dict(exact.state_dict())
    x, noise = torch.rand(3, 6).double(), randn(3, 2, 2)
    losses = [loss_of(model, x, noise) for model in (exact, quick)]
    sum(losses).backward()
    assert losses[0] == losses[1]
    assert not torch.allclose(exact.decoder[0].weight.grad, quick.decoder[0].weight.grad)

"""The held-out likelihood and the energy-based prior's constant, against exact values."""

import math

import numpy as np
import pytest
import torch

from workflow_lib.evaluation.evidence import evidence, log_constant, log_mass, normalised
from workflow_lib.evaluation.evidence_settings import EvidenceSettings
from workflow_lib.methods import MethodError
from workflow_lib.models.densities import gaussian_log_density, standard_log_density
from workflow_lib.models.priors import Prior
from workflow_lib.models.settings import ModelSettings
from workflow_lib.models.vae import VAE


def test_the_constant_finds_a_peak_that_normal_draws_miss_and_its_error_is_honest():
    centre, log_variance = torch.full((10,), 1.5), torch.full((10,), math.log(0.04))

    def energy(z):  # exp f = 1 + 3 N(centre, 0.04 I) / N(0, I), so C = 4
        peak = gaussian_log_density(z, centre, log_variance) - standard_log_density(z)
        return torch.nn.functional.softplus(peak + math.log(3))[:, None]

    naive = energy(torch.randn(100_000, 10)).logsumexp(0) - math.log(100_000)
    assert naive < 0.1
    codes = centre + 0.2 * torch.randn(60, 10)
    found = [log_constant(energy, codes, 3000, torch.Generator().manual_seed(s)) for s in range(30)]
    scores = np.array([(constant.log - math.log(4)) / constant.error for constant in found])
    assert abs(scores.mean()) < 0.6 and 0.6 < scores.std() < 1.5
    assert max(constant.error for constant in found) < 0.1


def small_model(prior):
    parts = ModelSettings(latent_dim=1, hidden=(8,), prior=prior, pseudo_inputs=3)
    return VAE(parts, (3,)).double().requires_grad_(False)


@pytest.mark.parametrize("prior", ["standard", "vamp", "energy"])
def test_the_score_equals_quadrature_however_the_energy_is_shifted(prior):
    model, x = small_model(prior), torch.randn(6, 3).double()
    z = torch.linspace(-12, 12, 2001).double()[:, None]
    if prior == "energy":
        model.prior.energy[-1].weight.mul_(5)
        model.prior.energy[-1].bias.add_(40)
    ratio = (
        model.prior.energy(z)[:, 0]
        if prior == "energy"
        else model.prior.log_ratio(z, model.encode, None)
    )
    weights = (ratio + standard_log_density(z)).log_softmax(0)
    exact = (model.likelihood.log_density(x[:, None], model.decoder(z)) + weights).logsumexp(1)
    settings = EvidenceSettings(draws=4000, constant_draws=20_000)
    found = evidence(model, model.codes(x), x, settings, seed=0)
    assert found["NLL"] == pytest.approx(-exact.mean().item(), abs=0.03)


def test_a_subset_in_full_estimates_the_score_of_all_samples():
    model, x = small_model("standard"), 2 * torch.randn(200, 3).double()
    model.decoder[-1].weight.mul_(3)
    codes = model.codes(x)
    full, rough = (evidence(model, codes, x, EvidenceSettings(draws=n), 0)["NLL"] for n in (300, 2))
    settings = EvidenceSettings(draws=300, samples=60, rough_draws=2)
    found = [evidence(model, codes, x, settings, seed) for seed in range(8)]
    error = np.mean([one["subset error"] for one in found]) / math.sqrt(len(found))
    assert abs(np.mean([one["NLL"] for one in found]) - full) < 3 * error < rough - full


@pytest.mark.parametrize("shift", [0, -0.7, 11])
def test_a_users_prior_must_have_mass_one(shift):
    class Laplace(Prior):
        def log_density(self, z):
            return (-z.abs() - math.log(2)).sum(-1) + shift

        def draw(self, n, generator):
            return torch.empty(2, n, self.dim).exponential_(generator=generator).diff(dim=0)[0]

    model = VAE(ModelSettings(prior="own", latent_dim=16, hidden=(2,)), (3,), prior=Laplace)
    model.own, arguments = ("prior",), (torch.zeros(4, 16), 1000, torch.manual_seed(0))
    assert log_mass(model.prior, *arguments[::2])[0] == pytest.approx(shift, abs=0.06)
    if shift:
        with pytest.raises(MethodError, match="integrate to 1"):
            normalised(model, *arguments)
    else:
        assert normalised(model, *arguments)[0] is model

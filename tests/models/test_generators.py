import numpy as np
import pytest
import torch
from sklearn.decomposition import PCA

from workflow_lib.evaluation.health import health
from workflow_lib.models.samplers import draw_latents, generate
from workflow_lib.models.settings import ModelSettings, TrainingSettings
from workflow_lib.models.storage import load_model, save_model
from workflow_lib.models.trainer import train
from workflow_lib.models.vae import VAE


def factors(n, features, noise, seed=0):
    rng = np.random.default_rng(seed)
    signal = rng.normal(size=(n, 2)) @ rng.normal(size=(2, features))
    return (signal + noise * rng.normal(size=(n, features))).astype(np.float32)


def fitted(x, epochs=60, **parts):
    model = VAE(ModelSettings(**{"hidden": (16,), "likelihood": "fitted"} | parts), x.shape[1:])
    train(model, x, TrainingSettings(epochs=epochs, learning_rate=0.01), 0)
    return model.requires_grad_(False)


def explained(model, x):
    return 1 - np.square(model.decode(model.codes(x)).numpy() - x).mean() / x.var(0).mean()


def test_the_components_network_starts_as_probabilistic_pca():
    x = torch.from_numpy(factors(400, 6, 0.5)).double()
    model = VAE(ModelSettings(network="components", likelihood="fitted"), (6,)).double()
    model.centre(x)
    # The posterior is exact, so that a single draw gives log p(x).
    ours = model.log_likelihood(x, 1, torch.Generator().manual_seed(0))
    np.testing.assert_allclose(ours, PCA(2).fit(x).score_samples(x), atol=0.05)


def test_scores_reconstruct_unseen_volumes_as_pca_does_and_survive_saving(tmp_path):
    x, unseen = np.split(factors(60, 120, 1).reshape(-1, 4, 5, 6), 2)
    model, pca = fitted(x, network="components"), PCA(2).fit(x.reshape(30, -1))
    flat = unseen.reshape(30, -1)
    best = (
        1 - np.square(pca.inverse_transform(pca.transform(flat)) - flat).mean() / flat.var(0).mean()
    )
    assert explained(model, unseen) > 0.95 * best
    save_model(model, tmp_path)
    made = generate(load_model(tmp_path), x, 200)
    assert made.equal(generate(model, x, 200)) and 0.85 < health(made, x).spread < 1.15


def test_the_noise_is_fitted_to_each_column_and_constant_columns_stay_so():
    x = factors(600, 8, 0.3) * np.logspace(-2, 3, 8, dtype=np.float32)
    x = np.column_stack([x, np.full(600, 7, np.float32)])
    model = fitted(x)
    deviations = (0.5 * model.decoder(torch.zeros(1, 2))[0, 9:17]).exp().numpy()
    np.testing.assert_allclose(deviations / np.logspace(-2, 3, 8), 0.3, rtol=0.35)
    made = generate(model, x, 2000).numpy()
    np.testing.assert_allclose(made.std(0), x.std(0), rtol=0.15)
    assert (made[:, -1] == 7).all()


def test_a_small_table_s_samples_have_its_spread_and_are_no_copies():
    x = np.random.default_rng(0).normal(size=(32, 5)).astype(np.float32)
    found = health(generate(fitted(x, 150), x, 400), x)
    assert found.spread > 0.8 and found.copies < 0.1 and not found.fault


@pytest.mark.parametrize("form", ["uint8", "to 300", "tiny"])
def test_a_gaussian_vae_learns_samples_in_any_units(form, tmp_path):
    x = factors(300, 6, 0.05)
    x = (x - x.min()) / np.ptp(x)
    x = {"uint8": (255 * x).astype(np.uint8), "to 300": 300 * x, "tiny": 1e-3 * x}[form]
    model = fitted(x, likelihood="gaussian")
    save_model(model, tmp_path)
    assert explained(model, x) == explained(load_model(tmp_path), x) > 0.95


def test_the_default_sampler_gives_crowded_and_sparse_classes_their_shares():
    rng, sizes = np.random.default_rng(0), np.array([100, 100, 40])
    centres, labels = 12 * np.eye(3, 16), np.repeat(range(3), sizes)
    x = centres[labels] + rng.normal(size=(240, 16)) * np.array([0.05, 1, 1])[labels, None]
    model = fitted(x.astype(np.float32), 1, network="components", latent_dim=16)
    made = model.decode(draw_latents(model, x, 1200)[0]).numpy()
    found = np.linalg.norm(made[:, None] - centres, axis=2).argmin(1)
    np.testing.assert_allclose(np.bincount(found) / 1200, sizes / 240, atol=0.02)
    assert health(made, x).spread == pytest.approx(1, abs=0.1)


def test_health_tells_real_samples_from_collapse_lost_modes_and_copies():
    rng = np.random.default_rng(0)
    x, fresh, unseen = rng.normal(size=(3, 200, 5))
    for real in (health(fresh, x), health(fresh, x, unseen), health(fresh, np.tile(x, (2, 1)))):
        assert (real.spread, real.coverage, real.relative_distance) == pytest.approx(
            [1] * 3, abs=0.15
        )
        assert not real.fault and real.copies < 0.05
    assert health(0.1 * fresh, x).spread == pytest.approx(0.1, rel=0.1)
    assert "spread" in health(0.1 * fresh, x).fault
    few = health(x[np.arange(200) % 10] + 0.01 * fresh, x)
    assert few.spread > 0.6 and few.collapsed and "cover" in few.fault
    assert health(x + 0.01 * fresh, x).copies == 1


def test_active_dimensions_are_those_that_the_data_have():
    x = factors(200, 6, 0)
    model = VAE(ModelSettings(network="components", likelihood="fitted", latent_dim=4), (6,))
    model.centre(torch.from_numpy(x))
    assert health(x, x, model=model).active == 2

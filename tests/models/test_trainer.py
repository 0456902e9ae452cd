import json

import numpy as np
import pytest
import torch
from torch.nn.utils import parameters_to_vector

from workflow_lib.checkpoints import Checkpoint
from workflow_lib.data.splits import Samples
from workflow_lib.models.generation import sample_latents
from workflow_lib.models.settings import ModelSettings, TrainingSettings
from workflow_lib.models.storage import load_codes, load_model, save_codes, save_model
from workflow_lib.models.trainer import train, train_stack
from workflow_lib.models.vae import VAE

MODELS = {
    "vae": {},
    "energy": {"prior": "energy", "likelihood": "gaussian"},
    "vamp": {"prior": "vamp", "pseudo_inputs": 4},
    "hvae": {"posterior": "hamiltonian"},
    "rhvae": {"posterior": "riemannian"},
    "published": {"posterior": "riemannian", "objective": "published"},
    "convolutional": {"posterior": "riemannian", "network": "convolutional", "hidden": (2, 3)},
    "centred": {"posterior": "riemannian", "offset": True},
    "fitted": {"likelihood": "fitted"},
    "components": {"likelihood": "fitted", "network": "components", "posterior": "riemannian"},
}


def build(name, seed=0, shape=(5, 4), **changes):
    parts = {"hidden": (8,), "likelihood": "bernoulli"} | MODELS[name] | changes
    return VAE(ModelSettings(**parts), shape, seed)


def patterns(n, shape=(5, 4)):
    """Copies of three binary patterns."""
    return torch.rand(3, *shape).round()[torch.arange(n) % 3]


def weights(model):
    return parameters_to_vector(model.parameters()).detach()


@pytest.mark.parametrize("name", MODELS)
def test_a_model_trains_in_a_stack_as_it_does_alone(name):
    xs, seeds = [patterns(n).double() for n in (4, 13, 7)], [5, 6, 7]
    settings = {"epochs": 8, "batch_size": 6, "patience": 2, "clip_norm": 2, "learning_rate": 0.01}
    stacked, alone = ([build(name, seed) for seed in seeds] for _ in range(2))
    together = train_stack(stacked, xs, TrainingSettings(**settings, stack=3), seeds)
    for member, model, x, seed, losses in zip(stacked, alone, xs, seeds, together, strict=True):
        assert train(model, x, TrainingSettings(**settings), seed) == pytest.approx(losses)
        torch.testing.assert_close(member.state_dict(), model.state_dict())


class Killed(Exception):
    pass


class Fatal(Checkpoint):
    """Saves at every chance, and then dies after so many."""

    def __init__(self, path, lives):
        super().__init__(path, 0)
        self.lives = lives

    def save(self, task, state):
        super().save(task, state)
        self.lives -= 1
        if not self.lives:
            raise Killed


@pytest.mark.parametrize(("stack", "name"), [(1, "rhvae"), (3, "rhvae"), (3, "fitted")])
def test_training_resumes_to_the_same_numbers(stack, name, tmp_path):
    xs, seeds = [patterns(n) for n in (4, 13, 7)], [5, 6, 7]
    settings = TrainingSettings(epochs=8, batch_size=6, patience=4, learning_rate=0.01, stack=stack)
    whole, kills = [build(name, seed) for seed in seeds], 0
    expected = train_stack(whole, xs, settings, seeds)
    while True:
        models = [build(name, seed) for seed in seeds]
        try:
            losses = train_stack(models, xs, settings, seeds, checkpoint=Fatal(tmp_path / "c", 4))
            break
        except Killed:
            kills += 1
    assert losses == expected and kills >= 2
    for model, other in zip(models, whole, strict=True):
        torch.testing.assert_close(model.state_dict(), other.state_dict(), rtol=0, atol=0)
    with pytest.raises(ValueError, match="another task"):
        train(build("vae"), xs[0], settings, 0, Checkpoint(tmp_path / "c"))


def test_training_is_adam_on_the_loss_of_shuffled_batches():
    x, model, expected = patterns(10), build("energy"), build("energy")
    train(model, x, TrainingSettings(optimiser="adam", epochs=3, batch_size=4), 9)
    optimiser, generator = torch.optim.Adam(expected.parameters()), torch.Generator().manual_seed(9)
    for _ in range(3):
        for rows in torch.randperm(10, generator=generator).split(4):
            optimiser.zero_grad()
            expected.loss(x[rows], generator).backward()
            optimiser.step()
    torch.testing.assert_close(weights(model.decoder), weights(expected.decoder))


def test_training_stops_on_a_plateau_and_keeps_the_best_epoch():
    x, model, shorter = patterns(12), build("rhvae"), build("rhvae")
    steady = {"learning_rate": 0.03, "schedule": "constant"}
    losses = train(model, x, TrainingSettings(epochs=5000, patience=5, **steady), 0)
    best = int(np.argmin(losses)) + 1
    assert len(losses) == best + 5 < 500 and losses[-1] < 0.6 * losses[0]
    train(shorter, x, TrainingSettings(epochs=best, **steady), 0)
    torch.testing.assert_close(model.state_dict(), shorter.state_dict())


@pytest.mark.parametrize("name", ["hvae", "rhvae", "published"])
@pytest.mark.parametrize("d", [2, 8, 32, 64])
def test_training_survives_from_2_to_64_dimensions(name, d):
    model = build(name, latent_dim=d, hidden=(32,), activation="relu")
    losses = train(model, patterns(12), TrainingSettings(epochs=20, learning_rate=0.01), 0)
    assert weights(model).isfinite().all() and min(losses[-5:]) < losses[0]


def test_the_exact_bound_survives_a_metric_network_that_has_drifted():
    model = build("rhvae")
    model.flow.network[-1].bias.data += 30
    losses = train(model, patterns(12), TrainingSettings(epochs=10), 0)
    assert max(losses) < 20 and model.metric().matrices.max() < 33


def test_every_training_sample_gives_a_centroid():
    model, x = build("published", flow={"steps": 1, "iterations": 1}), torch.rand(205, 5, 4)
    train(model, x, TrainingSettings(epochs=1, batch_size=2), 0)
    metric, factors = model.metric(), model.flow.factors(x.flatten(1))
    torch.testing.assert_close(metric.centroids, model.encode(x)[0])
    torch.testing.assert_close(metric.matrices, factors @ factors.mT)
    assert factors.equal(factors.tril()) and (factors.diagonal(dim1=1, dim2=2) > 0).all()


@pytest.mark.parametrize("shape", [(9,), (7, 10), (5, 8, 6)])
@pytest.mark.parametrize("likelihood", ["gaussian", "bernoulli"])
def test_convolutions_keep_the_shape_of_signals_images_and_volumes(shape, likelihood):
    model = build("convolutional", shape=shape, likelihood=likelihood)
    losses = train(model, patterns(6, shape), TrainingSettings(epochs=2), 0)
    assert np.isfinite(losses).all() and model.decode(torch.randn(3, 4, 2)).shape == (3, 4, *shape)


@pytest.mark.parametrize("name", MODELS)
def test_a_saved_model_generates_the_same_samples(name, tmp_path):
    model, x = build(name), patterns(6)
    train(model, x, TrainingSettings(epochs=1), 0)
    save_model(model, tmp_path)
    save_codes(model, Samples(x.numpy(), np.arange(6)), tmp_path)
    loaded = load_model(tmp_path)
    sampler = "metric" if model.settings.posterior == "riemannian" else "prior"
    first, second = (m.decode(sample_latents(m, 3, sampler, 1)) for m in (model, loaded))
    torch.testing.assert_close(first, second)
    torch.testing.assert_close(load_codes(tmp_path)[0], loaded.encode(x)[0])


def test_a_newer_model_format_is_refused(tmp_path):
    (tmp_path / "model.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(ValueError, match="upgrade"):
        load_model(tmp_path)


def test_divergence_is_an_error():
    with pytest.raises(FloatingPointError, match="learning_rate"):
        train(build("energy"), patterns(6), TrainingSettings(learning_rate=1e3), 0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x, s: train(build("vae"), 2 * x, s, 0), r"\[0, 1\]"),
        (lambda x, s: train(build("energy"), x / 0, s, 0), "finite"),
        (lambda x, s: train(build("vae"), x[:, 1:], s, 0), "shape"),
        (lambda x, s: train(build("vae"), x[:0], s, 0), "needs samples"),
        (lambda x, s: train_stack([build("vae"), build("hvae")], [x, x], s, [0, 1]), "equal"),
        (lambda x, s: train_stack([build("vae")] * 2, [x, x], s, [0, 1]), "distinct"),
        (lambda x, s: sample_latents(build("vae"), 1, "metric", 0), "no metric"),
        (lambda x, s: sample_latents(build("rhvae"), 1, "metric", 0), "train it first"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(patterns(6), TrainingSettings(epochs=1))

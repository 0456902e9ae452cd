"""What every named model must do, and saved models."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from workflow_lib.models.catalogue import MODELS, compose
from workflow_lib.models.generation import sample_latents
from workflow_lib.models.latent_space import LatentSpace
from workflow_lib.models.optimiser import Optimiser
from workflow_lib.models.settings import ModelSettings, TrainingSettings
from workflow_lib.models.stepping import stacked_step
from workflow_lib.models.storage import load_model, save_model
from workflow_lib.models.trainer import train_stack
from workflow_lib.models.vae import VAE

SHAPE = (4, 5)
SMALL = {"latent_dim": 4, "hidden": [8], "likelihood": "bernoulli", "auxiliary": 8}
every_model = pytest.mark.parametrize("name", MODELS)


def build(name, seed=0, **changes):
    return VAE(compose(name, SMALL, **changes), SHAPE, seed)


def gradient(model, *batch):
    loss = model(*batch)
    return loss, torch.autograd.grad(loss, list(model.parameters()))


def test_the_named_models_differ():
    assert len({compose(name, SMALL) for name in MODELS}) == len(MODELS) == 23


@every_model
@pytest.mark.filterwarnings("error:There is a performance drop")
def test_a_model_learns_in_a_stack_as_alone_and_survives_saving(name, tmp_path):
    x = torch.rand(3, *SHAPE).round().double().repeat(3, 1, 1)
    stacked, alone = [build(name, 0), build(name, 1)], build(name, 1).double()
    before = (alone.decode(alone.codes(x)) - x).square().mean()
    settings = TrainingSettings(epochs=4, batch_size=5, learning_rate=0.02, stack=2)
    train_stack(stacked, [x[:7], x], settings, [0, 1])
    train_stack([alone], [x], settings, [1])
    torch.testing.assert_close(stacked[1].state_dict(), alone.state_dict(), atol=1e-5, rtol=1e-5)
    assert (alone.decode(alone.codes(x)) - x).square().mean() < before

    save_model(alone.float(), tmp_path)
    first, second = (
        model.decode(sample_latents(model, 3, "prior", 0))
        for model in (alone, load_model(tmp_path))
    )
    assert first.shape == (3, *SHAPE) and first.equal(second)


@every_model
@pytest.mark.parametrize("count", [1, 5])
def test_padding_changes_neither_loss_nor_gradient(name, count):
    model, x = build(name).double(), torch.rand(8, *SHAPE).double()
    noise, present = model.noise(8, torch.default_generator).double(), torch.arange(8) < count
    padded = gradient(model, x, noise, present.double())
    plain = gradient(model, x[:count], noise[:count], torch.ones(count).double())
    torch.testing.assert_close(padded, plain)
    assert plain[0].isfinite()


class Operations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.seen = set()

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        self.seen.add(function)
        return function(*args, **(kwargs or {}))


@every_model
def test_a_step_does_nothing_that_a_cuda_graph_cannot_replay(name):
    """No draw, no read of a value, no constant from the host, and no tensor left on the CPU."""
    models = [build(name, seed) for seed in (0, 1)]
    noise = torch.stack([model.noise(3, torch.default_generator) for model in models])
    optimiser = Optimiser(models, TrainingSettings(clip_norm=1))
    step, rates = stacked_step(models, optimiser), optimiser.rates(1, [9, 9])
    x, present = torch.rand(2, 3, *SHAPE), torch.ones(2, 3)
    with Operations() as operations:
        step(rates, x, noise, present)
    tags = torch.Tag.nondeterministic_seeded, torch.Tag.data_dependent_output
    banned = ("lift_fresh", "nonzero", "index_put", "masked_select", "check_errors")
    for function in operations.seen:
        assert not set(tags) & set(function.tags) and not any(w in str(function) for w in banned)
    assert gradient(models[0].to("meta"), *(t[0].to("meta") for t in (x, noise, present)))[
        0
    ].is_meta


@pytest.mark.parametrize(
    ("version", "name"),
    [(1, "vamp"), (1, "rhvae"), (2, "planar"), (2, "autoregressive")]
    + [(3, name) for name in ("autoregressive", "centred", "latent_space")],
)
def test_models_of_earlier_formats_load_and_give_their_numbers(version, name):
    folder = Path(__file__).parents[1] / f"format_{version}" / name
    assert json.loads((folder / "model.json").read_text())["format_version"] == version
    model, expected = load_model(folder), json.loads((folder / "expected.json").read_text())
    x = torch.tensor(expected["x"])
    torch.testing.assert_close(model.decode(model.codes(x)), torch.tensor(expected["decoded"]))
    loss = model.loss(x, torch.Generator().manual_seed(0))
    assert loss.item() == pytest.approx(expected["loss"], rel=1e-5)


def test_a_latent_space_of_format_3_gives_its_metrics():
    folder = Path(__file__).parents[1] / "format_3" / "latent_space"
    space, expected = LatentSpace.load(folder), json.loads((folder / "expected.json").read_text())
    for name, matrices in expected["metrics"].items():
        np.testing.assert_allclose(space.metrics[name].matrix(space.codes[:2]), matrices, 1e-9)


@pytest.mark.parametrize("file", ["model.json", "model.safetensors"])
def test_a_corrupt_file_is_named(tmp_path, file):
    save_model(build("VAE"), tmp_path)
    (tmp_path / file).write_bytes((tmp_path / file).read_bytes()[:40])
    with pytest.raises(ValueError, match=f"{file} is corrupt"):
        load_model(tmp_path)


@pytest.mark.parametrize("text", ["{}", "[]", '{"format_version": 2, "settings": {"beta": -1}}'])
def test_a_description_that_is_not_a_model_s_is_named(tmp_path, text):
    (tmp_path / "model.json").write_text(text)
    with pytest.raises(ValueError, match=r"model\.json is corrupt"):
        load_model(tmp_path)


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"posterior": "spherical", "prior": "vamp"}, "standard prior"),
        ({"regulariser": "mmd", "prior": "mixture"}, "standard prior"),
        ({"posterior": "hamiltonian", "beta": 2}, "no beta"),
        ({"importance_samples": 3, "regulariser": "mmd"}, "plain VAE"),
        ({"posterior": "point", "regulariser": "total-correlation"}, "gaussian posterior"),
        ({"posterior": "spherical", "latent_dim": 1}, "at least 2"),
        ({"reconstruction": "ms-ssim"}, "bernoulli"),
        ({"likelihood": "categorical", "offset": True}, "unnormalised"),
    ],
)
def test_parts_that_do_not_fit_together_are_refused(parts, message):
    with pytest.raises(ValueError, match=message):
        ModelSettings(**parts)


@pytest.mark.parametrize("name", ["AE", "WAE", "MS-SSIM VAE", "VAE-GAN"])
def test_a_model_without_a_likelihood_refuses_to_give_one(name):
    with pytest.raises(ValueError, match="no likelihood"):
        build(name).log_likelihood(torch.rand(2, *SHAPE), 1, torch.default_generator)


def test_the_offset_adds_to_the_decoders_output():
    plain, shifted, z = build("VAE"), build("VAE", offset=True), torch.randn(3, 4)
    shifted.decoder[-1].bias.data += 2
    torch.testing.assert_close(shifted.decoder(z), plain.decoder(z) + 2)

"""The metric paper's networks (Tables 2 and 4), and SMILES strings as samples."""

import copy
from itertools import product

import numpy as np
import pytest
import torch
from torch import nn

from workflow_lib.data.smiles import alphabet_of, one_hot, to_strings
from workflow_lib.models.networks import FreeLSTM
from workflow_lib.models.settings import ModelSettings, TrainingSettings
from workflow_lib.models.trainer import train_stack
from workflow_lib.models.vae import VAE

IMAGES = ModelSettings(network="paper", hidden=(32, 32, 32), likelihood="bernoulli", latent_dim=10)
SEQUENCES = ModelSettings(
    network="recurrent", hidden=(32, 32, 32, 128), likelihood="categorical", latent_dim=3
)


@pytest.mark.parametrize(
    ("parts", "shape", "features"), [(IMAGES, (28, 28), 512), (SEQUENCES, (30, 27), 128)]
)
def test_networks_have_the_published_sizes(parts, shape, features):
    model = VAE(parts, shape)
    assert model.encoder[-1].in_features == features
    assert model.decode(model.codes(torch.rand(2, *shape))).shape == (2, *shape)


@pytest.mark.parametrize(
    ("parts", "shape", "message"),
    [
        (IMAGES, (30, 30), "multiples of 4"),
        (IMAGES, (784,), "multiples of 4"),
        (SEQUENCES, (12, 5), "too short"),
        (SEQUENCES, (30,), "sequences"),
    ],
)
def test_unfit_shapes_are_refused(parts, shape, message):
    with pytest.raises(ValueError, match=message):
        VAE(parts, shape)


def test_the_free_lstm_equals_torchs_on_a_constant_input():
    theirs, ours = nn.LSTM(1, 6, batch_first=True), FreeLSTM(6, 7)
    order = torch.arange(24).view(4, 6)[[0, 1, 3, 2]].flatten()
    ours.gates.weight.data = theirs.weight_hh_l0[order]
    ours.gates.bias.data = (theirs.bias_hh_l0 + theirs.bias_ih_l0 + theirs.weight_ih_l0[:, 0])[
        order
    ]
    hidden, cell = torch.randn(2, 1, 5, 6)
    expected, _ = theirs(torch.ones(5, 7, 1), (hidden, cell))
    assert torch.allclose(ours(torch.cat([hidden[0], cell[0]], 1)), expected, atol=1e-6)


@pytest.mark.parametrize("network", ["mlp", "recurrent"])
def test_the_categorical_likelihood_sums_to_one_over_all_sequences(network):
    model = VAE(ModelSettings(network=network, hidden=(8,), likelihood="categorical"), (3, 4))
    every = torch.eye(4)[torch.tensor(list(product(range(4), repeat=3)))].flatten(1)
    log_density = model.likelihood.log_density(every, model.decoder(torch.randn(1, 2)))
    assert log_density.exp().sum().item() == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize(("parts", "shape"), [(IMAGES, (16, 16)), (SEQUENCES, (9, 4))])
def test_a_stack_trains_as_its_models_would_alone(parts, shape):
    parts = parts.model_copy(update={"hidden": (3, 4), "prior": "energy"})
    x = torch.eye(shape[1])[torch.randint(shape[1], (12, shape[0]))]
    alone = [VAE(parts, shape, seed) for seed in (0, 1)]
    losses = [
        train_stack(models, [x, x], TrainingSettings(epochs=2, batch_size=8, stack=stack), [0, 1])
        for models, stack in ((copy.deepcopy(alone), 2), (alone, 1))
    ]
    np.testing.assert_allclose(*losses, rtol=1e-4)


def test_strings_survive_one_hot_coding_up_to_the_length():
    strings = ["CCO", "Clc1ccccc1", "C[nH]"]
    alphabet = alphabet_of(strings)
    assert to_strings(one_hot(strings, alphabet, 6), alphabet) == ["CCO", "Clc1cc", "C[nH]"]
    with pytest.raises(ValueError, match=r"\['B', 'r'\] are not in the alphabet"):
        one_hot(["CBr"], alphabet, 6)

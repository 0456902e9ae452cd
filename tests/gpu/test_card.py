"""A GPU gives the CPU's numbers. Skipped without one."""

import copy

import numpy as np
import pytest
import torch

from workflow_lib import geometry
from workflow_lib.augmentation.arms import training_set
from workflow_lib.augmentation.classifiers import NETWORKS
from workflow_lib.augmentation.fitting import fit_network
from workflow_lib.augmentation.settings import WARPS, Arm, Changes, NetworkSettings
from workflow_lib.checkpoints import Checkpoint
from workflow_lib.data.splits import Samples
from workflow_lib.models import catalogue
from workflow_lib.models.samplers import draw_latents
from workflow_lib.models.settings import ModelSettings, TrainingSettings
from workflow_lib.models.trainer import train_stack
from workflow_lib.models.vae import VAE

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
GPU = torch.device("cuda")
MODELS = catalogue.MODELS | {
    "gaussian": {"prior": "energy", "likelihood": "gaussian"},
    "convolutional": {"posterior": "riemannian", "network": "convolutional", "hidden": (2, 3)},
    "centred": {"network": "convolutional", "hidden": (2, 3), "offset": True},
}


@pytest.mark.parametrize("stack", [1, 2])
@pytest.mark.parametrize("name", MODELS)
def test_replayed_training_equals_the_cpu_s(name, stack, tmp_path):
    parts = ModelSettings(**{"hidden": (8,), "likelihood": "bernoulli"} | MODELS[name])
    shape = (6, 5, 4) if parts.network == "convolutional" else (16, 16)
    xs, seeds = [torch.rand(n, *shape).double() for n in (13, 7)], [1, 2]
    settings = TrainingSettings(epochs=5, batch_size=6, clip_norm=5, stack=stack)
    here, there = ([VAE(parts, shape, seed) for seed in seeds] for _ in range(2))
    expected = train_stack(here, xs, settings, seeds)
    checkpoint = Checkpoint(tmp_path / "c", 0)
    losses = train_stack(there, xs, settings, seeds, device=GPU, checkpoint=checkpoint)
    np.testing.assert_allclose(losses, expected, rtol=1e-5)
    z, _ = draw_latents(
        there[0], xs[0], 5, "geometry" if parts.posterior == "riemannian" else "prior"
    )
    torch.testing.assert_close(there[0].decode(z).cpu(), here[0].decode(z.cpu()), atol=1e-4, rtol=0)


@pytest.mark.parametrize("shape", [(13, 12), (9, 8, 7)])
@pytest.mark.parametrize("name", NETWORKS)
def test_a_classifier_learns_and_its_weights_give_the_cpu_s_outputs(name, shape):
    y = np.arange(40) % 2
    x = (0.5 * torch.rand(40, *shape).numpy() + 0.4 * y.reshape(-1, *[1] * len(shape))).astype("f")
    settings = NetworkSettings(steps=150, batch_size=8, learning_rate=0.003, checks=2, depth=10)
    data = training_set(Arm(method=WARPS, count=5), Samples(x, y), {}, Changes(), 0)
    fitted = fit_network(NETWORKS[name], data, settings, 0, GPU, Samples(x, y))
    assert (fitted(x) == y).all()
    expected = copy.deepcopy(fitted.network).cpu()(torch.from_numpy(x))
    torch.testing.assert_close(fitted.logits(x).cpu(), expected, atol=0.1, rtol=0.05)


def test_geodesics_and_means_equal_the_cpu_s():
    metric = geometry.ConformalMetric(lambda z: 1 / z[..., 1] ** 2)
    start, end = (torch.rand(50, 2).double() + 0.5 for _ in range(2))
    here, there = (
        geometry.geodesic(metric, start, end),
        geometry.geodesic(metric, start.cuda(), end.cuda()),
    )
    torch.testing.assert_close(there.length.cpu(), here.length)
    torch.testing.assert_close(
        geometry.exp(metric, start.cuda(), there.log).cpu(), end, atol=1e-3, rtol=0
    )
    means = [geometry.frechet_mean(metric, points).cpu() for points in (start, start.cuda())]
    torch.testing.assert_close(*means)

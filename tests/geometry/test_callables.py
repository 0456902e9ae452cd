"""A user's callable gives the right geodesic or a clear error, and its model is never changed."""

import copy

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from workflow_lib import geometry as g

A, B = torch.tensor([[0.9, 0.1], [-0.2, 0.8]])


def factor(z):
    return 4 / (1 + z.square().sum(-1)) ** 2


def sphere(z):
    squares = z.square().sum(-1, keepdim=True)
    return torch.cat([2 * z, squares - 1], -1) / (1 + squares)


def matrix(z):
    return factor(z)[..., None, None] * torch.eye(2)


def subclass(function):
    class Own(g.Metric):
        def matrix(self, points):
            return function(points)

    return Own()


LENGTH = torch.acos(sphere(A) @ sphere(B)).item()
KINDS = {
    "conformal": (g.ConformalMetric, factor),
    "pull-back": (g.PullbackMetric, sphere),
    "matrix": (g.MatrixMetric, matrix),
    "subclass": (subclass, matrix),
}
FAULTS = {
    "no_grad": (lambda f: torch.no_grad()(f), "autograd cannot follow"),
    "inference": (lambda f: torch.inference_mode()(f), "autograd cannot follow"),
    "detached": (lambda f: lambda z: 0.9 * f(z) + 0.1 * f(z.detach()), "autograd cannot follow"),
    "round trip": (lambda f: lambda z: f(torch.tensor(z.detach().numpy())), "autograd cannot"),
    "numpy()": (lambda f: lambda z: f(torch.from_numpy(z.numpy())), "autograd cannot follow"),
    "array": (lambda f: lambda z: f(z).detach().numpy(), "one torch tensor .* numpy"),
    "tuple": (lambda f: lambda z: (f(z), z), "one torch tensor .* tuple"),
    "dict": (lambda f: lambda z: {"mean": f(z)}, "one torch tensor .* dict"),
    "normal": (lambda f: lambda z: torch.distributions.Normal(f(z), 1), "one torch tensor"),
    "half": (lambda f: lambda z: f(z).bfloat16(), "half precision"),
    "random": (lambda f: lambda z: f(nn.functional.dropout(z)), "is random"),
    "batch": (lambda f: lambda z: f(z - z.mean(0)), "on its own"),
    "shape": (lambda f: lambda z: f(z)[:3], "must return"),
}


@pytest.mark.parametrize("kind", KINDS)
def test_each_fault_is_named_every_time(kind):
    make, function = KINDS[kind]
    for spoil, message in FAULTS.values():
        metric = make(spoil(function))
        for call in (g.geodesic, g.exp, lambda m, a, _: m.log_magnification(a)):
            with pytest.raises((TypeError, ValueError), match=message):
                call(metric, A, B)


def test_a_detached_hill_between_the_ends_is_found_after_an_earlier_use():
    metric = g.ConformalMetric(lambda z: 2 + z[..., 0] + (-30 * z.detach().square().sum(-1)).exp())
    metric.matrix(A + 5)
    with pytest.raises(ValueError, match="autograd cannot follow"):
        g.geodesic(metric, A, -A)


@pytest.mark.parametrize("kind", KINDS)
def test_the_callers_modes_do_not_matter(kind):
    make, function = KINDS[kind]
    for mode in (torch.no_grad, torch.inference_mode, lambda: torch.autocast("cpu")):
        with mode():
            paths = g.geodesic(make(lambda z: function(z @ torch.eye(2))), A.clone(), B.clone())
        assert paths.converged.all() and paths.length.item() == pytest.approx(LENGTH, rel=1e-5)


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(2, 16), nn.BatchNorm1d(16), nn.Tanh(), nn.Dropout())

    def decode(self, z):
        return nn.functional.dropout(self.layers(z), training=self.training)


@pytest.mark.parametrize(
    "make",
    [
        lambda model: g.PullbackMetric(model.layers),
        lambda model: g.PullbackMetric(model.decode),
        lambda model: g.PullbackMetric(lambda z, held=[model]: held[0].layers(z)),
        lambda model: g.ConformalMetric(lambda z: model.decode(z).mean(-1).exp()),
        lambda model: subclass(lambda z: torch.diag_embed(model.decode(z)[:, :2].exp())),
    ],
)
def test_a_model_in_training_mode_is_evaluated_and_left_alone(make):
    model = Model()
    model.layers[2].eval()
    before, modes = copy.deepcopy(model), [module.training for module in model.modules()]
    truth = g.geodesic(make(copy.deepcopy(model).double().eval()), A.double(), B.double())
    for dtype in (torch.float32, torch.float64):
        paths = g.geodesic(make(model), A.to(dtype), B.to(dtype))
        assert paths.converged.all() and paths.length.dtype == dtype
        assert_close(paths.log.double(), truth.log, rtol=0, atol=1e-3)
    assert_close(model.state_dict(), before.state_dict(), rtol=0, atol=0)
    assert [module.training for module in model.modules()] == modes
    assert all(parameter.grad is None for parameter in model.parameters())


def test_statistics_that_ignore_eval_are_restored():
    norm = nn.BatchNorm1d(2)
    metric = g.PullbackMetric(
        lambda z: nn.functional.batch_norm(z, norm.running_mean, norm.running_var, training=True)
    )
    with pytest.raises(ValueError, match="on its own"):
        g.geodesic(metric, A, B)
    assert (norm.running_mean == 0).all() and (norm.running_var == 1).all()


def test_a_callable_may_work_in_place_and_is_checked_once():
    sizes = []

    def halved(z):
        sizes.append(len(z))
        return sphere(z.div_(2))

    metric, start = g.PullbackMetric(halved), 2 * A
    assert g.geodesic(metric, start, 2 * B).length.item() == pytest.approx(LENGTH, rel=1e-5)
    assert (start == 2 * A).all()
    checks = sizes.count(sizes[0])
    g.geodesic(metric, start, B)
    assert checks == sizes.count(sizes[0]) == 1


def test_sound_but_awkward_callables_pass():
    for seed in range(10):
        torch.manual_seed(seed)
        centres, z = 3 * torch.randn(50, 3), 10.0 ** (seed % 3 - 1) * torch.randn(seed + 1, 3)
        net = nn.Sequential(nn.Linear(3, 300), nn.ReLU(), nn.Linear(300, 20), nn.Sigmoid())
        narrow = g.RBFDeviation(centres, torch.full((50,), 30.0), torch.rand(4, 50), 1e-3)
        for function in (net, narrow, torch.abs, lambda z: 1e4 + z, lambda z: (300 * z).sin()):
            assert g.PullbackMetric(function).matrix(z).isfinite().all()
    with pytest.raises(ValueError, match="symmetric"):
        g.MatrixMetric(lambda z: torch.ones(2, 2).tril()).matrix(A)

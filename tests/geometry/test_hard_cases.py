"""Holes, corners, singularities and mistakes: a right answer or an honest flag."""

import subprocess
import sys

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from workflow_lib import geometry as g
from workflow_lib.geometry import _batches

F64 = torch.float64
TIMES = torch.linspace(0, 1, 2049, dtype=F64)
LEFT, RIGHT = torch.tensor([[-1, 0], [1, 0]], dtype=F64)


def measured(metric, paths):
    return metric.segment_lengths(paths.points(TIMES)).sum(1).detach()


def ring(width):
    return g.ConformalMetric(
        lambda z: 1 / (torch.exp(-(((z.square().sum(-1) - 1) / width) ** 2)) + 1e-3)
    )


def test_a_straight_line_balanced_on_a_hill_is_not_accepted():
    hill = g.ConformalMetric(lambda z: 1 + 30 * torch.exp(-z.square().sum(-1) / 0.05))
    paths = g.geodesic(hill, LEFT, RIGHT)
    assert paths.converged.all()
    assert paths.points([0.5])[0, 0, 1].abs() > 0.3
    assert_close(g.exp(hill, LEFT, paths.log)[0], RIGHT, rtol=0, atol=1e-3)


def test_a_pole_on_the_straight_line():
    cylinder = g.ConformalMetric(lambda z: 1 / z.square().sum(-1))
    paths = g.geodesic(cylinder, LEFT, RIGHT)
    assert paths.converged.all()
    assert paths.length.item() == pytest.approx(torch.pi, rel=1e-5)


def test_a_graph_start_finds_the_way_around_a_hole():
    metric, angles = ring(0.2), torch.linspace(0.5, 2 * torch.pi - 0.5, 500, dtype=F64)
    codes = torch.stack([angles.cos(), angles.sin()], 1)
    a, b = codes[[20, 60]], codes[[230, 400]]
    paths = g.geodesic(metric, a, b, codes=codes)
    assert paths.converged.all()
    assert (paths.points(TIMES).norm(dim=-1) > 0.9).all()
    assert paths.length[0] < angles[230] - angles[20] < 1.01 * paths.length[0]
    assert (paths.length <= g.geodesic(metric, a, b).length * (1 + 1e-4)).all()


def test_the_mean_of_an_arc_lies_on_it():
    angles = torch.linspace(-1.4, 1.4, 15, dtype=F64)
    codes = torch.stack([angles.cos(), angles.sin()], 1)
    x, y = g.frechet_mean(ring(0.4), codes, codes=codes)
    assert 0.9 < x <= 1 and abs(y) < 1e-3  # the Euclidean mean is at x = 0.66


def test_graph_routes_join_separate_clusters():
    codes = torch.cat([torch.randn(30, 2) * 0.1, torch.randn(30, 2) * 0.1 + 5])
    routes = g.LatentGraph(g.ConformalMetric(lambda z: z[..., 0] ** 0), codes, neighbours=3).routes(
        codes[:2], codes[-2:]
    )
    assert (routes[:, 0] == codes[:2]).all() and (routes[:, -1] == codes[-2:]).all()


def test_a_relu_decoder_gets_short_curves_and_an_honest_flag():
    decoder = nn.Sequential(
        nn.Linear(2, 32), nn.ReLU(), nn.Linear(32, 32), nn.ReLU(), nn.Linear(32, 10)
    ).double()
    metric, (a, b) = g.PullbackMetric(decoder), 1.5 * torch.randn(2, 12, 2, dtype=F64)
    paths = g.geodesic(metric, a, b)
    lines = torch.lerp(a[:, None], b[:, None], TIMES[::32, None])
    inner = lines[:, 1:-1].clone().requires_grad_()
    optimiser = torch.optim.Adam([inner], 3e-3)
    for _ in range(400):
        optimiser.zero_grad()
        lengths = metric.segment_lengths(torch.cat([a[:, None], inner, b[:, None]], 1))
        lengths.square().sum().backward(inputs=[inner])
        optimiser.step()
    assert (measured(metric, paths) < 1.01 * lengths.sum(1)).all()
    assert paths.converged.double().mean() < 0.5
    assert all(parameter.grad is None for parameter in decoder.parameters())


def test_a_decoder_that_is_differentiable_only_once():
    class Sine(torch.autograd.Function):
        @staticmethod
        def forward(context, z):
            context.save_for_backward(z)
            return z.sin()

        @staticmethod
        @torch.autograd.function.once_differentiable
        def backward(context, gradient):
            return gradient * context.saved_tensors[0].cos()

    smooth, rough = (
        g.PullbackMetric(lambda z, f=f: torch.cat([z, f(2 * z.flip(-1))], -1))
        for f in (torch.sin, Sine.apply)
    )
    a, b = torch.randn(2, 6, 2, dtype=F64)
    truth, paths = g.geodesic(smooth, a, b), g.geodesic(rough, a, b)
    assert paths.converged.all()
    assert_close(paths.log, truth.log, rtol=0, atol=1e-4)
    assert_close(g.exp(rough, a, paths.log), b, rtol=0, atol=1e-3)


@pytest.mark.parametrize(
    "kind",
    [
        lambda kernels: g.ConformalMetric(lambda z: 1 + kernels(z).sum(-1)),
        lambda kernels: g.PullbackMetric(lambda z: torch.cat([z, kernels(z)], -1)),
        lambda kernels: g.MatrixMetric(lambda z: torch.diag_embed(1 + kernels(z)[..., :2])),
    ],
)
def test_a_metric_written_with_cdist(kind):
    centres, (a, b) = torch.randn(4, 2, dtype=F64), torch.randn(2, 4, 2, dtype=F64)
    metric = kind(lambda z: torch.exp(-torch.cdist(z, centres).square()))
    truth = g.geodesic(
        kind(lambda z: torch.exp(-(z[..., None, :] - centres).square().sum(-1))), a, b
    )
    paths = g.geodesic(metric, a, b)
    assert paths.converged.all()
    assert_close(paths.log, truth.log, rtol=0, atol=1e-5)
    assert_close(g.exp(metric, a, paths.log), b, rtol=0, atol=1e-3)


def test_a_convolutional_decoder():
    decoder = nn.Sequential(
        nn.Linear(3, 32),
        nn.Tanh(),
        nn.Unflatten(1, (2, 4, 4)),
        nn.ConvTranspose2d(2, 1, 4, 2),
        nn.Sigmoid(),
    )
    metric, (a, b) = g.PullbackMetric(decoder), torch.randn(2, 4, 3)
    paths = g.geodesic(metric, a, b)
    assert paths.converged.all()
    assert_close(g.exp(metric, a, paths.log), b, rtol=0, atol=2e-3)


def test_singular_and_undefined_regions_do_not_spoil_the_batch():
    def matrix(z):
        return torch.diag_embed(torch.stack([z[..., 0].sqrt(), z[..., 1].clamp(min=0) ** 2], -1))

    a = torch.tensor([[1, 1], [-1, 1], [1, -1], [1, 0]], dtype=F64)
    paths = g.geodesic(g.MatrixMetric(matrix), a, a + 0.5)
    assert paths.converged.tolist() == [True, False, False, False]
    assert paths.points(TIMES[::512]).isfinite().all()
    assert_close(paths.log[0], g.geodesic(g.MatrixMetric(matrix), a[0], a[0] + 0.5).log[0])


def test_too_coarse_a_mesh_is_flagged():
    rough = g.ConformalMetric(lambda z: 1.1 + (40 * z).sin().prod(-1))
    a, b = 2 * torch.randn(2, 10, 2, dtype=F64)
    assert not g.geodesic(rough, a, a + 3, max_elements=8).converged.any()
    with pytest.warns(g.ConvergenceWarning):
        g.frechet_mean(rough, b[:3], max_elements=8)


def test_exp_is_nan_where_the_geodesic_ends():
    metric = g.ConformalMetric(lambda z: (1 - z.square().sum(-1)).sqrt())
    ends = g.exp(metric, 0 * LEFT, torch.tensor([[0.1, 0], [5, 0]], dtype=F64))
    assert ends.isnan().any(1).tolist() == [False, True]


def test_chunks_do_not_change_the_answer(monkeypatch):
    a, b = torch.randn(2, 20, 2, dtype=F64)
    whole = g.geodesic(ring(2.0), a, b, codes=a)
    monkeypatch.setattr(_batches, "CPU_BUDGET", 10_000)
    parts = g.geodesic(ring(2.0), a, b, codes=a)
    assert_close(parts.length, whole.length)
    assert_close(parts.points(TIMES[::128]), whole.points(TIMES[::128]))


@pytest.mark.parametrize(
    ("start", "end", "options", "message"),
    [
        (torch.zeros(3, 2), torch.zeros(4, 2), {}, "must agree"),
        (torch.zeros(3, 2), torch.zeros(3, 2, dtype=F64), {}, "must agree"),
        (torch.zeros(3, 2).long(), torch.zeros(3, 2), {}, "float32 or float64"),
        (torch.zeros(1, 3, 2), torch.zeros(3, 2), {}, "must have shape"),
        (torch.zeros(3, 2), torch.ones(3, 2), {"tolerance": 0}, "tolerance"),
        (torch.zeros(3, 2), torch.ones(3, 2), {"initial": torch.zeros(2, 5, 2)}, "initial"),
        (torch.zeros(3, 2), torch.ones(3, 2), {"codes": torch.rand(9, 3)}, "codes"),
    ],
)
def test_mistakes_are_named(start, end, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        g.geodesic(ring(1.0), start, end, **options)


def test_geometry_stands_alone():
    code = "import sys, workflow_lib.geometry; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {name.split(".")[1] for name in modules if name.startswith("workflow_lib.")} == {
        "geometry"
    }
    assert not {"snakemake", "pandas", "sklearn", "matplotlib"} & set(modules)

from itertools import pairwise

import pytest
import torch
from torch import nn

from workflow_lib import geometry as g


def tanh_layers(*widths):
    layers = [nn.Linear(a, b).double() for a, b in pairwise(widths)]
    return [(1.5 * layer.weight.detach(), layer.bias.detach()) for layer in layers]


def positive_definite(*shape):
    root = torch.randn(*shape, shape[-1], dtype=torch.float64)
    return 0.2 * root @ root.mT + torch.eye(shape[-1])


def build(name, d, dtype):
    """A smooth, mildly curved metric of each kind."""
    centres = torch.randn(12, d, dtype=torch.float64).to(dtype)
    matrices = positive_definite(12, d).to(dtype)
    weights = torch.rand(12, dtype=torch.float64).to(dtype) + 0.5

    def network(*widths):
        return g.TanhNetwork([(w.to(dtype), b.to(dtype)) for w, b in tanh_layers(*widths)])

    makers = {
        "ConformalMetric": lambda: g.ConformalMetric(lambda z: 1.5 + z.sum(-1).sin()),
        "PullbackMetric": lambda: g.PullbackMetric(lambda z: torch.cat([z, z.flip(-1).sin()], -1)),
        "MatrixMetric": lambda: g.MatrixMetric(
            lambda z: matrices[0] + z.sin()[..., None] * z.sin()[..., None, :]
        ),
        "PriorMetric": lambda: g.PriorMetric(network(d, 16, 12, 8, 1), 0.5, 0.1),
        "DensityMetric": lambda: g.density_metric(torch.cat([centres, -centres]), centres=2),
        "DecoderMetric": lambda: g.DecoderMetric(
            network(d, 16, 16, 9),
            g.RBFDeviation(centres, weights / 2, weights.outer(weights)[:9], 0.3),
            0.7,
        ),
        "TensorMixtureMetric": lambda: g.TensorMixtureMetric(centres, 1.0, matrices),
        "LocalCovarianceMetric": lambda: g.LocalCovarianceMetric(centres, 1.5, 0.1),
        "RBFConformalMetric": lambda: g.RBFConformalMetric(centres, 1.0, weights),
        "CentroidMetric": lambda: g.CentroidMetric(centres, matrices, 1.5, 0.1),
    }
    return makers[name]()


# Every exported metric: a new one fails here until `build` knows it.
METRICS = [name for name in g.__all__ if name.endswith("Metric") and name != "Metric"]


@pytest.fixture(params=METRICS)
def make_metric(request):
    def make(d=2, dtype=torch.float64):
        torch.manual_seed(1)
        return build(request.param, d, dtype)

    return make


@pytest.fixture
def layers():
    return tanh_layers

"""A metric and a solver of your own; docs/own-methods.md shows the config."""

import torch
from torch import Tensor

from latentbench.geometry import ConformalMetric, Metric
from workflow_lib.models.latent_space import LatentSpace


def metric(space: LatentSpace) -> Metric:
    """Conformal, and small where a kernel density estimate of the training codes is large."""
    centres = space.codes[:: max(len(space.codes) // 100, 1)]
    variance = 0.25 * space.codes.var(0).sum()

    def factor(z: Tensor) -> Tensor:
        squares = (z[..., None, :] - centres).square().sum(-1)
        return 1 / ((-0.5 * squares / variance).exp().mean(-1) + 0.01)

    return ConformalMetric(factor)


def solver(metric: Metric, start: Tensor, end: Tensor) -> Tensor:
    """L-BFGS on the energy of polylines: (pairs, d), (pairs, d) -> (pairs, 17, d)."""
    times = torch.linspace(0, 1, 17, dtype=start.dtype)[1:-1, None]
    inner = torch.lerp(start[:, None], end[:, None], times).requires_grad_()
    optimiser = torch.optim.LBFGS([inner], max_iter=100, line_search_fn="strong_wolfe")

    def curves() -> Tensor:
        return torch.cat([start[:, None], inner, end[:, None]], 1)

    def energy() -> Tensor:
        optimiser.zero_grad()
        # The logarithm gives short and long curves equal weight.
        value = metric.segment_lengths(curves()).square().sum(1).log().sum()
        value.backward()
        return value

    optimiser.step(energy)
    return curves()

"""Posteriors: flows that move a draw z₀ from the encoder's Gaussian towards p(z | x).

With U = −log p(x, z) and A = G⁻¹, the flows follow H = U − ½ log det A + ½ ρᵀAρ. A flow returns
z_K and a correction c, such that log p(x, z_K) + c − log q(z₀ | x) is a log importance weight.
The Jacobian of the tempering cancels against the scale of the first momentum.
"""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from workflow_lib.geometry import CentroidField, CentroidMetric
from workflow_lib.models.networks import encoder_network
from workflow_lib.models.settings import FlowSettings, ModelSettings

# z (n, d) -> the decoder's output there, and the force −∇U (n, d).
Dynamics = Callable[[Tensor], tuple[Tensor, Tensor]]
TOLERANCE = 1e-3  # of a fixed point, relative to the momentum or the move
# Neither objective holds the metric's scale down: the exact bound hardly depends on it, and the
# published one has no gradient through the moves it causes. Left free, it grows until the flow
# overflows. The factors L are therefore limited, entry by entry.
FACTOR_LIMIT = 4.0


class Batch(NamedTuple):
    """What a training step knows of its samples."""

    x: Tensor  # (n, D)
    codes: Tensor  # (n, d)
    present: Tensor  # (n,): 1 for a sample, 0 for padding


class Arrival(NamedTuple):
    """The end of a flow."""

    z: Tensor  # (n, d)
    output: Tensor  # the decoder's at z
    correction: Tensor  # (n,)


def cooling(flow: FlowSettings) -> list[float]:
    """The factor on the momentum after each step, under quadratic tempering; their product is b."""
    hot = 1 / flow.tempering
    scales = [(1 - hot) * (k / flow.steps) ** 2 + hot for k in range(flow.steps + 1)]
    return [after / before for before, after in pairwise(scales)]


class HamiltonianFlow(nn.Module):
    """The HVAE's posterior: tempered leapfrog steps with A = I."""

    def __init__(self, settings: ModelSettings, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.flow = settings.flow

    def forward(self, z: Tensor, noise: Tensor, dynamics: Dynamics, batch: Batch | None) -> Arrival:
        """Move `z` (n, d) with momentum from normal `noise` (n, d). Only training has a `batch`."""
        step, momentum = self.flow.step_size, noise / self.flow.tempering

        def evaluate(z: Tensor) -> tuple[Tensor, Tensor]:
            output, force = dynamics(z)
            return output, force.detach() if self.flow.detach_forces else force

        output, force = evaluate(z)
        for factor in cooling(self.flow):
            momentum = momentum + 0.5 * step * force
            z = z + step * momentum
            output, force = evaluate(z)
            momentum = factor * (momentum + 0.5 * step * force)
        return Arrival(z, output, 0.5 * (noise.square() - momentum.square()).sum(-1))


def _times(matrices: Tensor, vectors: Tensor) -> Tensor:
    return (matrices * vectors[..., None, :]).sum(-1)


def _close(iterate: Tensor, following: Tensor) -> Tensor:
    return (following - iterate).norm(dim=-1) <= TOLERANCE * iterate.norm(dim=-1)


def _half_log_det(factor: Tensor) -> Tensor:
    """½ log det CCᵀ of Cholesky factors C."""
    return factor.diagonal(dim1=-2, dim2=-1).log().sum(-1)


class _Place:
    """All that the generalised leapfrog needs at positions `z`, computed once."""

    def __init__(self, z: Tensor, field: CentroidField, dynamics: Dynamics) -> None:
        self.z, self.field, self.weights = z, field, field.weights(z)
        self.cometric = field.mix(self.weights)
        self.metric = torch.linalg.inv_ex(self.cometric).inverse
        self.output, self.pull = dynamics(z)

    def force(self, momentum: Tensor) -> Tensor:
        """−∂H/∂z."""
        fixed = self.metric - momentum[..., :, None] * momentum[..., None, :]
        return self.pull + self.field.slope(self.z, self.weights, fixed)

    def factor(self) -> Tensor:
        """C with A = CCᵀ."""
        return torch.linalg.cholesky_ex(self.cometric).L


class RiemannianFlow(HamiltonianFlow):
    """The RHVAE's posterior: generalised leapfrog steps under a learned metric.

    A training step builds the metric from its own batch. Everything else uses `centroids` and
    `matrices`, which hold one entry for each training sample.
    """

    centroids: Tensor  # (N, d)
    matrices: Tensor  # (N, d, d)
    layout: Tensor  # (d d,): where each entry of L lies in [diagonal, below it, 0]

    def __init__(self, settings: ModelSettings, shape: tuple[int, ...]) -> None:
        super().__init__(settings, shape)
        self.dim = d = settings.latent_dim
        self.published = settings.objective == "published"
        self.scales = settings.metric.temperature, settings.metric.regularization
        entries = d * (d + 1) // 2
        hidden = settings.hidden if settings.metric.hidden is None else settings.metric.hidden
        self.network = encoder_network(settings, shape, hidden, entries)
        layout = torch.full((d, d), entries)
        layout.diagonal().copy_(torch.arange(d))
        layout[tuple(torch.tril_indices(d, d, -1))] = torch.arange(d, entries)
        self.register_buffer("layout", layout.flatten(), persistent=False)
        self.register_buffer("centroids", torch.empty(0, d))
        self.register_buffer("matrices", torch.empty(0, d, d))
        self.register_load_state_dict_pre_hook(_resize_buffers)

    def factors(self, x: Tensor) -> Tensor:
        """Lower-triangular L with a positive diagonal: (n, D) -> (n, d, d)."""
        raw, d = self.network(x), self.dim
        log_diagonal = raw[:, :d].clamp(max=math.log(FACTOR_LIMIT))
        below = raw[:, d:].clamp(-FACTOR_LIMIT, FACTOR_LIMIT)
        entries = torch.cat([log_diagonal.exp(), below, torch.zeros_like(raw[:, :1])], 1)
        return entries.index_select(1, self.layout).unflatten(1, (d, d))

    def metric(self, dtype: torch.dtype | None = None) -> CentroidMetric:
        """The learned metric."""
        if not len(self.centroids):
            raise ValueError("this RHVAE has no centroids yet: train it first")
        return CentroidMetric(self.centroids.to(dtype=dtype), self.matrices, *self.scales)

    def forward(self, z: Tensor, noise: Tensor, dynamics: Dynamics, batch: Batch | None) -> Arrival:
        if batch is None:
            return self._exact(z, noise, dynamics, self.metric(), checked=True)
        factors = self.factors(batch.x)
        matrices = factors @ factors.mT * batch.present[:, None, None]
        field = CentroidField(batch.codes, matrices, *self.scales)
        if self.published:
            return self._published(z, _times(factors, noise), dynamics, field)
        return self._exact(z, noise, dynamics, field)

    def _half_kick(self, place: _Place, momentum: Tensor) -> Tensor:
        """The increment u that solves u = −(ε/2) ∂H/∂z (z, ρ + u)."""
        kick = torch.zeros_like(momentum)
        for _ in range(self.flow.iterations):
            kick = 0.5 * self.flow.step_size * place.force(momentum + kick)
        return kick

    def _exact(
        self,
        z: Tensor,
        noise: Tensor,
        dynamics: Dynamics,
        field: CentroidField,
        checked: bool = False,
    ) -> Arrival:
        """ρ₀ ~ N(0, G / β₀), and both implicit stages are solved by fixed-point iteration.

        The flow keeps volume only where those converge. Elsewhere a weight can overstate p(x),
        so a `checked` flow gives such draws the weight zero.
        """
        half, place = 0.5 * self.flow.step_size, _Place(z, field, dynamics)
        factor = place.factor()
        start = 0.5 * noise.square().sum(-1) - _half_log_det(factor)
        momentum = _times(place.metric, _times(factor, noise)) / self.flow.tempering  # GC = C⁻ᵀ
        for scale in cooling(self.flow):
            kicked = momentum + self._half_kick(place, momentum)
            drift = half * _times(place.cometric, kicked)
            move = 2 * drift
            for _ in range(self.flow.iterations - 1):
                move = drift + half * _times(field.cometric(place.z + move), kicked)
            before, place = place, _Place(place.z + move, field, dynamics)
            if checked:
                solved = _close(kicked, momentum + half * before.force(kicked))
                solved &= _close(move, drift + half * _times(place.cometric, kicked))
                start = start.where(solved, -math.inf)
            momentum = scale * (kicked + half * place.force(kicked))
        return _arrive(place, momentum, start)

    def _published(
        self, z: Tensor, kick: Tensor, dynamics: Dynamics, field: CentroidField
    ) -> Arrival:
        """The authors' loss, which is no bound.

        ρ₀ ~ N(0, M / β₀) and its density is left out; the position step is explicit; and no
        gradient flows through the increments of the first two of each step's three stages.
        """
        step, momentum = self.flow.step_size, kick / self.flow.tempering
        with torch.no_grad():
            place = _Place(z, field, dynamics)
        for factor in cooling(self.flow):
            with torch.no_grad():
                kick = self._half_kick(place, momentum)
                drift = step * _times(place.cometric, momentum + kick)
            z, momentum = z + drift, momentum + kick
            place = _Place(z, field, dynamics)
            momentum = factor * (momentum + 0.5 * step * place.force(momentum))
        return _arrive(place, momentum, 0)


def _arrive(place: _Place, momentum: Tensor, start: Tensor | float) -> Arrival:
    """The correction is log N(ρ; 0, G) at the end, less its constant, plus the `start`'s terms."""
    kinetic = 0.5 * (momentum * _times(place.cometric, momentum)).sum(-1)
    return Arrival(place.z, place.output, start + _half_log_det(place.factor()) - kinetic)


def _resize_buffers(flow: RiemannianFlow, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    """Make room for as many centroids as a saved model has."""
    for name in ("centroids", "matrices"):
        if prefix + name in state:
            setattr(flow, name, getattr(flow, name).new_empty(state[prefix + name].shape))


# The plain VAE's posterior is the encoder's Gaussian itself.
FLOWS: dict[str, type[HamiltonianFlow] | None] = {
    "gaussian": None,
    "hamiltonian": HamiltonianFlow,
    "riemannian": RiemannianFlow,
}

"""Draws from p(z) ∝ 1_S(z) √det M⁻¹(z) (lecture, "Sample With the Metric").

S is the union of equal balls around the codes. In one large ball the metric's floor would
outweigh the data in high dimension, and without S the density has no finite integral.
"""

import math
import warnings
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from workflow_lib.geometry._batches import as_cloud, chunked
from workflow_lib.geometry._centroids import CentroidMetric
from workflow_lib.geometry._derivatives import gradients, tracking
from workflow_lib.geometry._mean import ConvergenceWarning
from workflow_lib.geometry._metrics import Metric
from workflow_lib.geometry._networks import squared_distances

RADIUS = 3.0  # in temperatures; a kernel has fallen to e⁻⁹ there
MIN_CHAINS = 64  # to tune the step and to judge the mixing
MAX_TRACED = 1000  # chains that the mixing is judged on
TARGET_ACCEPTANCE = 0.75
MAX_R_HAT = 1.2
MAX_ROUNDS = 10


@dataclass(frozen=True)
class Draws:
    """The last state of each chain, and how the chains fared after their warm-up."""

    points: Tensor  # (n, d)
    distance: Tensor  # (n,): Euclidean, to the nearest code
    acceptance: float  # of Hamiltonian moves
    jump_acceptance: float  # of moves between codes
    r_hat: float  # Gelman–Rubin, the worst over coordinates and log-density; 1 if well mixed
    transitions: int
    step_size: float
    radius: float

    @property
    def mixed(self) -> bool:
        return self.r_hat < MAX_R_HAT


def sample(metric: Metric, n: int, codes: Tensor | None = None, **options: Any) -> Tensor:
    """`n` draws (n, d) from √det M⁻¹ near the `codes`; warns if the chains did not mix.

    `run_chains` takes the same arguments, describes them, and also returns the diagnostics.
    """
    draws = run_chains(metric, n, codes, **options)
    if not draws.mixed:
        message = f"the chains have not mixed (R-hat {draws.r_hat:.2f}); raise `transitions`"
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return draws.points


@torch.no_grad()
def run_chains(
    metric: Metric,
    n: int,
    codes: Tensor | None = None,
    *,
    radius: float | None = None,
    transitions: int = 60,
    leapfrog_steps: int = 4,
    generator: torch.Generator | None = None,
) -> Draws:
    """Run one Markov chain for each of `n` draws.

    S holds the points within `radius` of `codes` (N, d). For a `CentroidMetric` these default to
    three temperatures and its centroids. Other metrics need `codes`, and the radius defaults to
    the largest gap between a code and its nearest neighbour.

    A transition is a Hamiltonian move and a jump between codes, each with its accept step. The
    first half of the `transitions` tunes the step size. The second is repeated, up to ten times,
    until R-hat falls below 1.2.
    """
    if n < 1 or transitions < 4 or leapfrog_steps < 1:
        raise ValueError("`n` and `leapfrog_steps` must be at least 1, and `transitions` 4")
    codes, radius = _support(metric, codes, radius)
    chains = _Chains(metric, codes, radius, max(n, MIN_CHAINS), generator)
    step, half = radius / RADIUS / math.sqrt(codes.shape[1]), transitions // 2
    for index in range(half):
        excess = chains.glide(step, leapfrog_steps) - TARGET_ACCEPTANCE
        step = min(radius, step * math.exp(2 * (1 - index / half) * excess))
        chains.jump()
    rates, trace = [], []
    for _ in range(MAX_ROUNDS):
        for _ in range(transitions - half):
            rates.append((chains.glide(step, leapfrog_steps), chains.jump()))
            trace.append(torch.cat([chains.points, chains.log_density[:, None]], 1)[:MAX_TRACED])
        if (r_hat := _r_hat(torch.stack(trace))) < MAX_R_HAT:
            break
    acceptance, jumps = torch.tensor(rates).mean(0).tolist()
    points = chains.points[:n]
    distance = (points - codes[chains.home[:n]]).norm(dim=1)
    return Draws(points, distance, acceptance, jumps, r_hat, half + len(trace), step, radius)


def _support(metric: Metric, codes: Tensor | None, radius: float | None) -> tuple[Tensor, float]:
    """The centres and the radius of the balls that make up S."""
    if isinstance(metric, CentroidMetric):
        codes = metric.centroids if codes is None else codes.to(metric.centroids)
        radius = RADIUS * metric.temperature if radius is None else radius
    if codes is None:
        raise ValueError(f"sampling under a {type(metric).__name__} needs latent `codes`")
    codes = as_cloud("codes", codes)
    centres = codes.unique(dim=0)
    if radius is None and len(centres) > 1:
        (gaps,) = chunked(
            lambda part: [torch.cdist(part, centres).kthvalue(2).values], len(centres), centres
        )
        radius = gaps.max().item()
    if radius is None or not 0 < radius < math.inf:
        raise ValueError("`radius` must be positive, and must be given if there is only one code")
    return centres, radius


def _r_hat(trace: Tensor) -> float:
    """√(total variance / variance within chains) of `trace` (steps, chains, k), at worst."""
    ratios = trace.flatten(0, 1).var(0) / trace.var(0).mean(0)
    ratios[-1] = ratios[-1].nan_to_num(1)  # a constant log-density is fine, a constant point is not
    return ratios.nan_to_num(math.inf, math.inf).max().sqrt().item()


class _Chains:
    """Parallel chains, with each one's log-density, its gradient and its nearest code."""

    def __init__(
        self,
        metric: Metric,
        codes: Tensor,
        radius: float,
        count: int,
        generator: torch.Generator | None,
    ) -> None:
        self.metric, self.codes, self.radius, self.generator = metric, codes, radius, generator
        self.cost = metric.width(codes[:1])
        heights, slopes = self._evaluate(codes)
        if not (heights.isfinite().all() and slopes.isfinite().all()):
            raise ValueError("the metric must be finite and positive definite at every code")
        # Jumps favour dense codes, but keep every code in reach.
        self.preference = 0.5 * heights.softmax(0) + 0.5 / len(codes)
        self.home = self._pick(count)
        self.points = codes[self.home]
        self.log_density, self.slope = heights[self.home], slopes[self.home]

    def _pick(self, count: int) -> Tensor:
        return torch.multinomial(self.preference, count, True, generator=self.generator)

    def _uniform(self) -> Tensor:
        return torch.empty_like(self.log_density).uniform_(generator=self.generator)

    def _evaluate(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """log √det M⁻¹ (n,) and its gradient (n, d)."""
        metric = self.metric

        def evaluate(z: Tensor) -> list[Tensor]:
            if isinstance(metric, CentroidMetric):
                weights = metric.weights(z)
                factor, failed = torch.linalg.cholesky_ex(metric.mix(weights))
                identity = torch.eye(z.shape[1], dtype=z.dtype, device=z.device)
                root = torch.linalg.solve_triangular(factor, identity, upper=False)
                value = factor.diagonal(dim1=1, dim2=2).log().sum(1)
                slope = metric.slope(z, weights, root.mT @ root)
                return [value.masked_fill(failed > 0, math.nan), slope]
            with tracking(z) as (tracked,):
                value = -metric.log_magnification(tracked)
                return [value.detach(), gradients(value, [tracked])[0]]

        value, slope = chunked(evaluate, self.cost, points)
        return value, slope

    def _nearest(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """The squared distance to the nearest code, and its index."""
        gap, home = chunked(
            lambda z: squared_distances(z, self.codes).min(1), len(self.codes), points
        )
        return gap, home

    def _accept(self, log_ratio: Tensor, *proposal: Tensor) -> float:
        """Metropolis–Hastings on (points, log-density, slope, home); a NaN ratio is refused."""
        accepted = self._uniform().log() < log_ratio
        state = (self.points, self.log_density, self.slope, self.home)
        for current, proposed in zip(state, proposal, strict=True):
            current[accepted] = proposed[accepted]
        return accepted.float().mean().item()

    def glide(self, step: float, steps: int) -> float:
        """A Hamiltonian move with unit mass. Random step sizes prevent resonance."""
        size = step * (0.2 + 1.6 * self._uniform()[:, None])
        momentum = torch.empty_like(self.points).normal_(generator=self.generator)
        before = self.log_density - 0.5 * momentum.square().sum(1)
        points, slope = self.points, self.slope
        for _ in range(steps):
            momentum = momentum + 0.5 * size * slope
            points = points + size * momentum
            value, slope = self._evaluate(points)
            momentum = momentum + 0.5 * size * slope
        gap, home = self._nearest(points)
        change = value - 0.5 * momentum.square().sum(1) - before
        change = change.masked_fill(gap > self.radius**2, -math.inf)
        return self._accept(change, points, value, slope, home)

    def jump(self) -> float:
        """Carry the offset from the nearest code to another code, across any gap between modes.

        The move is reversible only if that code is then the nearest, which also keeps it in S.
        """
        goal = self._pick(len(self.points))
        points = self.points + (self.codes[goal] - self.codes[self.home])
        value, slope = self._evaluate(points)
        odds = self.preference[self.home] / self.preference[goal]
        change = value - self.log_density + odds.log()
        change = change.masked_fill(self._nearest(points)[1] != goal, -math.inf)
        return self._accept(change, points, value, slope, goal)

"""Mixtures of locally adaptive normal distributions (metric paper, section 6.4)."""

import math
import warnings
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from workflow_lib.geometry._batches import as_cloud, plain
from workflow_lib.geometry._exp import exp
from workflow_lib.geometry._land_logs import Solver, solve_from
from workflow_lib.geometry._mean import ConvergenceWarning
from workflow_lib.geometry._metrics import Metric
from workflow_lib.geometry._rays import Guide, draw_nodes, log_volume, moments

BLOCK = 2**16  # pairs solved at a time
REPLICATES = 8  # independent sets of nodes, whose scatter gives the normaliser's error
OVERSAMPLING, FEWEST_PROPOSALS = 4, 1024
MATTERS = 0.01  # the responsibility from which an unconverged geodesic is reported


@dataclass(frozen=True)
class LandMixture:
    """p(z) = Σₖ πₖ exp(−½ vₖᵀ Σₖ⁻¹ vₖ) (√det M(z))^γ / Cₖ against dz, with vₖ = Log_μₖ(z).

    γ is the `exponent`: 1 for the Riemannian volume, and 0 for the Euclidean. `means` has the dtype
    of the metric; the other parameters are float64.
    """

    metric: Metric = field(repr=False)
    solver: Solver = field(repr=False)
    exponent: float
    weights: Tensor  # (K,), π
    means: Tensor  # (K, d), μ
    covariances: Tensor  # (K, d, d), Σ
    guides: list[Guide] = field(repr=False)
    log_normalisers: Tensor  # (K,), log C
    errors: Tensor  # (K,), the standard error of log C
    unconverged: float = 0.0  # share of the fitted points whose geodesic did not converge
    converged: bool = True  # the fit stopped because the likelihood no longer rose

    @property
    def error(self) -> float:
        """The standard error of the density's total mass."""
        return (self.weights * self.errors).norm().item()

    @plain()
    def log_joint(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """log πₖ pₖ(z) (n, K) at `points` (n, d), and which of them (n,) are in doubt.

        A point is in doubt if over 1% of its density rests on a geodesic that did not converge.
        """
        points = as_cloud("points", points)
        if points.shape[1] != self.means.shape[1]:
            raise ValueError(f"`points` must have d = {self.means.shape[1]}, not {points.shape[1]}")
        values, flags = [], []
        for part in points.to(self.means).split(BLOCK // len(self.means)):
            value, converged = self._exponents(part.expand(len(self.means), -1, -1))
            value = value + log_volume(self.metric, part, self.exponent)
            values.append(value.T + self.weights.log() - self.log_normalisers)
            flags.append(converged.T)
        joint = torch.cat(values).nan_to_num(-torch.inf, -torch.inf, -torch.inf)
        return joint.to(points), in_doubt(joint, torch.cat(flags)).to(points.device)

    def log_density(self, points: Tensor) -> Tensor:
        """log p(z) against dz: (n, d) -> (n,). It is −∞ where no curve of finite length leads."""
        return self._checked(points).logsumexp(1)

    def responsibilities(self, points: Tensor) -> Tensor:
        """Each component's share in the density: (n, d) -> (n, K)."""
        return self._checked(points).softmax(1)

    @plain()
    def sample(self, count: int, seed: int = 0) -> tuple[Tensor, Tensor]:
        """Draws (count, d) and their components (count,), by importance resampling.

        The draws are approximate, and some repeat.
        """
        if count < 1:
            raise ValueError(f"`count` must be at least 1, not {count}")
        generator = torch.Generator().manual_seed(seed)
        proposals = max(FEWEST_PROPOSALS, math.ceil(OVERSAMPLING * count * self.weights.max()))
        nodes, log_weights = self.nodes(proposals, generator)
        shares = (log_weights + self._exponents(nodes)[0]).softmax(1) * self.weights[:, None]
        chosen = torch.multinomial(shares.flatten().cpu(), count, True, generator=generator)
        chosen = chosen.to(nodes.device)
        return nodes.flatten(0, 1)[chosen], chosen // proposals

    @plain()
    def principal_geodesics(self, deviations: float = 2.0, steps: int = 41) -> Tensor:
        """Curves (K, d, steps, d) through each mean, from −`deviations` to +`deviations` SD.

        Their directions are the eigenvectors of Σ in normal coordinates, widest first: they are
        orthogonal under M(μ). A point is NaN where `exp` cannot reach it.
        """
        frames = torch.linalg.cholesky(self.metric.matrix(self.means).double()).mT
        variances, vectors = torch.linalg.eigh(frames @ self.covariances @ frames.mT)
        axes = torch.linalg.solve(frames, vectors * variances.sqrt()[:, None]).mT.flip(1)
        times = torch.linspace(-deviations, deviations, steps).to(axes)
        velocities = (axes[:, :, None] * times[:, None]).to(self.means)
        starts = self.means[:, None, None].expand_as(velocities)
        return exp(self.metric, starts.flatten(0, 2), velocities.flatten(0, 2)).view_as(velocities)

    def nodes(self, count: int, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """Each component's quadrature nodes (K, count, d) and their log-weights (K, count)."""
        drawn = [
            draw_nodes(self.metric, mean, covariance, guide, self.exponent, count, generator)
            for mean, covariance, guide in zip(
                self.means, self.covariances, self.guides, strict=True
            )
        ]
        nodes, log_weights = map(torch.stack, zip(*drawn, strict=True))
        return nodes, log_weights

    @plain()
    def normalised(self, nodes: int, seed: int = 0) -> "LandMixture":
        """The same mixture, with each C and its error estimated on that many fresh nodes.

        These nodes then guide any later ones, so that a second call finds mass that the first hit.
        """
        if nodes < REPLICATES:
            raise ValueError(f"`nodes` must be at least {REPLICATES}, not {nodes}")
        generator = torch.Generator().manual_seed(seed)
        sets = [self.nodes(nodes // REPLICATES, generator) for _ in range(REPLICATES)]
        points, log_weights = (torch.cat(parts, 1) for parts in zip(*sets, strict=True))
        exponents = self._exponents(points)[0]
        estimates = (log_weights + exponents).unflatten(1, (REPLICATES, -1)).logsumexp(2)
        found = moments((log_weights + exponents).softmax(1), points - self.means[:, None])
        spreads = (found + torch.stack([guide.spread for guide in self.guides])) / 2
        return replace(
            self,
            guides=list(map(Guide, spreads, points, exponents)),
            log_normalisers=estimates.logsumexp(1) - math.log(REPLICATES),
            errors=estimates.softmax(1).std(1) * math.sqrt(REPLICATES),
        )

    def _exponents(self, ends: Tensor) -> tuple[Tensor, Tensor]:
        """−½ vᵀ Σ⁻¹ v at each component's `ends` (K, m, d), and the solver's flags: (K, m) each."""
        paths = solve_from(self.solver, self.means, ends)
        logs = paths.log.view_as(ends).double()
        values = -0.5 * ((logs @ self.covariances.inverse()) * logs).sum(2)
        return values.nan_to_num(-torch.inf, -torch.inf, -torch.inf), paths.settled.view_as(values)

    def _checked(self, points: Tensor) -> Tensor:
        joint, flags = self.log_joint(points)
        if doubtful := int(flags.sum()):
            warnings.warn(
                f"at {doubtful} of {len(joint)} points the density rests on a geodesic that did "
                "not converge; `log_joint` says which",
                ConvergenceWarning,
                stacklevel=3,
            )
        return joint


def in_doubt(joint: Tensor, converged: Tensor) -> Tensor:
    """Which of n points owe part of their density to an unconverged geodesic: (n, K) -> (n,)."""
    return (~converged & (joint.softmax(1).nan_to_num(1) > MATTERS)).any(1)

"""The two ways to shorten curves on one mesh: first-order steps, and Newton steps."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from workflow_lib.geometry._batches import chunked, dot, norm
from workflow_lib.geometry._curves import DEGREE, Curves
from workflow_lib.geometry._lbfgs import CACHE_SHARE, MEMORY, tighten
from workflow_lib.geometry._metrics import Metric
from workflow_lib.geometry._newton import descend


@dataclass(frozen=True)
class Candidates:
    """Curves that compete for their pairs; every field has one row a curve."""

    curves: Curves
    length: Tensor
    log: Tensor
    drift: Tensor  # the relative change of length since the previous mesh
    error: Tensor
    stationary: Tensor  # no step on this mesh would gain much
    doubtful: Tensor  # it met a ridge, so there may be a shorter way around
    settled: Tensor  # nor would a finer mesh
    converged: Tensor

    @classmethod
    def fresh(cls, curves: Curves) -> "Candidates":
        unknown = torch.full_like(curves.nodes[:, 0], torch.inf)
        scalar = unknown[:, 0]
        return cls(curves, scalar, unknown, scalar, scalar, *(scalar < 0).expand(4, -1))

    @classmethod
    def together(cls, parts: list["Candidates"]) -> "Candidates":
        curves, *columns = zip(*(vars(part).values() for part in parts), strict=True)
        return (
            parts[0] if len(parts) == 1 else cls(Curves.together(curves), *map(torch.cat, columns))
        )

    def __getitem__(self, mask: Tensor) -> "Candidates":
        rows = mask.nonzero()[:, 0]
        return Candidates(*(column[rows] for column in vars(self).values()))


class Stage(Protocol):
    """A mesh's size is counted in elements, or in polylines of four segments for each."""

    coarsest: int

    def remeshed(self, curves: Curves, size: int) -> Curves:
        """Any curves, as starts on the mesh of that `size`."""

    def solve(self, earlier: Candidates, size: int) -> Candidates:
        """Shorten the candidates on their mesh."""

    def finished(self, found: Candidates) -> Tensor:
        """Whether each needs no finer mesh."""


class NewtonStage:
    """Second-order steps on quartic elements. They give the Log, and prove a local minimum."""

    coarsest = 2
    COARSE_ACCURACY = 1e-4
    # Below PATIENT elements a curve that is slow to stop usually needs a finer mesh, not more steps.
    FEW_STEPS, STEPS, PATIENT = 6, 12, 16
    # The error is the largest of four relative estimates, since each can be small by chance. Two
    # are errors of the Log; the two of the length converge faster, and count this many times more.
    DRIFT_WEIGHT = 10  # the change of length between meshes
    ROUGHNESS_WEIGHT = 100  # the quadrature error
    GAIN_WEIGHT = 1000  # likewise, the last Newton step gains under the tolerance over this
    LAST_DRIFT = 3  # tolerances by which a settled length may have changed on its last mesh

    def __init__(self, metric: Metric, start: Tensor, tolerance: float, width: int) -> None:
        self.metric, self.start, self.tolerance, self.width = metric, start, tolerance, width
        d, rows = start.shape[1], start.isfinite().all(1).nonzero()[:, 0]
        self.cometric = start.new_full((len(start), d, d), torch.nan)  # M⁻¹ at the start points
        (self.cometric[rows],) = chunked(self._invert, width * d, rows)

    def _invert(self, rows: Tensor) -> list[Tensor]:
        factor, failures = torch.linalg.cholesky_ex(self.metric.at(rows).matrix(self.start[rows]))
        identity = torch.eye(factor.shape[1], dtype=factor.dtype, device=factor.device)
        root = torch.linalg.solve_triangular(factor, identity, upper=False)
        return [torch.where(failures[:, None, None] == 0, root.mT @ root, torch.nan)]

    def remeshed(self, curves: Curves, size: int) -> Curves:
        return curves.remeshed(size)

    def solve(self, earlier: Candidates, size: int) -> Candidates:
        pair, coarse = earlier.curves.pair, size == self.coarsest
        accuracy = self.COARSE_ACCURACY if coarse else self.tolerance / self.GAIN_WEIGHT
        steps = self.FEW_STEPS if size < self.PATIENT else self.STEPS
        curves, length, momentum, roughness, stationary, convex = descend(
            self.metric.at(pair),
            self.start[pair, None],
            earlier.curves,
            accuracy,
            steps,
            self.width,
        )
        # The momentum M v / ‖v‖ is a derivative of the length, and shares its order of accuracy.
        direction = (self.cometric[pair] * momentum[:, None]).sum(-1)
        unit = (direction * momentum).sum(1).sqrt()  # 1 for an exact geodesic
        log = direction * (length / unit)[:, None]
        drift, turn = (length - earlier.length).abs() / length, norm(log - earlier.log) / norm(log)
        of_length = self.DRIFT_WEIGHT * drift, self.ROUGHNESS_WEIGHT * roughness
        error = torch.stack([turn, (unit - 1).abs(), *of_length]).amax(0)
        error.nan_to_num_(torch.inf, torch.inf)
        converged = stationary & (error <= self.tolerance)
        settled = converged | (torch.maximum(drift, roughness) <= self.LAST_DRIFT * self.tolerance)
        return Candidates(
            curves, length, log, drift, error, stationary, ~convex, settled, converged
        )

    def finished(self, found: Candidates) -> Tensor:
        return found.converged


class FirstOrderStage:
    """First-order steps on polylines, whose nodes are then joined by a cubic spline."""

    coarsest = 1
    STEPS = 30
    # Accuracies on meshes of size 1, 2, 4, …, in tolerances. Steps are cheapest on coarse meshes,
    # but on the coarsest a curve that is too taut hides walls between its nodes.
    ACCURACIES, LOOSEST = (10, 0.5, 0.7, 1.5, 3), 0.01
    LAST_GAIN = 6  # tolerances that the last mesh may gain; the next would gain a third of that
    TRUSTED, HASTY = 4, 3e-3  # the coarsest final mesh; from this tolerance on, half of that
    WITNESSES, DAMPING = 8, 0.3  # pairs that give the typical metric; added to its diagonal

    def __init__(
        self, metric: Metric, start: Tensor, end: Tensor, tolerance: float, width: int, finest: int
    ) -> None:
        self.finest = finest
        self.metric, self.start, self.tolerance, self.width = metric, start, tolerance, width
        rows = ((start + end).isfinite().all(1) & (start != end).any(1)).nonzero()[:, 0]
        self.lines = torch.full_like(start[:, 0], torch.nan)  # the lengths of very close pairs
        (self.lines[rows],) = chunked(self._line, CACHE_SHARE * 3 * width, rows, end[rows])
        rows = rows[:: -(-len(rows) // self.WITNESSES)]
        (matrices,) = chunked(
            lambda at: [metric.at(at).smoothed_matrix(start[at], end[at])],
            CACHE_SHARE * width * start.shape[1],
            rows,
        )
        matrices = matrices / matrices.diagonal(dim1=1, dim2=2).mean(1)[:, None, None]
        self.typical = matrices.nan_to_num(0, 0, 0).mean(0)
        self.typical.diagonal().add_(self.DAMPING)

    def _line(self, rows: Tensor, end: Tensor) -> list[Tensor]:
        start, lengths = self.start[rows], torch.full_like(end[:, 0], torch.nan)
        close = self.metric.at(rows).blurred(start, end).nonzero()[:, 0]
        for part in close.split(self.WITNESSES) if len(close) else ():
            chord = end[part] - start[part]
            matrix = self.metric.at(rows[part]).matrix(start[part] + chord / 2)
            lengths[part] = dot(dot(matrix, chord[:, None]), chord).sqrt()
        return [lengths]

    def remeshed(self, curves: Curves, size: int) -> Curves:
        return Curves.through(curves.pair, curves.polyline(DEGREE * size))

    def solve(self, earlier: Candidates, size: int) -> Candidates:
        pair, nodes = earlier.curves.pair, earlier.curves.nodes
        share = self.ACCURACIES[min(size.bit_length(), len(self.ACCURACIES)) - 1]
        accuracy = min(share * self.tolerance, self.LOOSEST)

        def shorten(pair: Tensor, nodes: Tensor) -> Sequence[Tensor]:
            metric, origin = self.metric.at(pair), self.start[pair, None]
            return tighten(metric, origin, nodes, self.typical, accuracy, self.STEPS, self.width)

        cost = self.width + MEMORY * nodes[0].numel()
        nodes, lengths, gain, stationary = map(torch.clone, chunked(shorten, cost, pair, nodes))
        if (close := self.lines[pair].isfinite()).any():
            nodes[close] = earlier.curves.nodes[close]
            lengths[close] = self.lines[pair[close], None] / lengths.shape[1]
        curves, length = Curves.spline(pair, nodes, lengths), lengths.sum(1)
        drift = (length - earlier.length).abs() / length
        # A chord is shorter than its arc. Halving the segments shows by how much, for those
        # curves that may be finished.
        allowed, error = (
            self.LAST_GAIN * self.tolerance,
            torch.where(close, 0, torch.inf).to(length),
        )
        trusted = size >= self.TRUSTED or (size > 1 and self.tolerance >= self.HASTY)
        ripe = (stationary & (gain <= allowed) & trusted) | (size == self.finest)
        if len(rows := (ripe & ~close).nonzero()[:, 0]):
            (halves,) = chunked(
                lambda at, z: [self.metric.at(at).segment_lengths(self.start[at, None] + z)],
                CACHE_SHARE * DEGREE * size * self.width,
                pair[rows],
                curves[rows].polyline(2 * DEGREE * size, even=False),
            )
            shortfall = halves.sum(1) - length[rows]
            length[rows] += 4 / 3 * shortfall
            error[rows] = torch.maximum(gain[rows], shortfall.abs() / length[rows]) / self.LAST_GAIN
        length, stationary = length.nan_to_num(torch.inf, torch.inf), stationary | close
        settled, never = stationary & (error <= self.tolerance), torch.zeros_like(stationary)
        return Candidates(
            curves, length, curves.velocity(), drift, error, stationary, never, settled, never
        )

    def finished(self, found: Candidates) -> Tensor:
        return found.settled

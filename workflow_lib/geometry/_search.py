"""The search for each pair's shortest curve: competing starts, refined mesh by mesh."""

from collections import defaultdict
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from workflow_lib.geometry._batches import chunked, norm
from workflow_lib.geometry._curves import Curves
from workflow_lib.geometry._metrics import Metric
from workflow_lib.geometry._newton import descend
from workflow_lib.geometry._starts import detours

COARSEST = 2  # elements
COARSE_ACCURACY = 1e-4
# Below PATIENT elements a curve that is slow to settle usually needs a finer mesh, not more steps.
FEW_STEPS, STEPS, PATIENT = 6, 12, 16
# The error is the largest of four relative estimates, since each can be small by chance. Two are
# errors of the Log; the two of the length converge faster, and count this many times more.
DRIFT_WEIGHT = 10  # the change of length between meshes
ROUGHNESS_WEIGHT = 100  # the quadrature error
GAIN_WEIGHT = 1000  # likewise, the last Newton step gains under the tolerance over this
UNSETTLED_MARGIN = 0.03  # how much a curve that has not settled may still shrink
SOLE = 32  # from this many elements on, only a pair's best curve goes on: finer meshes are dear
SAME = 0.2  # curves closer than this share of an element are one


@dataclass(frozen=True)
class Candidates:
    """Curves that compete for their pairs; every field has one row a curve."""

    curves: Curves
    length: Tensor
    log: Tensor
    settled: Tensor
    drift: Tensor  # the relative change of length since the previous mesh
    error: Tensor

    @classmethod
    def fresh(cls, curves: Curves) -> "Candidates":
        unknown = torch.full_like(curves.nodes[:, 0], torch.inf)
        scalar = unknown[:, 0]
        return cls(curves, scalar, unknown, scalar < 0, scalar, scalar)

    @classmethod
    def together(cls, parts: list["Candidates"]) -> "Candidates":
        curves, *columns = zip(*(vars(part).values() for part in parts), strict=True)
        return (
            parts[0] if len(parts) == 1 else cls(Curves.together(curves), *map(torch.cat, columns))
        )

    def __getitem__(self, mask: Tensor) -> "Candidates":
        rows = mask.nonzero()[:, 0]
        return Candidates(*(column[rows] for column in vars(self).values()))

    def on_mesh(self, elements: int) -> "Candidates":
        return replace(self, curves=self.curves.remeshed(elements))


class Search:
    """Holds the best finished curve of each pair, with its `length`, `log`, `error` and flag."""

    def __init__(self, metric: Metric, start: Tensor, end: Tensor, tolerance: float) -> None:
        self.metric, self.start, self.tolerance = metric, start, tolerance
        d, finite = start.shape[1], (start + end).isfinite().all(1)
        self.cometric = start.new_full((len(start), d, d), torch.nan)  # M⁻¹ at the start points
        if finite.any():
            self.width = metric.width(start[finite][:1])
            (self.cometric[finite],) = chunked(self._invert, self.width * d, start[finite])
        same = finite & (start == end).all(1)
        self.open = finite & ~same
        self.converged = same & self.cometric[:, 0, 0].isfinite()
        self.length = torch.where(same, 0, torch.inf).to(start)
        self.error = self.length.clone()
        self.log = torch.where(same, 0, torch.nan).to(start)[:, None].repeat(1, d)
        self._waiting: dict[int, list[Candidates]] = defaultdict(list)
        self._finished: list[Curves] = []
        self._source = torch.full_like(finite, -1, dtype=torch.long)  # index into `_finished`

    def _invert(self, points: Tensor) -> list[Tensor]:
        factor, failures = torch.linalg.cholesky_ex(self.metric.matrix(points))
        identity = torch.eye(points.shape[1], dtype=points.dtype, device=points.device)
        root = torch.linalg.solve_triangular(factor, identity, upper=False)
        return [torch.where(failures[:, None, None] == 0, root.mT @ root, torch.nan)]

    def enter(self, curves: Curves, elements: int) -> None:
        """Add starting curves, to be solved first on that many elements."""
        if len(curves := curves[self.open[curves.pair]]):
            self._waiting[elements].append(Candidates.fresh(curves.remeshed(elements)))

    def explore(self, lines: Curves) -> None:
        """Solve straight starts on the coarsest mesh; where one met a ridge, try ways around it."""
        found, convex = self._descend(Candidates.fresh(lines.remeshed(COARSEST)))
        doubtful = ~(convex & found.length.isfinite())
        if doubtful.any() and len(arcs := detours(found.curves[doubtful])):
            others, _ = self._descend(Candidates.fresh(arcs.remeshed(COARSEST)))
            found = Candidates.together([found, others])
        self._promote(found[self._in_contention(found)])

    def finish(self, finest: int) -> list[Curves]:
        """Refine until every candidate has converged, lost, or reached `finest` elements."""
        while self._waiting:
            elements = min(self._waiting)
            found, _ = self._descend(Candidates.together(self._waiting.pop(elements)))
            alive = self._in_contention(found)
            done = self._has_converged(found) | (elements == finest)
            self._keep(found[alive & done])
            self._promote(found[alive & ~done])
        best = (part[self._source[part.pair] == index] for index, part in enumerate(self._finished))
        return list(filter(len, best))

    def _promote(self, candidates: Candidates) -> None:
        if len(candidates.curves):
            elements = 2 * candidates.curves.elements
            self._waiting[elements].append(candidates.on_mesh(elements))

    def _descend(self, earlier: Candidates) -> tuple[Candidates, Tensor]:
        """Solve on the candidates' mesh; also say whether each met only definite Hessians."""
        pair, elements = earlier.curves.pair, earlier.curves.elements
        accuracy = COARSE_ACCURACY if elements == COARSEST else self.tolerance / GAIN_WEIGHT
        steps = FEW_STEPS if elements < PATIENT else STEPS
        curves, length, momentum, roughness, settled, convex = descend(
            self.metric, self.start[pair, None], earlier.curves, accuracy, steps, self.width
        )
        # The momentum M v / ‖v‖ is a derivative of the length, and shares its order of accuracy.
        direction = (self.cometric[pair] * momentum[:, None]).sum(-1)
        size = (direction * momentum).sum(1).sqrt()  # 1 for an exact geodesic
        log = direction * (length / size)[:, None]
        drift, turn = (length - earlier.length).abs() / length, norm(log - earlier.log) / norm(log)
        estimates = turn, (size - 1).abs(), DRIFT_WEIGHT * drift, ROUGHNESS_WEIGHT * roughness
        error = torch.stack(estimates).amax(0).nan_to_num_(torch.inf, torch.inf)
        return Candidates(curves, length, log, settled, drift, error), convex

    def _has_converged(self, found: Candidates) -> Tensor:
        return found.settled & (found.error <= self.tolerance)

    def _rivals(self, pair: Tensor, score: Tensor) -> Tensor:
        """For each row, the first row of lowest `score` among those of its pair."""
        lowest = torch.full_like(self.length, torch.inf).scatter_reduce_(0, pair, score, "amin")
        rows = torch.arange(len(pair), device=pair.device).where(score == lowest[pair], len(pair))
        return torch.full_like(self._source, len(pair)).scatter_reduce_(0, pair, rows, "amin")[pair]

    def _in_contention(self, found: Candidates) -> Tensor:
        """False for a curve that is clearly longer than a rival, or the same as a better one."""
        pair, length = found.curves.pair, found.length
        drift = found.drift.nan_to_num(1).clamp(max=1)
        upper, lower = (
            length * (1 + drift),
            length * (1 - drift - UNSETTLED_MARGIN * ~found.settled),
        )
        best = self._rivals(pair, upper)
        nodes = found.curves.nodes
        same = norm(nodes - nodes[best]).amax(1) < SAME / found.curves.elements * norm(nodes[:, -1])
        same |= found.curves.elements >= SOLE
        second = best != torch.arange(len(pair), device=pair.device)
        return (
            length.isfinite()
            & (lower <= self.length[pair])
            & ~(second & (same | (lower > upper[best])))
        )

    def _keep(self, found: Candidates) -> None:
        """Record each pair's shortest; among equally short curves, one that converged."""
        pair, converged = found.curves.pair, self._has_converged(found)
        score = found.length * (1 + self.tolerance * ~converged)
        wins = self._rivals(pair, score) == torch.arange(len(pair), device=pair.device)
        wins &= score < self.length[pair] * (1 + self.tolerance * ~self.converged[pair])
        found, pair = found[wins], pair[wins]
        self.length[pair], self.log[pair], self.error[pair] = found.length, found.log, found.error
        self.converged[pair], self._source[pair] = converged[wins], len(self._finished)
        self._finished.append(found.curves)

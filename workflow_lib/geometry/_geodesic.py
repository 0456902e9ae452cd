"""Shortest paths between pairs of points."""

from collections import defaultdict
from dataclasses import dataclass, field

import torch
from torch import Tensor

from workflow_lib.geometry._batches import as_batches, chunked, norm
from workflow_lib.geometry._curves import Curves
from workflow_lib.geometry._graph import LatentGraph
from workflow_lib.geometry._metrics import Metric
from workflow_lib.geometry._newton import Descent, descend
from workflow_lib.geometry._starts import detours, straight

COARSEST = 2  # elements
COARSE_ACCURACY, COARSE_STEPS, STEPS = 1e-4, 6, 12
LENGTH_WEIGHT = 10  # length converges faster than Log, so it is held to a tenth of the tolerance
RIVAL_MARGIN = 0.03  # a start is dropped once it is this much longer than the pair's best
SAME_LOG = 0.03  # two starts whose Logs differ by less have found the same geodesic


@dataclass(frozen=True)
class Geodesics:
    """One curve for each of B pairs. Nothing here carries gradients."""

    start: Tensor  # (B, d)
    end: Tensor  # (B, d)
    length: Tensor  # (B,); NaN if no curve of finite length was found
    log: Tensor  # (B, d), the initial velocity: Log_start(end)
    error: Tensor  # (B,), estimated relative error of `log`, or ten times that of `length`
    converged: Tensor  # (B,), bool: a strict local minimum of length, with `error` in tolerance
    curves: list[Curves] = field(repr=False)

    def points(self, times: Tensor) -> Tensor:
        """Points (B, len(times), d) at `times` in [0, 1], walking at constant Riemannian speed."""
        times = torch.as_tensor(times, dtype=self.start.dtype, device=self.start.device).flatten()
        if not ((times >= 0) & (times <= 1)).all():
            raise ValueError("times must lie in [0, 1]; use `exp` to continue a geodesic")
        offsets = times[:, None] * (self.end - self.start)[:, None]
        for curves in self.curves:
            offsets[curves.pair] = curves.points(times)
        points = offsets.add_(self.start[:, None])
        points[:, times == 0], points[:, times == 1] = self.start[:, None], self.end[:, None]
        return points


@dataclass
class _Candidates:
    """Curves that compete for their pairs, with what the previous mesh measured for them."""

    curves: Curves
    length: Tensor
    log: Tensor

    @classmethod
    def fresh(cls, curves: Curves) -> "_Candidates":
        unknown = torch.full_like(curves.nodes[:, 0], torch.nan)
        return cls(curves, unknown[:, 0], unknown)


class _Search:
    """Refines candidate curves mesh by mesh, and keeps each pair's best."""

    def __init__(self, metric: Metric, start: Tensor, end: Tensor, tolerance: float) -> None:
        self.metric, self.start, self.end, self.tolerance = metric, start, end, tolerance
        finite = (start + end).isfinite().all(1)
        self.width = metric.width(start[finite][:1]) if finite.any() else 1
        self.factor = start.new_full(
            (*start.shape, start.shape[1]), torch.nan
        )  # M = factor factorᵀ
        sound = finite.clone()
        if finite.any():
            self.factor[finite], failures = chunked(
                lambda z: torch.linalg.cholesky_ex(metric.matrix(z)),
                self.width * start.shape[1],
                start[finite],
            )
            sound[finite] = failures == 0
        self.factor[~sound] = torch.nan
        same = finite & (start == end).all(1)
        self.open = finite & ~same
        self.converged = same & sound
        self.length = torch.where(same, 0, torch.inf).to(start)
        self.error = self.length.clone()
        self.log = torch.where(same, 0, torch.nan).to(start)[:, None].repeat(1, start.shape[1])
        self.waiting: dict[int, list[_Candidates]] = defaultdict(list)
        self.finished: list[Curves] = []
        self.source = torch.full_like(finite, -1, dtype=torch.long)  # index into `finished`

    def enter(self, curves: Curves, elements: int) -> None:
        """Add starting curves, to be solved first on that many elements."""
        curves = curves[self.open[curves.pair]]
        if len(curves):
            self.waiting[elements].append(_Candidates.fresh(curves.remeshed(elements)))

    def _descend(self, curves: Curves) -> tuple[Descent, Tensor]:
        coarse = curves.elements == COARSEST
        accuracy, steps = (
            (COARSE_ACCURACY, COARSE_STEPS) if coarse else (self.tolerance / 100, STEPS)
        )
        descent = descend(
            self.metric, self.start[curves.pair, None], curves, accuracy, steps, self.width
        )
        # The momentum M v / ‖v‖ is a derivative of the length, and shares its order of accuracy.
        direction = torch.cholesky_solve(descent.momentum[..., None], self.factor[curves.pair])[
            ..., 0
        ]
        size = (direction * descent.momentum).sum(1).sqrt()
        return descent, direction * (descent.length / size)[:, None]

    def explore(self, curves: Curves) -> None:
        """Solve straight starts on the coarsest mesh; where one met a ridge, try ways around it."""
        curves = curves[self.open[curves.pair]].remeshed(COARSEST)
        descent, log = self._descend(curves)
        self.waiting[2 * COARSEST].append(
            _Candidates(descent.curves.remeshed(2 * COARSEST), descent.length, log)
        )
        doubtful = ~(descent.convex & descent.settled)
        self.enter(detours(descent.curves[doubtful]), COARSEST)

    def refine(self, elements: int, last: bool) -> None:
        """Solve the candidates waiting on this mesh; finish, drop or promote each."""
        parts = self.waiting.pop(elements)
        descent, log = self._descend(Curves.together([part.curves for part in parts]))
        curves, length, pair = descent.curves, descent.length, descent.curves.pair
        drift = (length - torch.cat([part.length for part in parts])).abs() / length
        turn = norm(log - torch.cat([part.log for part in parts])) / norm(log)
        error = torch.maximum(turn, LENGTH_WEIGHT * drift).nan_to_num(torch.inf, torch.inf)
        converged = descent.settled & (error <= self.tolerance)
        alive = length.isfinite()
        if elements > COARSEST:
            alive &= self._in_contention(
                pair, length, log, drift.nan_to_num(torch.inf, torch.inf), descent.settled
            )
        done = alive & (converged | last)
        # Among equally short curves, prefer the one that converged.
        self._keep(curves[done], length[done], log[done], error[done], converged[done])
        alive &= ~done
        if alive.any():
            promoted = _Candidates(curves[alive].remeshed(2 * elements), length[alive], log[alive])
            self.waiting[2 * elements].append(promoted)

    def _best(self, pair: Tensor, score: Tensor) -> Tensor:
        """For each row, the first row of lowest `score` among those of its pair."""
        lowest = torch.full_like(self.length, torch.inf).scatter_reduce_(0, pair, score, "amin")
        rows = torch.arange(len(pair), device=pair.device)
        first = torch.full_like(self.source, len(pair))
        return first.scatter_reduce_(0, pair, rows.where(score == lowest[pair], len(pair)), "amin")[
            pair
        ]

    def _in_contention(
        self, pair: Tensor, length: Tensor, log: Tensor, drift: Tensor, settled: Tensor
    ) -> Tensor:
        """False for a curve that is clearly longer than a rival, or the same as a better one."""
        upper = length * (1 + drift)
        best = self._best(pair, upper)
        lower = length * (1 - drift.clamp(max=1) - RIVAL_MARGIN * ~settled)
        rival = best != torch.arange(len(pair), device=pair.device)
        same = (norm(log - log[best]) < SAME_LOG * norm(log)) & (
            (length - length[best]).abs() < self.tolerance * length
        )
        beaten = (lower > self.length[pair]) | (rival & ((lower > upper[best]) | same))
        return ~beaten

    def _keep(
        self, curves: Curves, length: Tensor, log: Tensor, error: Tensor, converged: Tensor
    ) -> None:
        def score(length: Tensor, converged: Tensor) -> Tensor:
            return length * (1 + self.tolerance * (~converged).to(length))

        pair, scores = curves.pair, score(length, converged)
        wins = self._best(pair, scores) == torch.arange(len(pair), device=pair.device)
        wins &= scores < score(self.length[pair], self.converged[pair])
        pair = pair[wins]
        self.length[pair], self.log[pair] = length[wins], log[wins]
        self.error[pair], self.converged[pair] = error[wins], converged[wins]
        self.source[pair] = len(self.finished)
        self.finished.append(curves[wins])

    def result(self) -> Geodesics:
        curves = [part[self.source[part.pair] == index] for index, part in enumerate(self.finished)]
        length = self.length.nan_to_num(posinf=torch.nan)
        return Geodesics(
            self.start,
            self.end,
            length,
            self.log,
            self.error,
            self.converged,
            list(filter(len, curves)),
        )


@torch.no_grad()
def geodesic(
    metric: Metric,
    start: Tensor,
    end: Tensor,
    *,
    tolerance: float = 1e-3,
    codes: Tensor | LatentGraph | None = None,
    initial: Geodesics | Tensor | None = None,
    max_elements: int = 64,
) -> Geodesics:
    """Locally shortest curves from `start` to `end`, both (B, d); a single point is repeated.

    Each curve is solved on meshes of 2, 4, 8, … quartic elements, until its Log changes by less
    than `tolerance` and its length by less than a tenth of that (both relative), or until
    `max_elements`. The finer of the last two results is returned; its error is usually a
    hundred times smaller than that change.

    Where several geodesics join a pair, the shortest that was found is returned. `codes`, as
    latent codes (n, d) or a `LatentGraph` of them, adds a start that follows the data.
    `initial` replaces the straight start by an earlier result for nearby pairs, or by
    polylines (B, points, d).
    """
    start, end = (points.clone() for points in as_batches(start=start, end=end))
    if not 0 < tolerance < 1:
        raise ValueError(f"`tolerance` must lie between 0 and 1, not {tolerance}")
    if max_elements < 4 * COARSEST:
        raise ValueError(f"`max_elements` must be at least {4 * COARSEST}, not {max_elements}")
    finest = 2 ** (max_elements.bit_length() - 1)
    search, chord = _Search(metric, start, end, tolerance), end - start
    pairs = torch.arange(len(start), device=start.device)
    cold = search.open.clone()
    if initial is not None:
        for curves, elements in _warm_starts(initial, start):
            curves = curves.ending_at(chord[curves.pair])
            curves = curves[curves.nodes.isfinite().all(2).all(1)]
            search.enter(curves, min(elements, finest // 2))
            cold[curves.pair] = False
    if cold.any():
        search.explore(straight(pairs[cold], chord[cold]))
    if codes is not None and search.open.any():
        graph = codes if isinstance(codes, LatentGraph) else LatentGraph(metric, codes.to(start))
        rows = pairs[search.open]
        routes = graph.routes(start[rows], end[rows]) - start[rows, None]
        search.enter(Curves.through(rows, routes), 2 * COARSEST)
    while search.waiting:
        elements = min(search.waiting)
        search.refine(elements, last=elements == finest)
    return search.result()


def _warm_starts(initial: Geodesics | Tensor, start: Tensor) -> list[tuple[Curves, int]]:
    """Starting curves, each with the mesh to begin on."""
    given = initial.start if isinstance(initial, Geodesics) else initial
    polylines = given is initial and given.ndim == 3 and given.shape[1] >= 2
    if not (polylines or given is not initial) or given.shape[:: given.ndim - 1] != start.shape:
        raise ValueError(
            f"`initial` must be Geodesics or polylines (B, points, d) for {tuple(start.shape)} "
            f"pairs, not of shape {tuple(given.shape)}"
        )
    if isinstance(initial, Geodesics):
        return [(curves, curves.elements // 2) for curves in initial.curves]
    pairs = torch.arange(len(start), device=start.device)
    return [(Curves.through(pairs, (initial - initial[:, :1]).to(start)), 2 * COARSEST)]

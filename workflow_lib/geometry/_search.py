"""The search for each pair's shortest curve: competing starts, refined mesh by mesh."""

from collections import defaultdict
from dataclasses import replace

import torch
from torch import Tensor

from workflow_lib.geometry._batches import norm
from workflow_lib.geometry._curves import Curves
from workflow_lib.geometry._stages import Candidates, Stage
from workflow_lib.geometry._starts import detours

UNSETTLED_MARGIN = 0.03  # how much a curve that is not stationary may still shrink
SOLE = 32  # from this size of mesh on, only a pair's best curve goes on: finer meshes are dear
ROUNDS = 16  # on the finest mesh, for a length that still falls
SAME = 0.2  # curves closer than this share of an element are one


class Search:
    """Holds the best finished curve of each pair, with its `length`, `log`, `error` and flags."""

    def __init__(self, start: Tensor, end: Tensor, tolerance: float) -> None:
        self.tolerance, finite = tolerance, (start + end).isfinite().all(1)
        same = finite & (start == end).all(1)
        self.open, self.converged, self.settled = finite & ~same, same, same.clone()
        self.length = torch.where(same, 0, torch.inf).to(start)
        self.error = self.length.clone()
        self.log = torch.where(same, 0, torch.nan).to(start)[:, None].repeat(1, start.shape[1])
        self._waiting: dict[int, list[Candidates]] = defaultdict(list)
        self._finished: list[Curves] = []
        self._source = torch.full_like(finite, -1, dtype=torch.long)  # index into `_finished`

    def enter(self, stage: Stage, curves: Curves, size: int) -> None:
        """Add starting curves, to be solved first on a mesh of that size."""
        if len(curves := curves[self.open[curves.pair]]):
            self._waiting[size].append(Candidates.fresh(stage.remeshed(curves, size)))

    def explore(self, stage: Stage, lines: Curves) -> None:
        """Solve straight starts on the coarsest mesh; where one met a ridge, try ways around it."""
        size = stage.coarsest
        found = stage.solve(Candidates.fresh(stage.remeshed(lines, size)), size)
        doubtful = found.doubtful | ~found.length.isfinite()
        if doubtful.any() and len(arcs := detours(found.curves[doubtful])):
            others = stage.solve(Candidates.fresh(stage.remeshed(arcs, size)), size)
            found = Candidates.together([found, others])
        self._promote(stage, found[self._in_contention(found, size)], 2 * size)

    def refine(self, stage: Stage, finest: int) -> None:
        """Double the meshes until every candidate has finished, lost, or reached the `finest`."""
        rounds = 0
        while self._waiting:
            size = min(self._waiting)
            found = stage.solve(Candidates.together(self._waiting.pop(size)), size)
            alive, done = self._in_contention(found, size), stage.finished(found)
            if size == finest:
                rounds += 1
                done = found.settled | (found.drift <= self.tolerance) | (rounds == ROUNDS)
            self._keep(found[alive & done])
            self._promote(stage, found[alive & ~done], min(2 * size, finest))

    def curves(self) -> list[Curves]:
        """Each pair's best, where it has one."""
        best = (part[self._source[part.pair] == index] for index, part in enumerate(self._finished))
        return list(filter(len, best))

    def _promote(self, stage: Stage, found: Candidates, size: int) -> None:
        if len(found.curves):
            self._waiting[size].append(replace(found, curves=stage.remeshed(found.curves, size)))

    def _rivals(self, pair: Tensor, score: Tensor) -> Tensor:
        """For each row, the first row of lowest `score` among those of its pair."""
        lowest = torch.full_like(self.length, torch.inf).scatter_reduce_(0, pair, score, "amin")
        rows = torch.arange(len(pair), device=pair.device).where(score == lowest[pair], len(pair))
        return torch.full_like(self._source, len(pair)).scatter_reduce_(0, pair, rows, "amin")[pair]

    def _in_contention(self, found: Candidates, size: int) -> Tensor:
        """False for a curve that is clearly longer than a rival, or the same as a better one."""
        pair, length = found.curves.pair, found.length
        drift = found.drift.nan_to_num(1).clamp(max=1)
        upper, lower = (
            length * (1 + drift),
            length * (1 - drift - UNSETTLED_MARGIN * ~found.stationary),
        )
        best = self._rivals(pair, upper)
        nodes = found.curves.nodes
        same = norm(nodes - nodes[best]).amax(1) < SAME / size * norm(nodes[:, -1])
        same |= size >= SOLE
        second = best != torch.arange(len(pair), device=pair.device)
        return (
            length.isfinite()
            & (lower <= self.length[pair])
            & ~(second & (same | (lower > upper[best])))
        )

    def _keep(self, found: Candidates) -> None:
        """Record each pair's shortest; among equally short curves, one that converged."""
        pair, converged = found.curves.pair, found.converged
        score = found.length * (1 + self.tolerance * ~converged)
        wins = self._rivals(pair, score) == torch.arange(len(pair), device=pair.device)
        wins &= score < self.length[pair] * (1 + self.tolerance * ~self.converged[pair])
        found, pair = found[wins], pair[wins]
        self.length[pair], self.log[pair], self.error[pair] = found.length, found.log, found.error
        self.converged[pair], self._source[pair] = converged[wins], len(self._finished)
        self.settled[pair] = found.settled
        self._finished.append(found.curves)

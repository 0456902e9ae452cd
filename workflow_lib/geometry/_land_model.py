"""A LAND mixture's likelihood from Logs that are already solved, and its maximum.

With the means fixed, the likelihood needs no new geodesic. Near them each Log is taken to be linear
in its mean, so one round of Logs serves a whole optimisation.
"""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

FAR = 1e4  # whitened coordinates of a point that no curve reaches
RIDGE = 1.0  # points' worth of the starting covariance: it keeps a component from collapsing
# Unchecked, a component gains by slipping between its nodes. So log C is raised by about this over
# the effective number of nodes, and without limit as that falls to one. Above ENOUGH such nodes
# the penalty is constant, for it would only bias the fit.
CAUTION, ENOUGH = 5.0, 150
# Above d = 2 a precision has enough entries to slip between several nodes at once. So with each
# further dimension, the pull towards the covariance that the nodes were drawn for grows by this.
TETHER = 0.05
# A component also gains by growing past its nodes, so a stage resists a wider SD than this many times.
WIDEST = 1.5
ITERATIONS, REACH = 60, 3.0  # of L-BFGS; the largest change of log √Γ that old nodes can judge


@dataclass(frozen=True)
class LinearModel:
    """K components at n points followed by S nodes each, m in all; float64."""

    logs: Tensor  # (K, m, d), u: normal coordinates, whitened by the starting covariance
    slopes: Tensor  # (K, m, d, d), ∂u/∂δ for a move δ of the mean
    log_weights: Tensor  # (K, S), of the nodes
    logits: Tensor  # (K,), log π up to a constant
    roots: Tensor  # (K, d, d): the precision of u is A Aᵀ, for lower triangular A
    volumes: Tensor | None = None  # (K, m), log √det M, if its exponent γ is fitted
    tilts: tuple[float, float] = (0, 0)  # the limits of `tilt`
    tilt: Tensor | float = 0.0  # the change in γ since the nodes were drawn

    def exponents(self, moves: Tensor | None = None) -> Tensor:
        """−½ ‖Aᵀu‖² and the `tilt`'s term, (K, m), after `moves` (K, d) of the means."""
        logs = self.logs
        if moves is not None:
            logs = logs + (self.slopes.flatten(1, 2) @ moves[..., None]).view_as(logs)
        values = -0.5 * (logs @ self.roots).square().sum(2)
        return values if self.volumes is None else values + self.tilt * self.volumes

    def log_joint(self, moves: Tensor | None = None) -> Tensor:
        """log πₖ pₖ at the points, (K, n), up to a term that no parameter changes."""
        points, nodes = self.exponents(moves).tensor_split([-self.log_weights.shape[1]], 1)
        nodes = nodes + self.log_weights
        evenness = (1 + 1e-12 - nodes.softmax(1).square().sum(1)).clamp(max=1 - 1 / ENOUGH)
        caution = -CAUTION * evenness.log()
        return points + (self.logits.log_softmax(0) - nodes.logsumexp(1) - caution)[:, None]

    def value(self, moves: Tensor | None = None) -> Tensor:
        """The mean penalised log-likelihood, up to a constant."""
        joint = self.log_joint(moves)
        penalty = 0.5 * self.roots.square().sum() - self.roots.diagonal(0, 1, 2).log().sum()
        tether = TETHER * max(0, self.logs.shape[2] - 2)
        excess = (-(WIDEST * torch.linalg.svdvals(self.roots)).log()).relu().square().sum()
        return joint.logsumexp(0).mean() - (RIDGE / joint.shape[1] + tether) * penalty - excess

    def maximised(self, radii: Tensor | None = None) -> tuple["LinearModel", Tensor]:
        """The best weights, precisions and tilt, and moves (K, d) of the means within ±`radii` (K,)."""
        from scipy.optimize import minimize

        k, _, d = self.logs.shape
        # A component's curvature is its weight, so these units make all parameters alike.
        units = self.logits.softmax(0).clamp(min=0.01).rsqrt()[:, None]

        def unpack(flat: Tensor) -> tuple[LinearModel, Tensor]:
            logits, moves, change = (flat[1:].view(k, -1) * units).tensor_split([1, 1 + d], 1)
            change = change.view(k, d, d)
            factor = change.tril(-1) + change.diagonal(0, 1, 2).exp().diag_embed()
            logits, roots = self.logits + logits[:, 0], self.roots @ factor
            return replace(self, logits=logits, roots=roots, tilt=self.tilt + flat[0]), moves

        def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
            with torch.enable_grad():
                parameters = self.logs.new_tensor(flat).requires_grad_()
                model, moves = unpack(parameters)
                value = -model.value(None if radii is None else moves)
                return value.item(), torch.autograd.grad(value, parameters)[0].cpu().numpy()

        limits = self.logs.new_full((k, 1 + d + d * d), REACH)
        limits[:, 1 : 1 + d] = 0 if radii is None else radii[:, None]
        bounds = [(-limit, limit) for limit in (limits / units).flatten().tolist()]
        bounds.insert(0, (self.tilts[0] - float(self.tilt), self.tilts[1] - float(self.tilt)))
        options = {"maxiter": ITERATIONS, "ftol": 1e-7, "gtol": 1e-3}
        best = minimize(
            loss, np.zeros(len(bounds)), jac=True, method="L-BFGS-B", bounds=bounds, options=options
        )
        return unpack(self.logs.new_tensor(best.x))

    def taught(self, moves: Tensor, logs: Tensor) -> "LinearModel":
        """Slopes that explain the `logs` found after `moves` (Broyden's update)."""
        missed = logs - self.logs - (self.slopes.flatten(1, 2) @ moves[..., None]).view_as(logs)
        missed *= ((logs < FAR) & (self.logs < FAR)).all(2, True)
        inverse = (moves / moves.square().sum(1, True)).nan_to_num(0, 0, 0)
        return replace(self, slopes=self.slopes + missed[..., None] * inverse[:, None, None])

    def improved_by(self, trial: "LinearModel") -> tuple["LinearModel", Tensor]:
        """The best blend found of this model's components and `trial`'s, and which are `trial`'s."""

        def blend(taken: Tensor) -> LinearModel:
            logs = torch.where(taken[:, None, None], trial.logs, self.logs)
            roots = torch.where(taken[:, None, None], trial.roots, self.roots)
            logits = torch.where(taken, trial.logits, self.logits)
            tilt = trial.tilt if taken.all() else self.tilt
            return replace(self, logs=logs, roots=roots, logits=logits, tilt=tilt)

        def value(taken: Tensor) -> float:
            return blend(taken).value().item()

        flips = torch.eye(len(self.logs), dtype=torch.bool, device=self.logs.device)
        taken = max([flips.any(0), ~flips.any(0)], key=value)
        for flip in flips:
            taken = max([taken, taken ^ flip], key=value)
        return blend(taken), taken

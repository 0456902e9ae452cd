"""Adam and SOAP for a stack of like models, in a form that a CUDA graph can replay.

SOAP (Vyas et al. 2024) is Adam in the eigenbases of each weight matrix's two gradient covariances.
Everything here leads with the stack's axis, of length m.
"""

import math
from collections.abc import Sequence
from itertools import accumulate

import torch
from torch import Tensor, nn

from workflow_lib.checkpoints import State, prefixed, under
from workflow_lib.models.settings import TrainingSettings

BETAS = {"adam": (0.9, 0.999), "soap": (0.85, 0.95)}
EPSILON = 1e-8
# SOAP's ε, as a share of a matrix's gradient. Without it, directions that no sample spans would
# get whole steps from rounding errors.
DAMPING = 1e-2
SPIKE = 4.0  # the most that a gradient's norm may exceed the recent ones, as a factor
WARM_UP = 50  # steps over which a decaying schedule rises; at most a tenth of all
COVARIANCE_GAP, BASIS_GAP = 4, 40  # steps between updates, once the first steps are over
ALIGNMENT = 16  # numbers; matrix products are fastest on aligned memory


def scheduled(step: int, steps: int) -> float:
    """The share of the learning rate at `step` of 1…`steps`: a rise, a plateau and a linear fall."""
    return min(1, step / max(1, min(WARM_UP, steps // 10)), (steps - step + 1) / (0.6 * steps))


class _Side:
    """The covariance (m, n, n) of a gradient's rows or columns, and its eigenbasis."""

    SHIFT = 1e-6  # of the trace: directions that hold less keep their vectors, whatever rounds

    def __init__(self, like: Tensor, rough: torch.dtype) -> None:
        m, n = like.shape[:2]
        self.covariance = like.new_zeros(m, n, n)
        self.basis = torch.eye(n, dtype=like.dtype, device=like.device).repeat(m, 1, 1)
        self.rough = self.basis.to(rough)  # the basis, as precise as each step needs it

    def refresh(self) -> Tensor:
        """One step of orthogonal iteration; returns the map from old coordinates to new."""
        trace = self.covariance.diagonal(dim1=1, dim2=2).sum(1)[:, None, None]
        image = (self.covariance / (trace + 1e-30)) @ self.basis + self.SHIFT * self.basis
        # Rounded, so that near ties keep their order.
        sizes = (self.basis * image).sum(1, True).abs().log().mul(4).round()
        order = sizes.argsort(dim=2, descending=True, stable=True)
        basis = torch.linalg.qr(image.take_along_dim(order, 2)).Q
        turn = basis.mT @ self.basis
        self.rough.copy_(self.basis.copy_(basis))
        return turn


class _Matrix:
    """A weight matrix's views (m, rows, columns) of the optimiser's arrays, and its bases."""

    def __init__(self, views: Sequence[Tensor], longest: int) -> None:
        self.gradient, self.work, self.mean, self.square = (view.flatten(2) for view in views)
        large = self.work.dtype == torch.float32 and self.work[0].numel() >= 128**2
        quick = large and self.work.is_cpu and torch.cpu.get_capabilities().get("avx512_bf16")
        self.rough = torch.bfloat16 if quick else self.work.dtype
        self.left, self.right = (
            _Side(side, self.rough) if 1 < side.shape[1] <= longest else None
            for side in (self.gradient, self.gradient.mT)
        )

    def rotate(self, x: Tensor, back: bool) -> None:
        """Write `x` in the bases' coordinates, or `back` from them, to `work`."""
        x = x.to(self.rough)
        if self.left:
            x = (self.left.rough if back else self.left.rough.mT) @ x
        if self.right:
            x = x @ (self.right.rough.mT if back else self.right.rough)
        self.work.copy_(x)

    def adapt(self, memory: float, refresh: bool) -> None:
        for side, turned in ((self.left, False), (self.right, True)):
            if side:
                arrays = (self.gradient, self.mean, self.square)
                gradient, mean, square = (x.mT if turned else x for x in arrays)
                side.covariance.baddbmm_(gradient, gradient.mT, beta=memory)
                if refresh:
                    turn = side.refresh()
                    mean.copy_(turn @ mean)
                    square.copy_(turn.square() @ square)


class Optimiser:
    """Holds the parameters of `models` in one array (m, P), until `release`.

    `step` is the same in every call, and so can be captured. `adapt` must follow it, uncaptured.
    """

    def __init__(self, models: Sequence[nn.Module], settings: TrainingSettings) -> None:
        self.models, self.settings, self.betas = models, settings, BETAS[settings.optimiser]
        named = dict(models[0].named_parameters())
        self.shapes = [parameter.shape for parameter in named.values()]
        sizes = (ALIGNMENT * math.ceil(shape.numel() / ALIGNMENT) for shape in self.shapes)
        *self.starts, size = accumulate(sizes, initial=0)
        like = next(iter(named.values()))
        self.weights, self.gradient, self.work, self.mean, self.square = (
            like.new_zeros(len(models), size) for _ in range(5)
        )
        self.usual_norm = like.new_zeros(len(models), 1)
        self.parameters, self.gradients = self._views(self.weights), self._views(self.gradient)
        for index, model in enumerate(models):
            for parameter, stacked in zip(model.parameters(), self.parameters, strict=True):
                parameter.data = stacked[index].copy_(parameter.data)
        views = map(self._views, (self.gradient, self.work, self.mean, self.square))
        matrices = (
            _Matrix(own, settings.longest_side)
            for name, *own in zip(named, *views, strict=True)
            if settings.optimiser == "soap" and name.endswith("weight") and own[0].ndim > 2
        )
        self.matrices = [matrix for matrix in matrices if matrix.left or matrix.right]

    def _views(self, array: Tensor) -> list[Tensor]:
        spans = zip(self.starts, self.shapes, strict=True)
        return [array[:, i : i + shape.numel()].view(len(array), *shape) for i, shape in spans]

    def release(self) -> None:
        """Give each parameter memory of its own again."""
        for model in self.models:
            for parameter in model.parameters():
                parameter.data = parameter.data.clone()

    def rates(self, step: int, steps: Sequence[int]) -> Tensor:
        """On the CPU, (m, 2): each model's rate and ε at `step` of its `steps`, bias-corrected."""
        first, second = (1 - beta**step for beta in self.betas)
        rate = self.settings.peak_rate * math.sqrt(second) / first
        shares = [scheduled(step, total) if self.settings.decays else 1 for total in steps]
        rows = [(rate * share, EPSILON * math.sqrt(second)) for share in shares]
        return torch.tensor(rows, dtype=self.weights.dtype)

    def _clip(self) -> None:
        norm = self.gradient.norm(dim=1, keepdim=True)
        usual = self.usual_norm.where(self.usual_norm > 0, norm)
        kept = norm.minimum(SPIKE * usual).clamp(max=self.settings.clip_norm or math.inf)
        self.gradient.mul_(kept / norm.clamp(min=1e-30))
        self.usual_norm.copy_(usual.lerp(kept, 0.1))

    @torch.no_grad()
    def step(self, gradients: Sequence[Tensor], rates: Tensor) -> None:
        """Move the weights, given each parameter's gradient and the result of `rates`."""
        for own, gradient in zip(self.gradients, gradients, strict=True):
            own.copy_(gradient)
        self._clip()
        seen = self.work.copy_(self.gradient) if self.matrices else self.gradient
        for matrix in self.matrices:
            matrix.rotate(matrix.gradient, back=False)
        self.mean.lerp_(seen, 1 - self.betas[0])
        self.square.mul_(self.betas[1]).addcmul_(seen, seen, value=1 - self.betas[1])
        # ε goes under the root, since on some CPUs rsqrt is several times as fast as sqrt.
        torch.add(self.square, rates[:, 1:].square(), out=self.work)
        for matrix in self.matrices:
            matrix.work.add_(matrix.square.mean((1, 2), True), alpha=DAMPING**2)
        self.work.rsqrt_().mul_(self.mean)
        for matrix in self.matrices:
            matrix.rotate(matrix.work, back=True)
        self.weights.addcmul_(self.work, rates[:, :1], value=-1)

    @torch.no_grad()
    def adapt(self, step: int) -> None:
        """Learn from the gradient of `step`. Early bases date quickly, and are renewed more often."""
        gap = min(BASIS_GAP, 1 << max(0, step.bit_length() - 2))
        if step % min(gap, COVARIANCE_GAP) == 0:
            for matrix in self.matrices:
                matrix.adapt(0.9 if step < 100 else 0.95, refresh=step % gap == 0)

    def _arrays(self) -> State:
        arrays = {"mean": self.mean, "square": self.square, "usual_norm": self.usual_norm}
        sides = (side for matrix in self.matrices for side in (matrix.left, matrix.right) if side)
        for index, side in enumerate(sides):
            arrays |= prefixed(index, vars(side))
        return arrays

    def state(self, index: int) -> State:
        """What is known of model `index`, apart from its weights."""
        return prefixed("optimiser", {name: x[index].clone() for name, x in self._arrays().items()})

    def restore(self, index: int, state: State) -> None:
        arrays = self._arrays()
        for name, value in under("optimiser", state).items():
            arrays[name][index].copy_(value)

"""Users' callables: run without changing their models, and checked on first use."""

import inspect
import re
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn.modules.module import register_module_forward_pre_hook

from workflow_lib.geometry._derivatives import gradients, tracking

Role = Literal["factor", "matrix", "immersion"]
RETURNS = {"factor": "(n,)", "matrix": "(n, d, d)", "immersion": "(n, ...)"}
PROBES = 24  # short lines, on which autograd is compared with differences of values
STEPS = (1e-2, 1e-2 / 3, 1e-2 / 9)  # their half-lengths, as shares of the points' spread
HALVES = (torch.bfloat16, torch.float16)
KINKS = re.compile("relu|threshold|hardtanh|hardswish|hardsigmoid|maxpool", re.IGNORECASE)
COARSE = (
    "`{}` computes in half precision or whole numbers, which are too coarse for lengths. Return "
    "float32 or float64, from a model outside `autocast`"
)
UNFOLLOWED = (
    "autograd cannot follow `{}`, so its geodesics would be wrong. Write it in torch operations, "
    "without `no_grad`, `inference_mode`, `detach`, `.data`, `.item()` or NumPy"
)


class Guard:
    """Calls one user's function of points (n, d), and of any covariates (n, ...).

    Its modules are in evaluation mode during a call, and as they were afterwards.
    """

    def __init__(self, role: Role) -> None:
        self.role = role
        self.modules: dict[nn.Module, None] = {}  # an ordered set
        self.checked: set[torch.dtype] = set()
        self.cast = False  # whether the points must take the model's dtype
        self.single = False  # whether it computes in float32, even for float64 points
        self.varies = False  # a check says nothing of a function that was constant
        self.kinked = False  # whether its derivative jumps, as a ReLU's does

    def __reduce__(self) -> tuple[type, tuple[Role]]:
        """A copy checks afresh, since its function may use other modules."""
        return Guard, (self.role,)

    def __call__(self, function: Callable[..., Any], points: Tensor, *given: Tensor) -> Tensor:
        if points.dtype not in self.checked and (finite := points.isfinite().all(1)).any():
            rows = finite.nonzero()[:, 0]
            rows = rows[torch.linspace(0, len(rows) - 1, PROBES // 2).long().repeat(2)]
            self._check(function, points.detach()[rows], [part.detach()[rows] for part in given])
            self.checked.add(points.dtype)
        return self._run(function, points, *given)

    def _run(self, function: Callable[..., Any], points: Tensor, *given: Tensor) -> Tensor:
        dtype = self._dtype() if self.cast else None
        with _evaluating(self.modules), _full_precision(points.device):
            value = function(points.to(dtype or points.dtype, copy=True), *given)
        return self._shaped(value, *points.shape).to(points.dtype)

    def _dtype(self) -> torch.dtype | None:
        return next((p.dtype for module in self.modules for p in module.parameters()), None)

    def _shaped(self, value: Any, n: int, d: int) -> Tensor:
        if not isinstance(value, Tensor):
            kind = f"{type(value).__module__}.{type(value).__name__}".removeprefix("builtins.")
            raise TypeError(
                f"`{self.role}` must return one torch tensor {RETURNS[self.role]}, not {kind}. Pick "
                "it out, as in `lambda z: model(z)[0]`, `model(z)['mean']` or `model(z).mean`; "
                "autograd cannot follow NumPy"
            )
        if value.dtype in HALVES:
            raise TypeError(COARSE.format(self.role))
        if self.role == "immersion" and value.shape[:1] == (n,):
            return value.reshape(n, value.shape[1:].numel())
        if self.role == "factor" and value.numel() in (n, 1):
            return value.flatten().expand(n)
        if self.role == "matrix" and value.shape in ((n, d, d), (1, d, d), (d, d)):
            return value.expand(n, d, d)
        raise ValueError(
            f"`{self.role}` must return {RETURNS[self.role]} for points (n, d) = ({n}, {d}), "
            f"not {tuple(value.shape)}"
        )

    def _check(self, function: Callable[..., Any], centres: Tensor, given: list[Tensor]) -> None:
        """Raise unless `function` is a differentiable function of each point on its own."""
        generator = torch.Generator().manual_seed(0)
        shift, direction = torch.randn(2, *centres.shape, generator=generator).to(centres)
        scale = max(centres.std(0).mean().item(), 0.1 * centres.abs().mean().item()) or 1.0
        steps = scale * centres.new_tensor(STEPS)
        offsets = torch.stack([steps, -steps])[..., None, None] * direction
        points = (centres + steps[-1] * shift + offsets).flatten(0, 2)  # [side, step, probe]
        with tracking(points) as (z,), self._watching(function):
            given = [torch.cat([part] * 2 * len(STEPS)) for part in given]
            value = self._first_call(function, z, given)
            self._check_values(function, z, given, value.detach())
            weights = torch.randn(value.shape[1:], generator=generator).to(value)
            terms = (value * weights).reshape(len(z), -1)
            with _naming_autograd(self.role):
                (gradient,) = gradients(terms, [z])
        shape = (2, len(STEPS), PROBES)
        values = terms.detach().cpu().double().sum(1).view(shape)
        slopes = (gradient.view(*shape, -1) * direction).sum(-1).cpu().double()
        rounding = 8 * torch.finfo(torch.float32).eps * terms.detach().norm(dim=1)[:PROBES].cpu()
        self._compare(values, slopes, steps.cpu().double(), rounding)
        self.kinked |= any(KINKS.search(name) for name in _operations(value))

    def _first_call(self, function: Callable[..., Any], z: Tensor, given: list[Tensor]) -> Tensor:
        try:
            with _naming_autograd(self.role):
                return self._run(function, z, *given)
        except RuntimeError:
            if self.cast or self._dtype() in (None, z.dtype):
                raise
        self.cast = True
        return self._first_call(function, z, given)

    def _check_values(
        self, function: Callable[..., Any], z: Tensor, given: list[Tensor], value: Tensor
    ) -> None:
        def differ(first: Tensor, second: Tensor, share: float) -> bool:
            sizes = ((first - second).abs(), first.abs())
            gap, size = (part.reshape(len(part), -1).sum(1).nanmean() for part in sizes)
            return bool(gap > share * size)

        def again(rows: slice) -> Tensor:
            return self._run(function, z[rows], *(part[rows] for part in given))

        few = slice(PROBES // 2)
        if differ(some := again(few), again(few), 1e-5):
            raise ValueError(
                f"`{self.role}` is random: it gave two results for the same points. Return the "
                "mean instead of a sample, and turn off any dropout that ignores `eval()`"
            )
        with _naming_autograd(self.role):
            (reach,) = gradients(some[0] ** 2, [z])  # of one point's result, over all points
        if (reach[1:].abs() > 0).any() or differ(value[:3], again(slice(3)), 1e-3):
            raise ValueError(
                f"`{self.role}` must treat each point on its own, but its result depends on the "
                "rest of the batch, as under batch normalisation without running statistics"
            )
        if self.role == "matrix" and differ(value, value.mT, 1e-3):
            raise ValueError("`matrix` must return symmetric matrices: L Lᵀ, not a factor L")
        self.single = value.dtype == torch.float64 and value.equal(value.float().double())
        rounded = any(value.equal(value.to(half).to(value)) for half in HALVES)
        if rounded and (value != value[0]).any():
            raise TypeError(COARSE.format(self.role))

    def _compare(self, values: Tensor, slopes: Tensor, steps: Tensor, rounding: Tensor) -> None:
        """`values` and `slopes` are (side, step, probe).

        What autograd misses is the same at every step. Errors of rounding, of truncation and from
        kinks are not, or else they show as a `jump` between the slopes.
        """
        rates = (values[0] - values[1]) / (2 * steps[:, None])
        even, odd = slopes.mean(0), (slopes[0] - slopes[1]) / 2
        jump = even.diff(dim=0).abs() + (odd[:-1] / 3 - odd[1:]).abs()
        missed, typical = rates - even, rates[0].abs().nanmean()
        steady = (missed - missed[1]).abs().amax(0) < 0.25 * missed[1].abs()
        allowed = 2 * jump.sum(0) + rounding / steps[1] + 1e-4 * typical
        if (steady & (missed[1].abs() > allowed)).sum() >= 2:
            raise ValueError(UNFOLLOWED.format(self.role))
        self.varies |= bool((rates[1].abs() > 10 * rounding / steps[1]).any())
        self.kinked |= bool(((jump[1] > 0.4 * jump[0]) & (jump[1] > 3e-3 * typical)).sum() >= 3)

    @contextmanager
    def _watching(self, function: Callable[..., Any]) -> Iterator[None]:
        """Collect the modules that `function` names or calls, before they run; undo their changes."""
        saved: list[tuple[Tensor, Tensor]] = []
        seen: set[nn.Module] = set()
        thread = threading.get_ident()

        def meet(module: nn.Module, _: object = None) -> None:
            if module not in seen and threading.get_ident() == thread:
                seen.update(family := dict.fromkeys(module.modules()))
                self.modules.update(family)
                modes.enter_context(_evaluating(family))
                buffers = (b for b in module.buffers() if not nn.parameter.is_lazy(b))
                saved.extend((b, b.detach().clone()) for b in buffers if not b.is_sparse)

        with ExitStack() as modes, register_module_forward_pre_hook(meet):
            for module in _named_modules(function):
                meet(module)
            try:
                yield
            finally:
                changed = [(b, old) for b, old in saved if ((b != old) & (old == old)).any()]
                for buffer, old in changed:
                    buffer.detach().copy_(old)
        if changed:
            raise ValueError(f"`{self.role}` changes its model's buffers even in `eval()` mode")


def _named_modules(holder: object, depth: int = 3) -> Iterator[nn.Module]:
    """Modules that a callable holds. A method such as `model.decode` runs without hooks."""
    if isinstance(holder, nn.Module):
        yield holder
    elif depth and not (inspect.ismodule(holder) or inspect.isclass(holder)):
        if isinstance(holder, partial):
            held = [holder.func, *holder.args, *holder.keywords.values()]
        elif inspect.ismethod(holder):
            held = [holder.__self__]
        elif inspect.isfunction(holder):
            names = inspect.getclosurevars(holder)
            held = [
                *names.nonlocals.values(),
                *names.globals.values(),
                *(holder.__defaults__ or ()),
            ]
        else:
            held = list(getattr(holder, "__dict__", {}).values())
        for part in held:
            yield from _named_modules(part, depth - 1)


def _operations(value: Tensor) -> Iterator[str]:
    """The names of the operations that autograd recorded for `value`."""
    waiting, seen = [value.grad_fn], set()
    while waiting:
        if (node := waiting.pop()) is not None and node not in seen:
            seen.add(node)
            waiting += [source for source, _ in node.next_functions]
            yield node.name()


@contextmanager
def _evaluating(modules: Iterable[nn.Module]) -> Iterator[None]:
    training = [module for module in modules if module.training]
    try:
        for module in training:
            module.training = False
        yield
    finally:
        for module in training:
            module.training = True


@contextmanager
def _full_precision(device: torch.device) -> Iterator[None]:
    """No autocast of the caller's, and no TensorFloat convolutions."""
    with ExitStack() as stack:
        if torch.is_autocast_enabled(device.type):
            stack.enter_context(torch.autocast(device.type, enabled=False))
        if device.type == "cuda":
            stack.enter_context(torch.backends.cudnn.flags(enabled=True, allow_tf32=False))
        yield


@contextmanager
def _naming_autograd(role: Role) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if re.search(r"numpy\(\)|[Ii]nference tensor|derivative .*not implemented", str(error)):
            raise ValueError(f"{UNFOLLOWED.format(role)}. Torch says: {error}") from error
        raise

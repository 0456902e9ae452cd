"""New samples on the deformations that carry one training sample to another of its class."""

import torch
from torch import Tensor
from torch.nn import functional

from workflow_lib.augmentation.settings import MorphSettings
from workflow_lib.augmentation.warps import resample, smooth_field, spatial_axes
from workflow_lib.methods import MethodError

LEARNING_RATE = 0.02  # of the registration, in coordinates that span [−1, 1]
CHUNK_VALUES = 2**22


def _coarse(x: Tensor) -> Tensor:
    """Blurred and at half the resolution, where thin strokes overlap enough to be matched."""
    pool = functional.avg_pool2d if x.ndim == 3 else functional.avg_pool3d
    return pool(pool(x[:, None], 3, 1, 1), 2)[:, 0]


def register(first: Tensor, second: Tensor, settings: MorphSettings) -> Tensor:
    """Knots (n, a, *knots) of the smooth fields v with first(p + v/2) ≈ second(p − v/2)."""
    first, second, axes = _coarse(first), _coarse(second), first.ndim - 1
    knots = first.new_zeros(len(first), axes, *[settings.knots] * axes).requires_grad_()
    optimiser = torch.optim.Adam([knots], LEARNING_RATE)
    for _ in range(settings.iterations):
        half = smooth_field(knots, first.shape[1:]) / 2
        mismatch = resample(first, field=half) - resample(second, field=-half)
        roughness = sum(knots.diff(dim=2 + axis).square().mean() for axis in range(axes))
        optimiser.zero_grad()
        (len(first) * (mismatch.square().mean() + settings.stiffness * roughness)).backward()
        optimiser.step()
    return knots.detach()


def morph(first: Tensor, second: Tensor, knots: Tensor, t: Tensor) -> Tensor:
    """(1 − w) first(p + t v) + w second(p − (1 − t) v), where w is `t` (n,) clipped to [0, 1]."""
    field, t = smooth_field(knots, first.shape[1:]), t.view(-1, *[1] * (first.ndim - 1))
    start = resample(first, field=t[..., None] * field)
    return start.lerp(resample(second, field=(t[..., None] - 1) * field), t.clamp(0, 1))


def morphs(x: Tensor, count: int, settings: MorphSettings, seed: int) -> Tensor:
    """`count` random morphs between similar samples of `x` (n, *shape), n ≥ 2."""
    if spatial_axes(tuple(x.shape[1:]), "a morph") < x.ndim - 1:
        raise MethodError("a morph needs grey images")
    generator, chunk = torch.Generator().manual_seed(seed), max(1, CHUNK_VALUES // x[0].numel())
    coarse = _coarse(x).flatten(1).cpu()
    distances = torch.cdist(coarse, coarse).fill_diagonal_(torch.inf)
    near = distances.topk(min(settings.neighbours, len(x) - 1), largest=False).indices
    chosen = torch.rand(near.shape, generator=generator).argsort(1)[:, : settings.partners]
    first = torch.arange(len(x)).repeat_interleave(chosen.shape[1])
    second = near.gather(1, chosen).flatten()
    pairs = torch.arange(len(first)).split(chunk)
    knots = torch.cat([register(x[first[p]], x[second[p]], settings) for p in pairs])
    made = []
    for p in torch.randint(len(first), (count,), generator=generator).split(chunk):
        t = torch.empty(len(p)).uniform_(
            -settings.overshoot, 1 + settings.overshoot, generator=generator
        )
        made.append(morph(x[first[p]], x[second[p]], knots[p], t.to(x)).cpu())
    return torch.cat(made)

"""Classical augmentation of images (n, height, width) and volumes (n, depth, height, width)."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from workflow_lib.augmentation.settings import BasicSettings, WarpSettings


class NotApplicableError(ValueError):
    """A method cannot treat samples of this kind. It becomes a row with this reason."""


def spatial_axes(shape: tuple[int, ...], method: str) -> int:
    """The number of axes of an image or a volume; `method` names who needs them."""
    if len(shape) not in (2, 3):
        raise NotApplicableError(f"{method} needs images or volumes, not samples of shape {shape}")
    return len(shape)


def smooth_field(knots: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Interpolate displacements on a coarse grid: (n, a, *coarse) -> (n, *shape, a).

    Bicubic for images and trilinear for volumes, as one small matrix product an axis.
    """
    for size in shape:
        unit = torch.eye(knots.shape[2], dtype=knots.dtype, device=knots.device)[None, None]
        mode = "bicubic" if len(shape) == 2 else "bilinear"
        weights = functional.interpolate(unit, (unit.shape[2], size), mode=mode, align_corners=True)
        knots = knots.movedim(2, -1) @ weights[0, 0]
    return knots.movedim(1, -1)


def resample(x: Tensor, affine: Tensor | None = None, field: Tensor | float = 0.0) -> Tensor:
    """y(p) = x(A p + t + field(p)), zero outside. p spans [−1, 1], last axis first.

    `affine` (n, a, a + 1) holds [A | t], by default the identity; `field` is (n, *shape, a).
    """
    axes = x.ndim - 1
    if affine is None:
        affine = torch.eye(axes, axes + 1, dtype=x.dtype, device=x.device)[None]
    grid = functional.affine_grid(affine, [len(affine), 1, *x.shape[1:]], align_corners=False)
    grid = (grid + field).expand(len(x), *grid.shape[1:])
    return functional.grid_sample(x[:, None], grid, align_corners=False)[:, 0]


def warp(x: Tensor, settings: WarpSettings, generator: torch.Generator) -> Tensor:
    """A random affine and elastic warp of each sample. `generator` is on the CPU."""
    axes = spatial_axes(tuple(x.shape[1:]), "a warp")

    def noise(*shape: int) -> Tensor:
        return torch.randn(len(x), axes, *shape, generator=generator).to(x)

    linear = torch.eye(axes).to(x) + settings.linear * noise(axes)
    affine = torch.cat([linear, settings.shift * noise(1)], 2)
    knots = settings.elastic * noise(*[settings.knots] * axes)
    return resample(x, affine, smooth_field(knots, x.shape[1:]))


def basic(x: Tensor, settings: BasicSettings, generator: torch.Generator) -> Tensor:
    """Each sample with one change, chosen at random: noise, a resized crop or a rotation."""
    n, axes = len(x), spatial_axes(tuple(x.shape[1:]), "basic augmentation")

    def uniform(*shape: int) -> Tensor:
        return 2 * torch.rand(n, *shape, generator=generator) - 1

    noisy, cropped, rotated = functional.one_hot(torch.randint(3, (n,), generator=generator), 3).T
    cut = cropped * (1 - settings.crop) * uniform().abs()
    # The exponential of a skew matrix rotates by the matrix's norm over √2.
    skew = torch.randn(n, axes, axes, generator=generator)
    skew = functional.normalize((skew - skew.mT).flatten(1)).view_as(skew) * math.sqrt(2)
    angle = rotated * math.radians(settings.degrees) * uniform()
    linear = (1 - cut)[:, None, None] * torch.linalg.matrix_exp(angle[:, None, None] * skew)
    affine = torch.cat([linear, cut[:, None, None] * uniform(axes, 1)], 2)
    noise = settings.noise * torch.randn(x.shape, generator=generator) * noisy.view(n, *[1] * axes)
    return (resample(x, affine.to(x)) + noise.to(x)).clamp(0, 1)

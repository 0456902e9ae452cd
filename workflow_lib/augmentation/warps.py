"""Classical augmentation of images (n, height, width), in colour (…, 3), and of volumes."""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from workflow_lib.augmentation.settings import BasicSettings, TransformSettings, WarpSettings
from workflow_lib.methods import MethodError

FULL_WARPS = 0.5  # the share of their variance in which samples differ, if they get whole warps


def channels(shape: tuple[int, ...]) -> int:
    return 3 if len(shape) == 3 and shape[-1] == 3 else 1


def with_channels(x: Tensor) -> Tensor:
    """(n, *shape) -> (n, channels, *sides)."""
    return x.movedim(-1, 1) if channels(x.shape[1:]) > 1 else x[:, None]


def spatial_axes(shape: tuple[int, ...], method: str) -> int:
    """The number of axes of an image or a volume; `method` names who needs them."""
    if len(shape) not in (2, 3):
        raise MethodError(f"{method} needs images or volumes, not samples of shape {shape}")
    return len(shape) - (channels(shape) > 1)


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


def resample(
    x: Tensor, affine: Tensor | None = None, field: Tensor | float = 0.0, outside: str = "zeros"
) -> Tensor:
    """y(p) = x(A p + t + field(p)), by default zero outside. p spans [−1, 1], last axis first.

    `affine` (n, a, a + 1) holds [A | t], by default the identity; `field` is (n, *shape, a).
    """
    planes = with_channels(x)
    axes = planes.ndim - 2
    if affine is None:
        affine = torch.eye(axes, axes + 1, dtype=x.dtype, device=x.device)[None]
    grid = functional.affine_grid(affine, [len(affine), *planes.shape[1:]], align_corners=False)
    grid = (grid + field).expand(len(x), *grid.shape[1:])
    moved = functional.grid_sample(planes, grid, padding_mode=outside, align_corners=False)
    return moved.movedim(1, -1).reshape(x.shape)


def adapted(settings: WarpSettings, x: Tensor) -> WarpSettings:
    """Letters differ in most of their variance and bear whole warps; aligned scans only slight ones."""
    share = min(1.0, (x.var(0).mean() / x.var()).nan_to_num().item() / FULL_WARPS)
    sizes = ("linear", "shift", "elastic")
    return settings.model_copy(update={name: share * getattr(settings, name) for name in sizes})


def warp(x: Tensor, settings: WarpSettings, generator: torch.Generator) -> Tensor:
    """A random affine and elastic warp of each sample. `generator` is on the CPU."""
    axes = spatial_axes(tuple(x.shape[1:]), "a warp")

    def noise(*shape: int) -> Tensor:
        return torch.randn(len(x), axes, *shape, generator=generator).to(x)

    linear = torch.eye(axes).to(x) + settings.linear * noise(axes)
    affine = torch.cat([linear, settings.shift * noise(1)], 2)
    knots = settings.elastic * noise(*[settings.knots] * axes)
    outside = "border" if settings.adapt else "zeros"  # a user's background need not be black
    return resample(x, affine, smooth_field(knots, x.shape[1 : 1 + axes]), outside)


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
    noise = (
        settings.noise
        * torch.randn(x.shape, generator=generator)
        * noisy.view(n, *[1] * (x.ndim - 1))
    )
    return (resample(x, affine.to(x)) + noise.to(x)).clamp(0, 1)


def scan_transforms(
    shape: tuple[int, ...], settings: TransformSettings, seed: int
) -> Callable[[Tensor], Tensor]:
    """MONAI's affine map, bias field, gamma and noise, drawn anew for each scan of a batch."""
    from monai import transforms
    from monai.data import get_track_meta, set_track_meta

    axes = spatial_axes(shape, "an MRI transform")
    steps = transforms.Compose(
        [
            transforms.RandAffine(
                1.0,
                rotate_range=[math.radians(settings.degrees)] * (3 if axes == 3 else 1),
                translate_range=[settings.stretch * side for side in shape[:axes]],
                scale_range=[settings.stretch] * axes,
                spatial_size=shape[:axes],
                cache_grid=True,
                padding_mode="border",
            ),
            transforms.RandBiasField(2, (-settings.bias, settings.bias), prob=1),
            transforms.RandAdjustContrast(1, (1 / settings.gamma, settings.gamma)),
            transforms.RandGaussianNoise(1, std=settings.noise),
        ]
    ).set_random_state(seed)

    def transform(x: Tensor) -> Tensor:
        tracked = get_track_meta()
        set_track_meta(False)  # plain tensors are quicker; the switch is global, so it is put back
        try:
            scans = torch.stack([steps(scan) for scan in with_channels(x.cpu())])
        finally:
            set_track_meta(tracked)
        return scans.movedim(1, -1).reshape(x.shape).to(x)

    return transform

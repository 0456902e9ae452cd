"""N4 bias correction and affine registration to a template.

SimpleITK gets arrays, never files, and its physical space is used as RAS throughout. So no
LPS conversion can swap left and right, and a sheared header is kept as it is.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from nibabel import Nifti1Image
from nibabel.spatialimages import SpatialImage

from workflow_lib.mri.affine_fit import Target, coarsened, fit_affine, positions, sample
from workflow_lib.mri.images import Volume, nifti, placement

BIAS_MM = 6.0  # N4 sees one voxel in each such cube of the brain
BIAS_ITERATIONS = [50, 50, 50]  # with 1, 2 and 4 spline spans along each axis


def _resampled(
    data: np.ndarray, voxels: np.ndarray, shape: Sequence[int], extend: bool = False
) -> np.ndarray:
    """`data` on a grid whose indices the affine `voxels` maps to its own; thrice SciPy's speed."""
    transform = sitk.AffineTransform(voxels[:3, :3].ravel().tolist(), voxels[:3, 3].tolist())
    image = sitk.Resample(
        sitk.GetImageFromArray(data.T),
        [int(size) for size in shape],
        transform,
        sitk.sitkLinear,
        useNearestNeighborExtrapolator=extend,
    )
    return sitk.GetArrayFromImage(image).T


@dataclass(frozen=True)
class Alignment:
    """A scan and what places it in the template's space."""

    scan: Volume
    transform: np.ndarray  # (4, 4), from mm in the template to mm in the scan
    bias: Volume | None  # the multiplicative field, in the template's space
    score: float  # see Target.score

    def resampled(self, shape: Sequence[int], affine: np.ndarray) -> np.ndarray:
        """The corrected scan on any grid in the template's space, interpolated once."""
        voxels = np.linalg.solve(self.scan.affine, self.transform @ affine)
        data = _resampled(self.scan.data, voxels, shape)
        if self.bias is not None:
            voxels = np.linalg.solve(self.bias.affine, affine)
            data /= _resampled(self.bias.data, voxels, shape, extend=True)
        return data

    def on(self, template: SpatialImage) -> Nifti1Image:
        affine = placement(template)
        return nifti(self.resampled(template.shape[:3], affine), affine)


def _bias_field(scan: Volume, transform: np.ndarray, target: Target) -> Volume | None:
    """N4 over the brain alone: fat and neck mislead it, and a small grid makes it quick."""
    inside = positions(target.volume, target.brain)[:, :3]
    affine = np.diag([BIAS_MM] * 3 + [1])
    affine[:3, 3] = inside.min(0) - BIAS_MM
    shape = (np.ptp(inside, axis=0) // BIAS_MM + 4).astype(int)
    points = positions(Volume(np.empty(shape), affine), np.ones(shape, bool))
    values = sample(scan, points @ transform.T).reshape(shape)
    brain = Volume(target.brain.astype(np.float32), target.volume.affine)
    tissue = sample(brain, points).reshape(shape) > 0.5
    tissue &= values > max(0, np.median(values[tissue]) / 2)  # not fluid, nor what was stripped
    if tissue.sum() < 100 or np.ptp(values[tissue]) == 0:
        return None
    n4 = sitk.N4BiasFieldCorrectionImageFilter()
    n4.SetMaximumNumberOfIterations(BIAS_ITERATIONS)
    n4.SetConvergenceThreshold(2e-4)  # at the default, it stops with half of a mild field left
    n4.SetNumberOfThreads(1)  # sums in a fixed order
    n4.SetNumberOfWorkUnits(1)
    image = sitk.GetImageFromArray(values)
    n4.Execute(image, sitk.GetImageFromArray(tissue.astype(np.uint8)))
    field = sitk.GetArrayFromImage(n4.GetLogBiasFieldAsImage(image))
    # Beyond the brain the spline is a guess, which must not set the scan's maximum.
    field = np.clip(field, field[tissue].min(), field[tissue].max())
    return Volume(np.exp(field - field[tissue].mean()), affine)


def align(
    scan: SpatialImage,
    template: SpatialImage,
    mask: SpatialImage | None = None,
    registered: bool = False,
) -> Alignment:
    """Register and correct a scan. One that is `registered` already is only scored."""
    volume = Volume.of(scan)
    target = Target.of(template, mask)
    coarse = coarsened(volume)
    transform = np.eye(4) if registered else fit_affine(coarse, target)
    bias = None if registered else _bias_field(coarse, transform, target)
    return Alignment(volume, transform, bias, target.score(coarse, transform, bias))

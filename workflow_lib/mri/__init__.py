"""Cohorts of brain scans: layouts, labels, preprocessing and quality control.

Importing this package is light: SimpleITK loads when `register` is first used.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nibabel import Nifti1Image
    from nibabel.spatialimages import SpatialImage

__all__ = ["register"]


def register(
    scan: "SpatialImage", template: "SpatialImage", mask: "SpatialImage | None" = None
) -> "Nifti1Image":
    """The scan after N4 bias correction and affine registration, on the template's grid.

    Either image may be a whole head or a skull-stripped brain, stored in any orientation.
    `mask` marks the template's brain with values above half its maximum.
    """
    from workflow_lib.mri.registration import align

    return align(scan, template, mask).on(template)

"""Files as scanners and other tools write them give the clean file's volume."""

import nibabel as nib
import numpy as np
import pytest

from workflow_lib.mri.images import BlankScan, Volume, load_image, read_slice
from workflow_lib.mri.quality import checked
from workflow_lib.mri.records import Record
from workflow_lib.mri.settings import Crop

RAS = np.random.default_rng(0).uniform(1, 2, (6, 7, 8)).astype(np.float32)
SPACING = np.array([20.0, 25, 30])
AFFINE = np.diag([*SPACING, 1])


def opened(path):
    return checked([Record(participant="a")], {0: path}, "raw", Crop())[0]


@pytest.mark.parametrize(
    "orient, axes, flipped",
    [
        (b"\0", (0, 1, 2), (0,)),
        (b"\1", (0, 2, 1), (0,)),
        (b"\2", (1, 2, 0), (0,)),  # OASIS-1: back to front, foot to head, then right to left
        (b"2", (1, 2, 0), (0,)),
        (b"\3", (0, 1, 2), (0, 1)),
        (b"\4", (0, 2, 1), (0, 2)),
        (b"\5", (1, 2, 0), (0, 2)),
    ],
)
def test_analyze_orient(write, orient, axes, flipped):
    image = nib.AnalyzeImage(np.flip(RAS, flipped).transpose(axes)[..., None], None)
    image.header.set_zooms([*SPACING[list(axes)], 1])
    image.header["orient"] = orient
    volume = Volume.of(load_image(write("a.hdr", image)))
    assert np.array_equal(volume.data, RAS) and np.allclose(volume.affine[:3, :3], AFFINE[:3, :3])


def test_spms_mat_file_comes_before_orient(write):
    image = nib.Spm2AnalyzeImage(RAS, AFFINE)
    image.header["orient"] = b"\2"
    assert np.array_equal(Volume.of(load_image(write("a.hdr", image))).data, RAS)


@pytest.mark.parametrize("unit, per_mm", [("meter", 1e-3), ("micron", 1e3), ("meter", 1)])
def test_units_are_honoured_unless_no_head_could_have_them(write, unit, per_mm):
    image = nib.Nifti1Image(RAS, np.diag([per_mm] * 3 + [1]) @ AFFINE)
    image.header.set_xyzt_units(unit, "sec")
    assert np.allclose(Volume.of(load_image(write("a.nii", image))).affine, AFFINE)


def test_metres_that_are_not_stated_are_named(write):
    record = opened(write("a.nii", nib.Nifti1Image(RAS, np.diag([0.02, 0.02, 0.02, 1]))))
    assert record.problem and "0.12 × 0.14 × 0.16 mm" in record.reason


def test_nan_around_the_head_is_air(write):
    data, clean = RAS.copy(), RAS.copy()
    for place in (np.s_[..., -1], np.s_[:2, :2]):
        data[place], clean[place] = np.nan, 0
    path = write("a.nii", nib.Nifti1Image(data, AFFINE))
    assert np.array_equal(Volume.of(load_image(path)).data, clean)
    assert opened(path).note.startswith("70 NaN") and not opened(path).reason
    np.save("a.npy", data[3])
    assert np.array_equal(read_slice(path.with_suffix(".npy"))[0], clean[3])


@pytest.mark.parametrize(
    "place, value", [((3, 3, 3), np.nan), (3, np.nan), (0, np.inf), (..., np.nan)]
)
def test_a_hole_or_a_lost_slice_is_not(place, value):
    data = RAS.copy()
    data[place] = value
    with pytest.raises(BlankScan, match="not finite"):
        Volume.of(nib.Nifti1Image(data, AFFINE))

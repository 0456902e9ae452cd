"""Geometry against known truth, however a scan is stored."""

import nibabel as nib
import numpy as np
import pytest
import torch
from nibabel.orientations import axcodes2ornt, io_orientation, ornt_transform
from scipy import ndimage
from scipy.spatial.transform import Rotation

from workflow_lib.evaluation.registration_timing import displaced
from workflow_lib.mri import register
from workflow_lib.mri.affine_fit import Target, coarsened, fit_affine, positions, sample
from workflow_lib.mri.grids import crop_affine, reduced
from workflow_lib.mri.images import (
    BlankScan,
    Volume,
    default_template,
    header_doubt,
    load_image,
    write_nifti,
)
from workflow_lib.mri.registration import align
from workflow_lib.mri.settings import Crop


def stored_as(image, codes):
    return image.as_reoriented(ornt_transform(io_orientation(image.affine), axcodes2ornt(codes)))


def errors(target, found, truth):
    return np.linalg.norm(positions(target.volume, target.brain) @ (found - truth).T, axis=1)


def world(volume):
    everywhere = np.ones(volume.data.shape, bool)
    return positions(volume, everywhere)[:, :3].T.reshape(3, *everywhere.shape)


def test_a_known_affine_and_bias_field_are_recovered():
    head = coarsened(Volume.of(load_image(default_template())))
    scan, truth = displaced(head, seed=1)
    template = nib.Nifti1Image(head.data, head.affine)
    alignment, target = (
        align(nib.Nifti1Image(scan.data, scan.affine), template),
        Target.of(template),
    )
    assert errors(target, alignment.transform, truth).max() < 0.5 and alignment.score > 0.9
    tissue = ndimage.binary_erosion(head.data > 0.6 * head.data.max())
    shaded = sample(scan, positions(head, tissue) @ truth.T)
    before, after = (
        np.log(values / head.data[tissue]).std()
        for values in (shaded, alignment.on(template).get_fdata()[tissue])
    )
    assert after < 0.6 * before


def test_a_turned_head_with_scalp_and_neck_aligns_to_a_brain_and_back(brain, template):
    padded = Volume(
        np.pad(brain.data, 12), brain.affine @ nib.affines.from_matvec(np.eye(3), [-12] * 3)
    )
    x, y, z = world(padded)
    outside = ndimage.distance_transform_edt(padded.data < 20, 4)
    flesh = ((outside > 9) & (outside < 17)) | ((x**2 + (y + 30) ** 2 < 60**2) & (z < -80))
    head = np.where(flesh, 250, padded.data)
    turn = Rotation.from_euler("xyz", [30, 15, -20], degrees=True).as_matrix()
    truth, target = nib.affines.from_matvec(turn, [40, -90, 60]), Target.of(template)
    assert (
        errors(target, fit_affine(Volume(head, truth @ padded.affine), target), truth).mean() < 1.5
    )
    mask = nib.Nifti1Image((brain.data > 60).astype(np.uint8), brain.affine)
    for given in (mask, None):
        target = Target.of(nib.Nifti1Image(head, padded.affine), given)
        found = fit_affine(Volume(brain.data, truth @ brain.affine), target)
        assert errors(target, found, truth).mean() < 1.5


def test_left_stays_left_under_an_oblique_sheared_header_and_reruns_agree(
    brain, template, quick_n4
):
    x, y, z = world(brain)
    marked = np.where((x + 40) ** 2 + (y + 20) ** 2 + (z - 30) ** 2 < 8**2, 600, brain.data)
    skew = np.eye(4)
    skew[:3, :3] = Rotation.from_euler("z", 15, degrees=True).as_matrix() + 0.08 * np.eye(3, k=1)
    scan = stored_as(nib.Nifti1Image(marked, skew @ brain.affine), "LIA")
    grid = stored_as(template, "LPS")
    result = register(scan, grid)
    assert result.shape == grid.shape and np.allclose(result.affine, grid.affine)
    assert result.get_data_dtype() == np.float32
    marker = ndimage.center_of_mass(result.get_fdata() > 400)
    assert np.allclose(nib.affines.apply_affine(result.affine, marker), (-40, -20, 30), atol=2)
    assert np.array_equal(register(scan, grid).get_fdata(), result.get_fdata())


@pytest.mark.parametrize("codes", ["LAS", "LIA", "LPS", "PSR"])
def test_storage_does_not_matter(codes, person, write):
    image = person(0)
    turned = stored_as(image, codes)
    scaled = nib.Nifti1Image(turned.get_fdata()[..., None], turned.affine, dtype=np.int16)
    loaded = load_image(write("scan.nii", scaled))
    assert loaded.dataobj.slope != 1
    volume = Volume.of(loaded)
    assert np.allclose(volume.data, image.get_fdata(), atol=0.01)
    assert np.allclose(volume.affine, image.affine)


def test_time_series_and_blank_scans_are_refused(template):
    with pytest.raises(ValueError, match="not one 3D volume"):
        register(nib.Nifti1Image(np.ones((8, 8, 8, 2)), np.eye(4)), template)
    for value, reason in ((3.0, "blank"), (np.nan, "not finite")):
        with pytest.raises(BlankScan, match=reason):
            register(nib.Nifti1Image(np.full((8, 8, 8), value), np.eye(4)), template)


def test_the_score_is_not_fooled_by_an_outline(brain, template):
    lump = ndimage.gaussian_filter(ndimage.binary_fill_holes(brain.data > 60) * 1.0, 0.5)
    lump *= np.random.default_rng(0).normal(1, 0.05, lump.shape)
    assert Target.of(template).score(Volume(lump, brain.affine), np.eye(4)) < 0.25


def test_the_crop_is_clinicas_on_any_grid(template):
    # A 3 mm LAS grid whose values are linear in the position, so interpolation is exact.
    affine = nib.affines.from_matvec(np.diag([-3.0, 3, 3]), [96, -132, -84])
    x, y, z = world(Volume(np.empty((65, 77, 65)), affine))
    ramp = nib.Nifti1Image(x + 2 * y + 3 * z, affine)
    crop = align(ramp, template, registered=True).resampled(Crop().size, crop_affine(Crop()))
    i, j, k = np.ogrid[12:181, 13:221, 0:179]  # of the 193 × 229 × 193 grid
    assert crop.shape == (169, 208, 179)
    assert np.allclose(crop, (i - 96) + 2 * (j - 132) + 3 * (k - 78), atol=1e-3)
    for shape in ((84, 104, 89), (42, 52, 44)):
        small = Volume(reduced(crop, shape), crop_affine(Crop(), shape))
        assert np.allclose(small.data, np.tensordot([1, 2, 3], world(small), 1), atol=1e-2)


def test_reduction_is_trilinear_at_half_size():
    volume = np.random.default_rng(0).random((13, 16, 11), np.float32)
    half = torch.nn.functional.interpolate(torch.tensor(volume)[None, None], None, 0.5, "trilinear")
    assert np.allclose(reduced(volume, (6, 8, 5)), half[0, 0], atol=1e-6)
    assert reduced(volume, (9, 7, 20)).mean() == pytest.approx(volume.mean(), rel=1e-5)


def test_both_forms_are_written_and_conflicts_are_flagged(tmp_path):
    affine, data = crop_affine(Crop(), (84, 104, 89)), np.random.default_rng(0).random((3, 4, 5))
    write_nifti(tmp_path / "x.nii.gz", data, affine)
    image = nib.load(tmp_path / "x.nii.gz")
    for form, code in (image.get_qform(coded=True), image.get_sform(coded=True)):
        assert code == 4 and np.allclose(form, affine)
    assert np.array_equal(image.get_fdata(), data.astype(np.float32)) and not header_doubt(image)
    image.set_qform(affine @ np.diag([-1, 1, 1, 1]), 1)
    assert "disagree on left and right" in header_doubt(image)
    assert "does not say" in header_doubt(nib.Nifti1Image(data, None))

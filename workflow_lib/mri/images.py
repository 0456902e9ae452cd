"""Reading and writing scans, however they are stored. Needs nibabel, but not SimpleITK."""

import gzip
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from nibabel.spatialimages import SpatialImage
from PIL import Image, ImageOps
from scipy import ndimage

from workflow_lib.mri.records import PICTURES

MILLIMETRES = {"meter": 1000.0, "m": 1000.0, "cm": 10.0, "micron": 0.001, "um": 0.001}
HEAD_MM = (50, 1500)  # the longest side of a field of view that holds a head
# Where the voxel axes point, for each value of an Analyze header's `orient`.
ANALYZE_AXES = ("LAS", "LSA", "ASL", "LPS", "LIA", "AIL")


class BlankScan(ValueError):
    """A scan that can be read but holds no usable picture."""


@contextmanager
def _decoding() -> Iterator[None]:
    """Decoders fail in many ways. A bad file becomes a ValueError; a failing machine does not."""
    try:
        yield
    except Exception as error:
        if isinstance(error, ValueError | MemoryError) or getattr(error, "errno", None):
            raise
        raise ValueError(" ".join(str(error).split()) or type(error).__name__) from error


@dataclass(frozen=True)
class Volume:
    """Voxels whose axes point as nearly as they can to the right, the front and the top."""

    data: np.ndarray  # (i, j, k), float32, with the file's scaling applied
    affine: np.ndarray  # (4, 4), voxel indices to RAS mm
    note: str = ""  # see `with_air`

    @classmethod
    def of(cls, image: SpatialImage) -> "Volume":
        shape = image.shape
        if len(shape) < 3 or min(shape[:3]) < 2 or any(size > 1 for size in shape[3:]):
            raise ValueError(f"it has shape {shape}, which is not one 3D volume")
        affine = None if image.affine is None else placement(image)
        if affine is None or not np.isfinite(affine).all() or np.linalg.det(affine) == 0:
            raise ValueError("its header gives no usable position in space")
        with _decoding():
            data = image.get_fdata(caching="unchanged", dtype=np.float32)
        data, note = with_air(data.reshape(shape[:3]))
        turn = nib.orientations.io_orientation(affine)
        return cls(
            nib.orientations.apply_orientation(data, turn),
            affine @ nib.orientations.inv_ornt_aff(turn, data.shape),
            note,
        )

    @property
    def spacing(self) -> np.ndarray:
        return nib.affines.voxel_sizes(self.affine)


def holds_a_head(shape: tuple[int, ...], affine: np.ndarray) -> bool:
    return bool(HEAD_MM[0] < (nib.affines.voxel_sizes(affine) * shape[:3]).max() < HEAD_MM[1])


def placement(image: SpatialImage) -> np.ndarray:
    """Voxel indices to RAS mm, (4, 4). nibabel ignores a header's units, and Analyze's `orient`."""
    affine, unit = np.array(image.affine, float), ""
    header: Any = image.header
    if isinstance(image, nib.Nifti1Pair):
        unit = str(nib.nifti1.unit_codes.label.get(int(header["xyzt_units"]) % 8))
    elif isinstance(image, nib.AnalyzeImage):
        unit = header["vox_units"].item().decode("latin-1").strip(" .").lower()
        orient = ord(header["orient"].item() or b"\0") % ord("0")  # a number, or its digit
        # SPM's .mat file, where there is one, has replaced the header's affine and comes first.
        if 0 < orient < len(ANALYZE_AXES) and np.allclose(affine, header.get_best_affine()):
            axes, signs = nib.orientations.axcodes2ornt(ANALYZE_AXES[orient]).T
            turn = np.eye(3)[:, axes.astype(int)] * signs * [-1, 1, 1]  # from nibabel's LAS
            affine[:3] = turn @ affine[:3]
    scaled = np.diag([MILLIMETRES.get(unit, 1.0)] * 3 + [1]) @ affine
    return scaled if holds_a_head(image.shape, scaled) else affine  # else the unit is misstated


def with_air(data: np.ndarray) -> tuple[np.ndarray, str]:
    """The scan with air for any NaN around the head, as SPM leaves it, and a note of that."""
    note, unknown = "", ~np.isfinite(data)
    if count := int(unknown.sum()):
        holes = ndimage.binary_fill_holes(~unknown) & unknown | np.isinf(data)
        axes = range(data.ndim)
        slices = [(~unknown).any(tuple(set(axes) - {axis})) for axis in axes]
        if holes.any() or any(ndimage.label(known)[1] != 1 for known in slices):
            raise BlankScan(f"{count:,} of its values are not finite, and not only around the head")
        data = np.where(unknown, min(0, np.percentile(data[~unknown], 5)), data).astype(np.float32)
        note = f"{count:,} NaN values at its edges were read as air"
    if data.min() == data.max():
        raise BlankScan("it is blank: all its values are equal")
    return data, note


@_decoding()
def load_image(path: Path) -> SpatialImage:
    """A NIfTI, MGH or Analyze file. nibabel alone stops short of gzip's checksum."""
    if path.suffix.lower() in (".gz", ".mgz"):
        with gzip.open(path) as file:
            while file.read(2**24):
                pass
    return nib.load(path)  # type: ignore[return-value]


def header_doubt(image: SpatialImage) -> str:
    """Why viewers may disagree on where this image lies; empty if they will not."""
    if not isinstance(image, nib.Nifti1Pair):
        return (
            "Analyze files do not say left from right"
            if isinstance(image, nib.AnalyzeImage)
            else ""
        )
    (qform, has_q), (sform, has_s) = image.get_qform(coded=True), image.get_sform(coded=True)
    if not has_q and not has_s:
        return "its header does not say left from right"
    if has_q and has_s and np.linalg.det(qform) * np.linalg.det(sform) < 0:
        return "its qform and sform disagree on left and right; the sform was used"
    if has_q and has_s and not np.allclose(qform, sform, atol=0.05):
        return "its qform and sform differ; the sform was used"
    return ""


@_decoding()
def read_slice(path: Path) -> tuple[np.ndarray, str]:
    """A 2D picture (rows, columns) as float32 grey values, and the note of `with_air`."""
    if path.suffix.lower() == ".npy":
        data = np.load(path, allow_pickle=False).squeeze().astype(np.float32)
    elif path.suffix.lower() in PICTURES:
        with Image.open(path) as picture:
            if getattr(picture, "n_frames", 1) > 1:
                raise ValueError("it holds several pictures, not one slice")
            data = np.asarray(ImageOps.exif_transpose(picture).convert("F"))
    else:
        data = load_image(path).get_fdata(dtype=np.float32).squeeze()
    if data.ndim != 2:
        raise ValueError(f"it has shape {data.shape}, which is not one 2D slice")
    return with_air(data)


def nifti(array: np.ndarray, affine: np.ndarray) -> nib.Nifti1Image:
    """A float32 image in mm whose qform and sform both say `affine`, in MNI space."""
    image = nib.Nifti1Image(np.asarray(array, np.float32), affine)
    image.set_qform(affine, "mni")
    image.set_sform(affine, "mni")
    image.header.set_xyzt_units("mm")
    return image


def write_nifti(path: Path, array: np.ndarray, affine: np.ndarray) -> None:
    """Save a volume, such as a row of `Cohort.x` with `Cohort.affine`."""
    nifti(array, affine).to_filename(path)


def default_template() -> Path:
    """The skull-stripped ICBM152 2009a symmetric template that nilearn embeds."""
    import nilearn

    name = "mni_icbm152_t1_tal_nlin_sym_09a_converted.nii.gz"
    return Path(nilearn.__file__).parent / "datasets" / "data" / name

"""Reading and writing scans, however they are stored. Needs nibabel, but not SimpleITK."""

import gzip
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import nibabel as nib
import numpy as np
from nibabel.spatialimages import SpatialImage
from PIL import Image

from workflow_lib.mri.records import PICTURES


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

    @classmethod
    def of(cls, image: SpatialImage) -> "Volume":
        shape, affine = image.shape, image.affine
        if len(shape) < 3 or min(shape[:3]) < 2 or any(size > 1 for size in shape[3:]):
            raise ValueError(f"it has shape {shape}, which is not one 3D volume")
        if affine is None or not np.isfinite(affine).all() or np.linalg.det(affine) == 0:
            raise ValueError("its header gives no usable position in space")
        with _decoding():
            data = image.get_fdata(caching="unchanged", dtype=np.float32)
        data = _checked(data.reshape(shape[:3]))
        turn = nib.orientations.io_orientation(affine)
        return cls(
            nib.orientations.apply_orientation(data, turn),
            affine @ nib.orientations.inv_ornt_aff(turn, data.shape),
        )

    @property
    def spacing(self) -> np.ndarray:
        return nib.affines.voxel_sizes(self.affine)


def _checked(data: np.ndarray) -> np.ndarray:
    if bad := int((~np.isfinite(data)).sum()):
        raise BlankScan(f"{bad:,} of its values are not finite")
    if data.min() == data.max():
        raise BlankScan("it is blank: all its values are equal")
    return data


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
def read_slice(path: Path) -> np.ndarray:
    """A 2D picture (rows, columns) as float32 grey values."""
    if path.suffix.lower() == ".npy":
        data = np.load(path, allow_pickle=False).squeeze().astype(np.float32)
    elif path.suffix.lower() in PICTURES:
        with Image.open(path) as picture:
            if getattr(picture, "n_frames", 1) > 1:
                raise ValueError("it holds several pictures, not one slice")
            data = np.asarray(picture.convert("F"))
    else:
        data = load_image(path).get_fdata(dtype=np.float32).squeeze()
    if data.ndim != 2:
        raise ValueError(f"it has shape {data.shape}, which is not one 2D slice")
    return _checked(data)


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

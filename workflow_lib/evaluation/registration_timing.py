"""Time and error of N4 plus affine registration on a known affine, beside antspyx if installed.

    python -m workflow_lib.evaluation.registration_timing [HEAD.nii.gz]

The head (by default the template) is moved, shaded and made noisy, then registered to itself.
Each tool has one thread in a process of its own, reads the same files and resamples the scan.
"""

import importlib.util
import multiprocessing
import os
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from workflow_lib.mri.affine_fit import Target, positions
from workflow_lib.mri.images import Volume, default_template, load_image, write_nifti

# From the scan's and the template's files and points (n, 3): seconds, and the points in the scan.
Tool = Callable[[Path, Path, np.ndarray], tuple[float, np.ndarray]]


@dataclass(frozen=True)
class Timing:
    method: str
    seconds: float  # of CPU; infinite if the limit, or a crash, ended it
    mean_error_mm: float  # over the brain
    max_error_mm: float


def displaced(head: Volume, seed: int = 0) -> tuple[Volume, np.ndarray]:
    """`head` under a random affine, with a bias field and 2% noise; and that affine, in mm."""
    rng, shape = np.random.default_rng(seed), np.array(head.data.shape)
    truth, centre = np.eye(4), head.affine[:3] @ [*shape / 2, 1]
    stretch = np.diag(rng.uniform(0.85, 1, 3)) + np.triu(rng.uniform(-0.04, 0.04, (3, 3)), 1)
    turn = Rotation.from_euler("xyz", rng.uniform(-12, 12, 3), degrees=True).as_matrix()
    truth[:3, :3] = turn @ stretch
    truth[:3, 3] = centre - truth[:3, :3] @ centre
    voxels = np.linalg.solve(truth @ head.affine, head.affine)
    data = ndimage.affine_transform(head.data, voxels, order=1)
    i, j, k = (
        2 * index / size - 1
        for index, size in zip(np.ogrid[tuple(map(slice, shape))], shape, strict=True)
    )
    noise = 0.02 * np.median(data[data > data.mean()]) * rng.standard_normal(shape, np.float32)
    data = np.abs(data * np.exp(0.2 * i + 0.15 * np.sin(3 * j) - 0.3 * k**2) + noise)
    shift = np.eye(4)  # through the header, so that the head stays in view
    shift[:3, 3] = rng.uniform(-30, 30, 3)
    return Volume(data.astype(np.float32), shift @ head.affine), shift @ truth


def _ours(scan: Path, template: Path, points: np.ndarray) -> tuple[float, np.ndarray]:
    from workflow_lib.mri.registration import align

    start, fixed = time.process_time(), load_image(template)
    alignment = align(load_image(scan), fixed)
    alignment.on(fixed)
    return time.process_time() - start, points @ alignment.transform[
        :3, :3
    ].T + alignment.transform[:3, 3]


def _antspyx(scan: Path, template: Path, points: np.ndarray) -> tuple[float, np.ndarray]:
    """N4, then Clinica's quick affine.

    N4 gets a mask and a mesh of one span, which spares it work: Clinica gives it no mask and a
    spline distance of 600 mm.
    """
    import ants

    start = time.process_time()
    image = ants.image_read(str(scan))
    mask = ants.get_mask(image, cleanup=0)
    corrected = ants.n4_bias_field_correction(image, mask, spline_param=[1, 1, 1])
    found = ants.registration(
        ants.image_read(str(template)),
        corrected,
        type_of_transform="antsRegistrationSyNQuick[a]",
        outprefix=str(scan.parent / "ants"),
    )
    seconds, lps = time.process_time() - start, np.array([-1, -1, 1])
    transform = ants.read_transform(found["fwdtransforms"][0])
    return seconds, lps * np.array([transform.apply_to_point(lps * point) for point in points])


def _confine(seconds: int) -> None:
    os.environ["ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS"] = "1"
    resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))


def time_registration(head: Path | None = None, limit: int = 600) -> list[Timing]:
    """Each tool's result on one input; a tool is ended after `limit` CPU seconds."""
    image = load_image(head or default_template())
    volume, target = Volume.of(image), Target.of(image)
    moved, truth = displaced(volume)
    points = positions(target.volume, target.brain)[::100]
    tools: dict[str, Tool] = {"latentbench": _ours}
    if importlib.util.find_spec("ants"):
        tools["antspyx"] = _antspyx
    timings = []
    with tempfile.TemporaryDirectory() as folder:
        files = Path(folder, "scan.nii"), Path(folder, "template.nii")
        for path, content in zip(files, (moved, volume), strict=True):
            write_nifti(path, content.data, content.affine)
        for name, tool in tools.items():
            with ProcessPoolExecutor(
                1, multiprocessing.get_context("spawn"), _confine, (limit,)
            ) as pool:
                try:
                    seconds, found = pool.submit(tool, *files, points[:, :3]).result()
                except BrokenProcessPool:
                    seconds, found = np.inf, np.full(3, np.nan)
            errors = np.linalg.norm(found - points @ truth[:3].T, axis=1)
            timings.append(Timing(name, seconds, float(errors.mean()), float(errors.max())))
    return timings


if __name__ == "__main__":
    print(*time_registration(Path(sys.argv[1]) if sys.argv[1:] else None), sep="\n")

"""Affine registration of a T1 scan to a template, by Gauss-Newton steps from coarse to fine.

Over points p in and just around the template's brain, it minimises

    Σ (gain(p) · scan(A p) + offset − template(p))²,

where the gain is a polynomial that absorbs the bias field. Nothing outside that region counts,
so either image may have a skull. The points are fixed, so a rerun gives the same result.
"""

from dataclasses import dataclass
from itertools import combinations_with_replacement, product

import numpy as np
from nibabel.spatialimages import SpatialImage
from scipy import linalg, ndimage
from scipy.spatial.transform import Rotation

from workflow_lib.mri.grids import reduced, reduction_affine
from workflow_lib.mri.images import Volume

WORKING_MM = 2.0  # finer voxels are averaged first
MARGIN_MM = 3.0  # the dark rim around the brain, which fixes its size
RIM_MM = 6.0  # of the brain, left out of the score
STARTS = 4
TOLERANCE_MM, MAX_STEPS = 0.02, 40

# Directions (k, 4, 4) in which a transform may change.
AFFINE = np.eye(16).reshape(16, 4, 4)[:12]
_TURNS = [AFFINE[4 * i + j] - AFFINE[4 * j + i] for i, j in ((0, 1), (0, 2), (1, 2))]
SIMILARITY = np.stack([*AFFINE[3::4], *_TURNS, np.diag([1.0, 1, 1, 0])])


@dataclass(frozen=True)
class Level:
    blur_mm: float  # a Gaussian's standard deviation
    points: int
    gain_degree: int


COARSE, FINER = Level(4, 2000, 1), (Level(2.5, 8000, 1), Level(1.2, 30000, 2))


def coarsened(volume: Volume, mm: float = WORKING_MM) -> Volume:
    """Averages over whole numbers of voxels, about `mm` across."""
    old = volume.data.shape
    new = np.maximum(old // np.maximum(np.round(mm / volume.spacing), 1).astype(int), 2).tolist()
    return Volume(reduced(volume.data, new), volume.affine @ reduction_affine(old, new))


def sample(volume: Volume, points: np.ndarray) -> np.ndarray:
    """Trilinear values (...) at homogeneous `points` (..., 4) in mm; zero outside the volume."""
    voxels = points @ np.linalg.inv(volume.affine)[:3].T
    return ndimage.map_coordinates(volume.data, np.moveaxis(voxels, -1, 0), order=1)


def positions(volume: Volume, where: np.ndarray) -> np.ndarray:
    """Homogeneous positions (n, 4) in mm of the voxels at which `where` is true."""
    return np.insert(np.argwhere(where), 3, 1, axis=1) @ volume.affine.T


def correlation(values: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Pearson's r between `values` (..., n) and `target` (n,); zero where they are constant."""
    values, target = values - values.mean(-1, keepdims=True), target - target.mean()
    size = np.linalg.norm(values, axis=-1) * np.linalg.norm(target)
    return values @ target / np.maximum(size, 1e-30)


def _normalised(volume: Volume) -> Volume:
    """Background at 0 and tissue near 1, with the brightest spots (fat, vessels) capped."""
    data = volume.data - np.percentile(volume.data, 5)
    tissue = np.median(data[data > data.mean()])
    return Volume(np.clip(data / tissue, 0, 2.5).astype(np.float32), volume.affine)


def _blurred(volume: Volume, mm: float) -> Volume:
    blurred = ndimage.gaussian_filter(volume.data, mm / volume.spacing, truncate=3)
    return Volume(blurred, volume.affine)


@dataclass(frozen=True)
class Target:
    """A template at the working resolution, and which of its voxels are brain."""

    volume: Volume
    brain: np.ndarray

    @classmethod
    def of(cls, template: SpatialImage, mask: SpatialImage | None = None) -> "Target":
        """Without a mask, the brain is the largest thick lump of tissue."""
        volume = _normalised(coarsened(Volume.of(template)))
        if mask is not None:
            everywhere = positions(volume, np.ones(volume.data.shape, bool))
            given = Volume.of(mask)
            brain = sample(given, everywhere).reshape(volume.data.shape) > given.data.max() / 2
        else:
            brain = _thick_lump(volume)
        if brain.sum() < 100:
            raise ValueError("no brain was found in the template, or its mask lies elsewhere")
        return cls(volume, brain)

    def score(self, scan: Volume, transform: np.ndarray, bias: Volume | None = None) -> float:
        """The correlation of the aligned scan with the template, well inside the brain.

        The outline is left out: any lump of the right shape would match it.
        """
        inner = ~_grown(~self.brain, RIM_MM, self.volume.spacing)
        points = positions(self.volume, inner)
        values = sample(scan, points @ transform.T) / (sample(bias, points) if bias else 1)
        return float(correlation(values, self.volume.data[inner]))


def _grown(region: np.ndarray, mm: float, spacing: np.ndarray) -> np.ndarray:
    reach = (mm // spacing).astype(int)
    offsets = np.moveaxis(np.indices(2 * reach + 1), 0, -1) - reach
    return ndimage.binary_dilation(region, np.linalg.norm(offsets * spacing, axis=-1) <= mm)


def _thick_lump(volume: Volume) -> np.ndarray:
    core = ~_grown(volume.data < 0.65, 6, volume.spacing)  # cuts the bridges to scalp and neck
    lumps, _ = ndimage.label(core)
    largest = lumps == 1 + np.bincount(lumps[core], minlength=2)[1:].argmax()
    swollen = _grown(_grown(largest, 6, volume.spacing), 6, volume.spacing)
    closed = ~_grown(~swollen, 4, volume.spacing)
    return ndimage.binary_fill_holes(closed)


class _Problem:
    """One level's least-squares problem. Points are relative to the brain's centre."""

    def __init__(self, scan: Volume, template: Volume, region: np.ndarray, level: Level) -> None:
        points = positions(template, region)
        self.centre = points.mean(0)[:3]
        rng = np.random.default_rng(0)
        points = points[np.sort(rng.permutation(len(points))[: level.points])]
        # Off the voxel centres, or interpolation would favour transforms that hit them.
        points[:, :3] += rng.uniform(-0.5, 0.5, (len(points), 3)) @ template.affine[:3, :3].T
        self.wanted = sample(_blurred(template, level.blur_mm), points)
        self.points = points - [*self.centre, 0]
        self.scan = _blurred(scan, level.blur_mm)
        self.slopes = [Volume(slope, scan.affine) for slope in np.gradient(self.scan.data)]
        powers = combinations_with_replacement(
            (self.points / [100, 100, 100, 1]).T, level.gain_degree
        )
        self.gains = np.stack([np.prod(factors, axis=0) for factors in powers], axis=1)

    def fit(self, transform: np.ndarray, directions: np.ndarray) -> tuple[float, np.ndarray]:
        """The mean squared residual, and the transform, after steps along `directions`."""
        flat = directions[:, :3].reshape(-1, 12).T
        for _ in range(MAX_STEPS):
            moved = self.points @ transform.T
            model = np.insert(self.gains * sample(self.scan, moved)[:, None], 0, 1, axis=1)
            weights = _least_squares(model, self.wanted)
            residual = self.wanted - model @ weights
            to_voxels = np.linalg.solve(self.scan.affine, transform)[:3, :3]
            slope = np.stack([sample(along, moved) for along in self.slopes], 1) @ to_voxels
            slope *= (self.gains @ weights[1:])[:, None]
            jacobian = (slope[:, :, None] * self.points[:, None]).reshape(-1, 12) @ flat
            step = _least_squares(np.hstack([jacobian, model]), residual)[: len(directions)]
            change = np.tensordot(step, directions, 1)
            motion = np.sqrt(np.square(self.points @ change.T).sum(1).mean())
            transform = transform @ linalg.expm(change / max(1, motion / 5))  # 5 mm at most
            if motion < TOLERANCE_MM:
                break
        return float(np.square(residual).mean()), transform


def _least_squares(design: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.linalg.lstsq(design.T @ design, design.T @ values)[0]


def _starts(problem: _Problem) -> np.ndarray:
    """The best of many poses about the scan's centre of mass, which a neck pulls down."""
    scan = problem.scan
    centre = scan.affine[:3] @ [*ndimage.center_of_mass(scan.data), 1]
    shifts = np.array(list(product([0], range(-30, 31, 10), range(-10, 71, 10))))
    starts, scores = [], []
    for pitch in range(-40, 41, 20):
        poses = np.tile(np.eye(4), (len(shifts), 1, 1))
        # The MNI brain is a tenth larger than most.
        poses[:, :3, :3] = 0.92 * Rotation.from_euler("x", pitch, degrees=True).as_matrix()
        poses[:, :3, 3] = centre + shifts
        match = correlation(sample(scan, problem.points @ poses.mT), problem.wanted)
        starts.append(poses[match.argmax()])
        scores.append(match.max())
    return np.array(starts)[np.argsort(scores)[-STARTS:]]


def fit_affine(scan: Volume, target: Target) -> np.ndarray:
    """The transform (4, 4) from a position in the template to the same place in the scan, in mm."""
    scan, template = _normalised(coarsened(scan)), target.volume
    region = _grown(target.brain, max(MARGIN_MM, template.spacing.max()), template.spacing)
    problem = _Problem(scan, template, region, COARSE)
    fits = [problem.fit(start, SIMILARITY) for start in _starts(problem)]
    _, transform = min(fits, key=lambda fit: fit[0])
    for level in FINER:
        _, transform = _Problem(scan, template, region, level).fit(transform, AFFINE)
    transform[:3, 3] -= transform[:3, :3] @ problem.centre
    return transform

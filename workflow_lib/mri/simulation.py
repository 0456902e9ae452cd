"""A cohort simulated from the template, in which the disease and its strength are known.

Each person is the template under a smooth random warp, times a bias field, plus noise. Atrophy
widens the lateral ventricles and darkens the hippocampi. Everyone has some, more with age;
patients have more. Age, sex and site are drawn without regard to the label.
"""

from collections.abc import Container, Iterator

import numpy as np
from scipy import ndimage

from workflow_lib.mri.grids import along_axes, crop_affine, reduced, unit_range
from workflow_lib.mri.images import Volume, default_template, load_image
from workflow_lib.mri.records import Record
from workflow_lib.mri.settings import Simulation, Sizes

SITES = {"A": 0.9, "B": 1.0, "C": 1.1}  # each scanner's contrast, as a power of the intensity
WARP_MM, BIAS, NOISE = 1.5, 0.04, 0.02  # standard deviations
SPREAD = 0.25  # of atrophy between people, where the disease at strength 1 adds 1
# Centres and widths in MNI mm.
VENTRICLES = ((0, -12, 16), (22, 34, 16))
HIPPOCAMPI = (((-27, -20, -16), (9, 15, 9)), ((27, -20, -16), (9, 15, 9)))


def simulated_people(settings: Simulation) -> list[Record]:
    people = []
    for index in range(settings.size):
        rng = np.random.default_rng([settings.seed, index, 0])
        people.append(
            Record(
                participant=f"sim{settings.seed}-{index:04d}",
                label=("control", "atrophy")[index % 2],
                positive=index % 2,
                age=round(float(np.clip(rng.normal(74, 7), 55, 95)), 1),
                sex=str(rng.choice(["F", "M"])),
                site=str(rng.choice(list(SITES))),
            )
        )
    return people


def _smooth_field(rng: np.random.Generator, shape: tuple[int, ...], knots: int) -> np.ndarray:
    """A Gaussian field of unit variance, with about `knots` independent values along an axis."""
    bases = []
    for size in shape:
        basis = np.exp(-((np.linspace(0, knots - 1, size)[:, None] - np.arange(knots)) ** 2))
        bases.append(basis / np.linalg.norm(basis, axis=1, keepdims=True))
    return along_axes(rng.standard_normal((knots,) * 3, np.float32), bases)


def simulated_scans(
    settings: Simulation, sizes: Sizes, rows: Container[int] | None = None
) -> Iterator[list[np.ndarray]]:
    """The x, and x_full if kept, of all `simulated_people` or of those at `rows`."""
    shapes = [sizes.shape, sizes.full_shape][: 1 + sizes.keep_full]
    shape, affine = shapes[-1], crop_affine(sizes.crop, shapes[-1])
    template = Volume.of(load_image(default_template()))
    to_template = np.linalg.inv(template.affine) @ crop_affine(sizes.crop)
    cropped = ndimage.affine_transform(
        template.data, np.diag(to_template)[:3], to_template[:3, 3], sizes.crop.size, order=0
    )
    brain = unit_range(reduced(cropped, shape))

    def column(values: object) -> np.ndarray:
        return np.asarray(values, np.float32).reshape(3, 1, 1, 1)

    voxels, spacing = np.indices(shape, np.float32), column(np.diag(affine)[:3])
    world = voxels * spacing + column(affine[:3, 3])

    def bump(centre: tuple[int, ...], width: tuple[int, ...]) -> np.ndarray:
        return np.exp(-(((world - column(centre)) / column(width)) ** 2).sum(0) / 2)

    # Reading the template nearer to the ventricles' centre magnifies them.
    widening = -0.2 * (world - column(VENTRICLES[0])) * bump(*VENTRICLES)
    darkening = 0.25 * sum(bump(*side) for side in HIPPOCAMPI)
    for index, person in enumerate(simulated_people(settings)):
        if rows is not None and index not in rows:
            continue
        rng = np.random.default_rng([settings.seed, index, 1])
        ageing = 0.015 * ((person.age or 74) - 74) + rng.normal(0, SPREAD)
        atrophy = ageing + settings.atrophy * person.positive
        warp = WARP_MM * np.stack([_smooth_field(rng, shape, 7) for _ in range(3)])
        tissue = brain * np.clip(1 - atrophy * darkening, 0, None)
        scan = ndimage.map_coordinates(
            tissue, voxels + (warp + atrophy * widening) / spacing, order=1
        )
        scan = scan ** SITES[person.site] * np.exp(BIAS * _smooth_field(rng, shape, 3))
        scan = np.abs(scan + NOISE * rng.standard_normal(shape, np.float32))
        yield [unit_range(reduced(scan, size)) for size in shapes]

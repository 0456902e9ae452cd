"""The lecture's small training sets, each with held-out images of the same classes."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from workflow_lib.data.idx import read_idx
from workflow_lib.data.splits import Samples, Splits, draw_per_class

SIDE = 28
RADII = (4.0, 13.0)  # outer, in pixels
THICKNESS = (1.5, 5.0)  # of a ring
SMALLEST_HOLE = 2.0
HELD_OUT = 1000  # images, at most


def discs_and_rings(count: int, rng: np.random.Generator) -> Samples:
    """Simulated binary images: centred discs (label 0) and rings (label 1), in equal numbers."""
    labels = np.arange(count) % 2
    outer = rng.uniform(*RADII, count)
    thickness = rng.uniform(THICKNESS[0], np.minimum(THICKNESS[1], outer - SMALLEST_HOLE))
    inner = labels * (outer - thickness)
    radius = np.hypot(*(np.indices((SIDE, SIDE)) - (SIDE - 1) / 2))
    images = (inner[:, None, None] <= radius) & (radius <= outer[:, None, None])
    return Samples(images.astype(np.float32), labels)


def simulated_set(size: int, seed: int) -> Splits:
    """Discs and rings. The family is small, so the held-out images nearly cover it."""
    rng = np.random.default_rng(seed)
    return Splits(discs_and_rings(size, rng), discs_and_rings(HELD_OUT, rng))


def real_set(
    source: Splits, classes: Sequence[int], size: int, seed: int, published: Path | None = None
) -> Splits:
    """A training set from the source's test split, as in the lecture; the rest is held out.

    It has `size` // classes images a class, unless `published` names the authors' own set: a CSV
    file of test rows, or an IDX file of transposed images of one class. Held-out images come from
    the source's training split, less any copy of an image that is trained on.
    """
    rng = np.random.default_rng(seed)
    if published is None:
        pool = source.test.of_classes(classes)
        train = pool.take(draw_per_class(pool.y, size // len(classes), rng).ravel())
    elif published.suffix == ".csv":
        train = source.test.take(np.loadtxt(published, int, delimiter=",", skiprows=1, usecols=0))
    else:
        images = read_idx(published).transpose(0, 2, 1).astype(np.float32, order="C") / 255
        train = Samples(images, np.full(len(images), classes[0]))
    if set(train.y.tolist()) != set(classes):
        raise ValueError(f"{published} should hold the classes {sorted(classes)}")
    others, seen = source.train.of_classes(classes), {image.tobytes() for image in train.x}
    unseen = np.flatnonzero([image.tobytes() not in seen for image in others.x])
    return Splits(train, others.take(rng.permutation(unseen)[:HELD_OUT]))

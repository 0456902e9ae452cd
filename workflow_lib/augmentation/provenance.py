"""Which samples a split holds and a generator has seen, by content.

A sample is known by a digest of its values, so one under another name or label is still found.
"""

import hashlib
from collections.abc import Iterable

import numpy as np

from workflow_lib.data.settings import DataError


class LeakError(DataError):
    """Something fitted has seen, or would see, samples that score it."""


def digest(sample: np.ndarray) -> str:
    values = np.ascontiguousarray(sample, np.float32) + np.float32(0)  # −0 becomes 0
    return hashlib.blake2b(values.data, digest_size=12).hexdigest()


def digests(x: np.ndarray) -> set[str]:
    return set(map(digest, x))


def check_seen(name: str, seen: Iterable[str], train: np.ndarray) -> None:
    """Refuse a generator with no record, or one that has `seen` anything but `train`."""
    if not (seen := set(seen)):
        raise LeakError(f"generator {name} has no record of the samples that it was fitted to")
    if foreign := seen - digests(train):
        raise LeakError(f"generator {name} saw {len(foreign)} samples outside the training split")

"""The same scan under two names, whatever its file format, orientation or intensity scale."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
from scipy import ndimage

from workflow_lib.mri.grids import reduced
from workflow_lib.mri.records import Record

IDENTICAL = 0.99999  # a correlation that only rounding explains
ALIKE = 0.85  # a copy that was resampled or compressed, or a rescan, is above this...
STANDS_OUT = 0.25  # ...and its 1 − r is below this share of that between close strangers
BLOCK = 256


def signature(scan: np.ndarray) -> np.ndarray:
    """Fine detail at some 1,300 places, with mean 0 and norm 1; it flips as the scan does."""
    size, kept = (43, slice(6, 37, 3)) if scan.ndim == 3 else (37, slice(None))
    small = reduced(scan, (size,) * scan.ndim, whole=True)
    detail = (small - ndimage.gaussian_filter(small, 1))[(kept,) * scan.ndim]
    detail = detail - detail.mean()
    return detail / max(np.linalg.norm(detail), np.float32(1e-30))


def _turned(signatures: np.ndarray) -> Iterator[np.ndarray]:
    for steps in product((1, -1), repeat=signatures.ndim - 1):
        flipped = signatures[(slice(None), *(slice(None, None, step) for step in steps))]
        yield from (flipped, flipped.mT) if len(steps) == 2 else (flipped,)


def alike(signatures: Sequence[np.ndarray]) -> list[tuple[int, int, float]]:
    """Pairs (earlier, later, correlation) that show one brain."""
    if (count := len(signatures)) < 2:
        return []
    flat, rank = np.reshape(signatures, (count, -1)), min(3, count - 1)
    strangers, candidates = [], []
    for start in range(0, count, BLOCK):
        block = np.array(signatures[start : start + BLOCK])
        match = np.full((len(block), count), -1, np.float32)
        for turned in _turned(block):
            np.maximum(match, turned.reshape(len(block), -1) @ flat.T, out=match)
        np.fill_diagonal(match[:, start:], -1)
        strangers += list(np.partition(match, -rank)[:, -rank])
        for later, row in enumerate(match, start):
            if later and row[earlier := int(row[:later].argmax())] > ALIKE:
                candidates.append((earlier, later, float(row[earlier])))
    limit = min(IDENTICAL, 1 - STANDS_OUT * (1 - np.median(strangers)))
    return [pair for pair in candidates if pair[2] > limit]


def shared_scans(first: np.ndarray, second: np.ndarray) -> list[tuple[int, int]]:
    """Rows (i, j) at which two cohorts' `x` show the same brain."""
    pairs = alike([signature(scan) for x in (first, second) for scan in x])
    return [(i, j - len(first)) for i, j, _ in pairs if i < len(first) <= j]


def without_duplicates(
    records: Sequence[Record], signatures: dict[int, np.ndarray]
) -> list[Record]:
    """The later of two like scans becomes a problem, and so does the first if labels differ.

    Overrides that include both let twins pass, but never one scan twice.
    """
    records, rows = list(records), list(signatures)
    for i, j, match in alike(list(signatures.values())):
        first, second = records[rows[i]], records[rows[j]]
        if first.forced and second.forced and match < IDENTICAL:
            continue
        what = "the same scan" if match > IDENTICAL else f"the same brain (r = {match:.3f})"
        records[rows[j]] = second.left_out(f"duplicate: {what} as {first.name}", problem=True)
        if first.label != second.label:
            reason = f"duplicate: {what} as {second.name}, which has another label"
            records[rows[i]] = first.left_out(reason, problem=True)
    return records

"""The check before any heavy job, and the decision on each scan after it."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from workflow_lib.mri.acquisitions import WHOLE_HEAD
from workflow_lib.mri.affine_fit import correlation
from workflow_lib.mri.duplicates import signature, without_duplicates
from workflow_lib.mri.images import (
    BlankScan,
    Volume,
    header_doubt,
    holds_a_head,
    load_image,
    read_slice,
)
from workflow_lib.mri.records import Kind, Record
from workflow_lib.mri.settings import Crop
from workflow_lib.runtime import progress

BRAIN_LITRES = 2.25  # more tissue than this is a whole head; the MNI brain, a large one, has 1.9


def covers(volume: Volume, crop: Crop) -> bool:
    """Whether the crop lies inside the volume, give or take half a millimetre."""
    corners = np.array(crop.origin) + np.array(list(np.ndindex(2, 2, 2))) * np.subtract(
        crop.size, 1
    )
    voxels = np.linalg.solve(volume.affine, np.insert(corners, 3, 1, axis=1).T)[:3].T
    slack = 0.5 + 0.5 / volume.spacing - 1e-3
    return bool(((voxels > -slack) & (voxels < np.array(volume.data.shape) - 1 + slack)).all())


def tissue_litres(volume: Volume) -> float:
    data = volume.data[::2, ::2, ::2]
    data = data - np.percentile(data, 5)
    tissue = data > np.median(data[data >= data.mean()]) / 4
    return float(8 * tissue.sum() * abs(np.linalg.det(volume.affine)) / 1e6)


def _opened(record: Record, path: Path, kind: Kind, crop: Crop) -> tuple[Record, np.ndarray]:
    if kind == "slices":
        data, note = read_slice(path)
        return record.updated(note=note), data
    volume = Volume.of(image := load_image(path))
    if not holds_a_head(volume.data.shape, volume.affine):
        sides = " × ".join(f"{side:.3g}" for side in volume.spacing * volume.data.shape)
        raise ValueError(f"its header makes it {sides} mm; correct its voxel sizes or their unit")
    if kind == "caps" and not covers(volume, crop):
        raise ValueError(f"its grid {image.shape} does not cover the crop {crop.size}")
    head = tissue_litres(volume) > BRAIN_LITRES and not record.forced
    marks = record.marks + (WHOLE_HEAD,) * head
    return record.updated(doubt=header_doubt(image), note=volume.note, marks=marks), volume.data


def checked(
    records: Sequence[Record], files: dict[int, Path], kind: Kind, crop: Crop
) -> list[Record]:
    """Open each of the `files`, keyed by row of `records`, and note what is wrong with it."""
    records, signatures = list(records), {}
    for row in progress(files, "Checking scans"):
        try:
            records[row], data = _opened(records[row], files[row], kind, crop)
            signatures[row] = signature(data)
        except BlankScan as error:
            records[row] = records[row].left_out(str(error))
        except ValueError as error:
            records[row] = records[row].left_out(f"unreadable: {error}", problem=True)
    return without_duplicates(records, signatures)


def judged(record: Record, score: float, exclude_below: float, review_below: float) -> Record:
    record = record.updated(score=score)
    if score >= max(exclude_below, review_below):
        return record
    if record.forced:
        return record.updated(doubt="a low score, but the overrides include it")
    if not score >= exclude_below:  # also if it is not a number
        return record.left_out(f"quality score below {exclude_below:g}")
    return record.updated(
        doubt="; ".join(filter(None, [f"score below {review_below:g}", record.doubt]))
    )


def scored_by_likeness(
    records: Sequence[Record], rows: Sequence[int], scan: Callable[[int], np.ndarray]
) -> list[Record]:
    """For scans without a template: each of `rows` gets its correlation with their mean."""
    records, mean = list(records), np.ravel(sum(map(scan, rows)))
    for row in rows:
        records[row] = records[row].updated(score=float(correlation(scan(row).ravel(), mean)))
    return records


def quality_table(records: Sequence[Record]) -> pd.DataFrame:
    rows = [
        {
            "participant": record.participant,
            "session": record.session,
            "file": record.file,
            "label": record.label,
            "decision": "exclude" if record.reason else "review" if record.doubt else "keep",
            "score": np.nan if record.score is None else round(record.score, 3),
            "reason": record.reason or "; ".join(filter(None, [record.doubt, record.note])),
        }
        for record in records
    ]
    return pd.DataFrame(rows)

"""The check before any heavy job, and the decision on each scan after it."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from workflow_lib.mri.duplicates import signature, without_duplicates
from workflow_lib.mri.images import BlankScan, Volume, header_doubt, load_image, read_slice
from workflow_lib.mri.records import Kind, Record
from workflow_lib.mri.settings import Crop
from workflow_lib.runtime import progress


def covers(volume: Volume, crop: Crop) -> bool:
    """Whether the crop lies inside the volume, give or take half a millimetre."""
    corners = np.array(crop.origin) + np.array(list(np.ndindex(2, 2, 2))) * np.subtract(
        crop.size, 1
    )
    voxels = np.linalg.solve(volume.affine, np.insert(corners, 3, 1, axis=1).T)[:3].T
    slack = 0.5 + 0.5 / volume.spacing - 1e-3
    return bool(((voxels > -slack) & (voxels < np.array(volume.data.shape) - 1 + slack)).all())


def checked(
    records: Sequence[Record], files: dict[int, Path], kind: Kind, crop: Crop
) -> list[Record]:
    """Open each of the `files`, keyed by row of `records`, and note what is wrong with it."""
    records, signatures = list(records), {}
    for row in progress(files, "Checking scans"):
        try:
            if kind == "slices":
                data = read_slice(files[row])
            else:
                volume = Volume.of(image := load_image(files[row]))
                if kind == "caps" and not covers(volume, crop):
                    raise ValueError(f"its grid {image.shape} does not cover the crop {crop.size}")
                data, records[row] = volume.data, records[row].updated(doubt=header_doubt(image))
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


def quality_table(records: Sequence[Record]) -> pd.DataFrame:
    rows = [
        {
            "participant": record.participant,
            "session": record.session,
            "file": record.file,
            "label": record.label,
            "decision": "exclude" if record.reason else "review" if record.doubt else "keep",
            "score": np.nan if record.score is None else round(record.score, 3),
            "reason": record.reason or record.doubt,
        }
        for record in records
    ]
    return pd.DataFrame(rows)

"""Judge each prepared scan, and stack those that pass into the cohort's arrays."""

import json
from pathlib import Path

import numpy as np

from workflow_lib.data.settings import DataError
from workflow_lib.mri.acquisitions import refuse_confounds
from workflow_lib.mri.cohort import write_arrays, write_tables
from workflow_lib.mri.duplicates import signature, without_duplicates
from workflow_lib.mri.grids import Grid
from workflow_lib.mri.images import Volume, load_image, read_slice, write_nifti
from workflow_lib.mri.preprocessing import MASK, TEMPLATE, prepare_slice
from workflow_lib.mri.quality import judged, quality_table, scored_by_likeness
from workflow_lib.mri.records import Kind, Record, common_reasons, refuse_problems
from workflow_lib.mri.settings import Sizes
from workflow_lib.studies.shared.quality_page import write_quality_page


def main(
    out: Path,
    title: str,
    check: Path,
    scans: dict[int, Path],  # by row of the records: a job's folder, or a slice's file
    kind: Kind,
    sizes: Sizes,
    template: Path | None,
    mask: Path | None,
    thresholds: tuple[float, float],
    skip_problems: bool,
) -> None:
    records = [Record(**values) for values in json.loads((check / "records.json").read_bytes())]
    shown = [row for row in scans if not records[row].reason]

    def arrays(row: int, full: bool = sizes.keep_full) -> list[np.ndarray]:
        if kind != "slices":
            return [np.load(scans[row] / name) for name in ("x.npy", "x_full.npy")[: 1 + full]]
        full_shape = read_slice(scans[shown[0]])[0].shape if full else None
        return [x for x in prepare_slice(scans[row], sizes, full_shape)[:2] if x is not None]

    def scan(row: int) -> np.ndarray:
        return arrays(row, False)[0]

    if kind == "slices":
        records = scored_by_likeness(records, shown, scan)
    else:
        for row in shown:
            outcome = json.loads((scans[row] / "outcome.json").read_bytes())
            records[row] = (
                judged(records[row], outcome["score"], *thresholds)
                if "score" in outcome
                else records[row].left_out(f"preprocessing failed: {outcome['reason']}")
            )
        shown = [row for row in shown if records[row].score is not None]
        # On one grid, a copy shows even if it was cropped, turned or resampled.
        passed = {row: signature(scan(row)) for row in shown if not records[row].reason}
        records = without_duplicates(records, passed)
    if not skip_problems:
        refuse_problems(records)
    if not (kept := [row for row in shown if not records[row].reason]):
        raise SystemExit(
            f"No scan is left: {common_reasons(records)}. To look at scans with low scores, set "
            "preprocessing.exclude_below to -1."
        )
    try:
        refuse_confounds([records[row] for row in kept])
    except DataError as error:
        raise SystemExit(f"{title}: {error}.") from None

    quality = quality_table(records)
    grid = Grid.of(title, kind, sizes)
    write_arrays(out, len(kept), map(arrays, kept))
    write_tables(out, grid, [records[row] for row in kept], quality)
    write_quality_page(out / "local", grid, quality, scan, None if kind == "slices" else thresholds)
    for name, path in ((TEMPLATE, template), (MASK, mask)):
        if path:
            volume = Volume.of(load_image(path))
            write_nifti(out / name, volume.data, volume.affine)
    print(f"{title}: {len(kept)} of {len(records)} scans are used")

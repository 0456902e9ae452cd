"""Simulate a cohort with known atrophy."""

from pathlib import Path

import numpy as np

from workflow_lib.mri.cohort import write_arrays, write_tables
from workflow_lib.mri.grids import Grid
from workflow_lib.mri.quality import quality_table, scored_by_likeness
from workflow_lib.mri.records import common_reasons, refuse_problems
from workflow_lib.mri.selection import overruled
from workflow_lib.mri.settings import Simulation, Sizes
from workflow_lib.mri.simulation import simulated_people, simulated_scans
from workflow_lib.studies.shared.quality_page import write_quality_page


def main(
    out: Path, title: str, simulation: Simulation, sizes: Sizes, overrides: Path | None = None
) -> None:
    records = overruled(simulated_people(simulation), overrides)
    refuse_problems(records)
    if not (kept := [row for row, record in enumerate(records) if not record.reason]):
        raise SystemExit(f"No scan is left: {common_reasons(records)}")
    write_arrays(out, len(kept), simulated_scans(simulation, sizes, kept))
    x = dict(zip(kept, np.load(out / "x.npy", mmap_mode="r"), strict=True))
    records = scored_by_likeness(records, kept, x.__getitem__)
    grid, quality = Grid.of(title, "registered", sizes, simulated=True), quality_table(records)
    write_tables(out, grid, [records[row] for row in kept], quality)
    write_quality_page(out / "local", grid, quality, x.__getitem__)

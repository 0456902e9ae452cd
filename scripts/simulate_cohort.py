"""Simulate a cohort with known atrophy."""

from functools import partial
from pathlib import Path

import numpy as np

from workflow_lib.mri.cohort import Cohort, Grid, write_cohort
from workflow_lib.mri.quality import quality_table
from workflow_lib.mri.settings import Simulation, Sizes
from workflow_lib.mri.simulation import simulated_people, simulated_scans
from workflow_lib.report.quality import write_quality_page

SHOWN = 24


def main(out: Path, title: str, simulation: Simulation, sizes: Sizes) -> None:
    people = simulated_people(simulation)
    grid, quality = Grid.of(title, "registered", sizes, simulated=True), quality_table(people)
    write_cohort(out, grid, people, simulated_scans(simulation, sizes), quality)
    shown = {row: partial(np.array, x) for row, x in enumerate(Cohort.load(out).x[:SHOWN])}
    write_quality_page(out / "local", title, quality, shown)

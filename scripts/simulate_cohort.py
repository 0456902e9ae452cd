"""Simulate a cohort with known atrophy."""

from pathlib import Path

from workflow_lib.mri.cohort import Cohort, write_cohort
from workflow_lib.mri.grids import Grid
from workflow_lib.mri.quality import quality_table
from workflow_lib.mri.settings import Simulation, Sizes
from workflow_lib.mri.simulation import simulated_people, simulated_scans
from workflow_lib.studies.shared.quality_page import write_quality_page

SHOWN = 24


def main(out: Path, title: str, simulation: Simulation, sizes: Sizes) -> None:
    people = simulated_people(simulation)
    grid, quality = Grid.of(title, "registered", sizes, simulated=True), quality_table(people)
    write_cohort(out, grid, people, simulated_scans(simulation, sizes), quality)
    x = Cohort.load(out).x[:SHOWN]
    write_quality_page(out / "local", title, quality, range(len(x)), lambda row: x[row])

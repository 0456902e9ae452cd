"""The cortex study's findings, tables and claims."""

import json
from collections.abc import Sequence
from pathlib import Path

from workflow_lib.evaluation.claims import StudyRun
from workflow_lib.evaluation.rows import read_rows
from workflow_lib.report.writer import write_section
from workflow_lib.studies.land.exhibits import add_answers, add_mixtures, by_repeat
from workflow_lib.studies.land.settings import CLASSIFIER, GMM, LAND

# Claims that are judged by LAND's value of a measure minus the GMM's.
DIFFERENCES = {
    "land_adapts": "log-likelihood",
    "components_uncover": "ARI",
    "means_denser": "log magnification at means",
    "principal_geodesics": "variance on leading curves",
}
SOURCES = {
    "densities": "Paper, Fig. 6",
    "components": "Paper, Fig. 12",
    "principal_geodesics": "Paper, Fig. 13",
}


def main(out: Path, study: StudyRun, cells: Path, subset: bool, mixtures: Sequence[Path]) -> None:
    rows = read_rows(mixtures)
    stand_in = "the table holds 4,000 of the source's 19,972 genes" if subset else None
    with write_section(out, study, rows) as section:
        add_answers(section, rows)
        names = json.loads((cells / "types.json").read_bytes())
        add_mixtures(section, rows, mixtures, names, sources=SOURCES)
        if CLASSIFIER in (accuracy := by_repeat(rows, "accuracy")):
            section.claim("clustered", accuracy[CLASSIFIER], stand_in=stand_in)
        shift = by_repeat(rows, "shift of means")[LAND.name]
        section.claim("means_differ", shift, stand_in=stand_in)
        for key, measure in DIFFERENCES.items():
            values = by_repeat(rows, measure)
            section.claim(key, values[LAND.name] - values[GMM.name], stand_in=stand_in)

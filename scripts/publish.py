"""Put some studies into results/, and write the page of all that are there."""

from pathlib import Path
from typing import Any

from workflow_lib.evaluation.claims import About
from workflow_lib.pipeline.jobs import final_name
from workflow_lib.pipeline.publication import KEPT, PAGE, PAGE_FILES, open_ledger
from workflow_lib.report.page import write_page
from workflow_lib.report.record import Published, Reference
from workflow_lib.report.section import Section


def main(
    out: Path,
    sections: dict[str, Path],
    catalogue: list[About],
    references: dict[str, Path],
    config: dict[str, Any],
    inputs: list[str],
    assets: Path,
) -> None:
    """`inputs` are the user's files in results/ that jobs read; `assets` holds the template."""
    protected = [Path(path).resolve() for path in inputs]
    with open_ledger() as ledger:
        for name, section in sections.items():
            ledger.add(name, section, str(final_name(out)), config, protected)
        shown = {one.name: ledger.studies[one.name] for one in catalogue if ledger.whole(one.name)}
        studies = [
            Published(Section.load(KEPT / name), KEPT / name, entry.made, entry.config)
            for name, entry in shown.items()
        ]
        known = {name: Reference.load(folder) for name, folder in references.items()}
        write_page(out, studies, catalogue, known, config, assets)
        ledger.place(PAGE, {name: out / name for name in PAGE_FILES}, protected)
    for note in ledger.notes:
        print(note)

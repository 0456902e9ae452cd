"""The published studies as data: claims.csv and run.json, written and read."""

import csv
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from workflow_lib.evaluation.claims import About, ClaimRow
from workflow_lib.report.section import Section
from workflow_lib.report.tables import write_csv


@dataclass(frozen=True)
class Published:
    """A study in results/, with the run that made it."""

    section: Section
    folder: Path  # of its tables and figures
    made: str
    config: Mapping[str, Any]

    @property
    def about(self) -> About:
        return self.section.study.about


@dataclass(frozen=True)
class Reference:
    """What a committed folder of reference results says."""

    findings: list[str]  # the first answers the study's question
    claims: dict[str, ClaimRow]  # by their text
    seconds: float | None  # of CPU time

    @classmethod
    def load(cls, folder: Path) -> "Reference":
        def lines(name: str) -> list[str]:
            return (folder / name).read_text(encoding="utf-8").splitlines()

        rows = (ClaimRow.model_validate(row) for row in csv.DictReader(lines("claims.csv")))
        origin = json.loads((folder / "run.json").read_bytes()).get("origin", {})
        findings = [line[2:] for line in lines("README.md") if line.startswith("- ")]
        return cls(findings, {row.claim: row for row in rows}, origin.get("CPU seconds"))


def write_claims(claims: Sequence[ClaimRow], path: Path) -> None:
    write_csv(
        pd.DataFrame([c.model_dump() for c in claims], columns=list(ClaimRow.model_fields)), path
    )


def write_record(
    studies: Sequence[Published], config: Mapping[str, Any], path: Path, **more: Any
) -> None:
    """What is needed to repeat each run: config, settings, data checksums, hardware and versions."""
    records = {
        one.about.name: one.section.study.model_dump(exclude={"about", "failures"})
        | {"machines": one.section.machines, "made": one.made, "config": one.config}
        | ({"not run": one.section.failures} if one.section.failures else {})
        for one in studies
    }
    text = json.dumps({"config": config, "studies": records, **more}, indent=1, ensure_ascii=False)
    path.write_text(text + "\n", encoding="utf-8")

"""The self-contained report page, and the files published beside it."""

import base64
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, StrictUndefined

from workflow_lib.evaluation.claims import RULE, About, ClaimRow
from workflow_lib.report.section import Section
from workflow_lib.report.tables import write_csv


def write_claims(claims: Sequence[ClaimRow], path: Path) -> None:
    write_csv(
        pd.DataFrame([c.model_dump() for c in claims], columns=list(ClaimRow.model_fields)), path
    )


@dataclass(frozen=True)
class Published:
    """A study in results/, with the run that made it."""

    section: Section
    folder: Path  # of its tables and figures
    made: str
    config: Mapping[str, Any]


def write_record(
    studies: Sequence[Published], config: Mapping[str, Any], path: Path, **more: Any
) -> None:
    """What is needed to repeat each run: config, settings, data checksums, hardware and versions."""
    records = {
        one.section.study.about.name: one.section.study.model_dump(exclude={"about", "failures"})
        | {"machines": one.section.machines, "made": one.made, "config": one.config}
        | ({"not run": one.section.failures} if one.section.failures else {})
        for one in studies
    }
    text = json.dumps({"config": config, "studies": records, **more}, indent=1, ensure_ascii=False)
    path.write_text(text + "\n", encoding="utf-8")


def write_page(
    out: Path,
    studies: Sequence[Published],
    catalogue: Sequence[About],
    config: Mapping[str, Any],
    assets: Path,
) -> None:
    """Write report.html, claims.csv and run.json. `config` is that of the latest run."""
    sections = [one.section for one in studies]
    runs = {one.section.study.about.name: one for one in studies}
    skipped = [about for about in catalogue if about.name not in runs]
    claims = [claim for section in sections for claim in section.claims]
    of_sources = bool(claims)  # or else the page is about the user's data alone
    claims += [ClaimRow.of(claim) for study in skipped for claim in study.claims.values()]
    write_claims(claims, out / "claims.csv")
    write_record(studies, config, out / "run.json")

    def picture(study: str, name: str) -> str:
        file = runs[study].folder / "figures" / f"{name}.png"
        return base64.b64encode(file.read_bytes()).decode()

    pages = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    page = pages.from_string((assets / "page.html").read_text(encoding="utf-8")).render(
        sections=sections,
        runs=runs,
        skipped=skipped if of_sources else [],
        scales={section.study.scale for section in sections},
        verdicts=Counter(claim.verdict for claim in claims if of_sources),
        rule=RULE,
        picture=picture,
    )
    (out / "report.html").write_text(page, encoding="utf-8")

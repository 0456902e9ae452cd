"""The self-contained report page, and the files published beside it."""

import base64
import json
import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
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


def write_record(sections: Sequence[Section], config: Mapping[str, Any], path: Path) -> None:
    """What is needed to repeat a run: config, settings, data checksums, hardware and versions."""
    studies = {
        s.study.about.name: s.study.model_dump(exclude={"about", "failures"})
        | {"machines": s.machines}
        | ({"not run": s.failures} if s.failures else {})
        for s in sections
    }
    text = json.dumps({"config": config, "studies": studies}, indent=1, ensure_ascii=False)
    path.write_text(text + "\n", encoding="utf-8")


def publish(
    results: Path,
    folders: Sequence[Path],
    skipped: Sequence[About],
    config: Mapping[str, Any],
    template: Path,
) -> None:
    """Write report.html, claims.csv, run.json, tables/ and figures/ from the sections in `folders`."""
    sections = [Section.load(folder) for folder in folders]
    (results / "local").mkdir(exist_ok=True)
    for folder in folders:
        for kind in ("tables", "figures"):
            shutil.copytree(
                folder / kind, results / kind, dirs_exist_ok=True, copy_function=shutil.copy
            )
    for folder, section in zip(folders, sections, strict=True):
        if section.local:
            shutil.copytree(folder / "local", results / "local" / section.study.about.name)
    claims = [claim for section in sections for claim in section.claims]
    claims += [ClaimRow.of(claim) for study in skipped for claim in study.claims.values()]
    write_claims(claims, results / "claims.csv")
    write_record(sections, config, results / "run.json")

    def picture(name: str) -> str:
        return base64.b64encode((results / "figures" / f"{name}.png").read_bytes()).decode()

    pages = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    page = pages.from_string(template.read_text(encoding="utf-8")).render(
        sections=sections,
        skipped=skipped,
        config=config,
        verdicts=Counter(claim.verdict for claim in claims),
        rule=RULE,
        picture=picture,
    )
    (results / "report.html").write_text(page, encoding="utf-8")

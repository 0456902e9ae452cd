"""The self-contained report page, and the two files published beside it."""

import base64
import json
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from workflow_lib.evaluation.claims import LECTURE, RULE, About, ClaimRow, Verdict
from workflow_lib.report.glossary import Glossary
from workflow_lib.report.record import Published, Reference, write_claims, write_record
from workflow_lib.report.section import EXPLORER, Exhibit
from workflow_lib.runtime import duration

MAIN = 4  # findings on the first screen
REDUCED = ("smoke", "laptop")
TYPES = {".png": "image/png", ".csv": "text/csv;charset=utf-8", ".tex": "text/plain;charset=utf-8"}


@dataclass(frozen=True)
class Judged:
    """A claim with this run's result, if its study ran, and the committed reference result."""

    anchor: str
    about: About
    row: ClaimRow
    reference: ClaimRow | None
    evidence: str  # the anchor of its exhibit or study; empty if the page has neither

    @property
    def source(self) -> str:
        return "The lecture" if LECTURE in self.row.source else "The paper"

    @property
    def borrowed(self) -> bool:
        """Whether its verdict is the reference's, because this run could not settle it."""
        return self.reference is not None and self.row.scale not in ("reference", "paper")

    @property
    def verdict(self) -> Verdict:
        return self.reference.verdict if self.reference and self.borrowed else self.row.verdict


def write_page(
    out: Path,
    studies: Sequence[Published],
    catalogue: Sequence[About],
    references: Mapping[str, Reference],
    config: Mapping[str, Any],
    assets: Path,
) -> None:
    """Write report.html, claims.csv and run.json. `config` is that of the latest run."""
    ran = {one.about.name: one for one in studies}
    claims = [
        claim
        for about in catalogue
        for claim in _judged(about, ran.get(about.name), references.get(about.name))
    ]
    write_claims([claim.row for claim in claims], out / "claims.csv")
    write_record(studies, config, out / "run.json")
    # The user's own data come first, and a page of these alone says nothing of the sources.
    studies = sorted(studies, key=lambda one: not one.about.own)
    of_sources = any(one.section.claims for one in studies)
    answered = [one for one in studies if one.section.findings]
    pages = Environment(
        loader=FileSystemLoader(assets),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = pages.get_template("page.html").render(
        studies=studies,
        main=sorted(answered, key=lambda one: not (one.about.own or one.about.featured))[:MAIN],
        skipped=[about for about in catalogue if about.name not in ran and of_sources],
        claims=claims if of_sources else [],
        references=references,
        data=_data(studies),
        hardware=sorted({m.split(";")[0] for one in studies for m in one.section.machines}),
        counterparts=_counterparts(studies),
        verdicts=get_args(Verdict),
        reduced=REDUCED,
        rule=RULE,
        terms=Glossary(assets).first_used,
        anchor=_anchor,
        lead=_lead,
        embedded=_embedded,
        explorer=_explorer,
        rerun=lambda one: _rerun(one, references.get(one.about.name)),
    )
    (out / "report.html").write_text(page, encoding="utf-8")


def _data(studies: Sequence[Published]) -> list[str]:
    """The data sets' short names: the first words of their descriptions."""
    lines = (line for one in studies for line in one.section.study.data)
    names = (re.split(r"[.,:] |\.$", line)[0] for line in lines)
    kinds = ("simulated data" if name.startswith("Simulated") else name for name in names)
    return list(dict.fromkeys(re.sub("^Your ", "your ", kind) for kind in kinds))


def _anchor(exhibit: Exhibit) -> str:
    return f"{'table' if exhibit.cells else 'figure'}-{exhibit.name}"


def _judged(about: About, one: Published | None, reference: Reference | None) -> Iterator[Judged]:
    about = one.about if one else about
    rows = one.section.claims if one else map(ClaimRow.of, about.claims.values())
    # Where a table and a figure share a name, the table has the numbers.
    exhibits = sorted(one.section.exhibits, key=lambda e: bool(e.cells)) if one else []
    anchors = {exhibit.name: _anchor(exhibit) for exhibit in exhibits}
    for index, (claim, row) in enumerate(zip(about.claims.values(), rows, strict=True)):
        evidence = anchors.get(f"{about.name}_{claim.evidence}", about.name if one else "")
        known = reference.claims.get(claim.text) if reference else None
        yield Judged(f"claim-{about.name}-{index}", about, row, known, evidence)


def _lead(one: Published) -> Exhibit | None:
    """The exhibit that stands beside a study's answer."""
    return min(one.section.exhibits, key=lambda e: (not e.headline, bool(e.cells)), default=None)


def _counterparts(studies: Sequence[Published]) -> list[tuple[str, Published, Exhibit]]:
    """Each figure or table of a source with its counterpart, the paper's in their order."""
    found: dict[str, tuple[str, Published, Exhibit]] = {}
    for one in studies:
        for exhibit in one.section.exhibits:
            for source in filter(None, exhibit.source.split("; ")):
                found.setdefault(source, (source, one, exhibit))

    def order(source: str) -> str:
        numbered = re.sub(r"\d+", lambda digits: digits[0].zfill(3), source)
        return numbered if source.startswith("Paper") else "~"

    return [found[source] for source in sorted(found, key=order)]


def _embedded(file: Path) -> str:
    return f"data:{TYPES[file.suffix]};base64,{base64.b64encode(file.read_bytes()).decode()}"


def _explorer(one: Published) -> Any:
    file = one.folder / EXPLORER
    return json.loads(file.read_bytes()) if file.exists() else None


def _rerun(one: Published, reference: Reference | None) -> tuple[str, str]:
    """The command that runs a study at the next scale, and what that takes."""
    name = one.about.name
    scale = "reference" if one.section.study.scale in REDUCED else "paper"
    words = ["latentbench", "run", name, "--config", f"scale={scale}", f"seed={one.config['seed']}"]
    changed = name in one.config.get("settings", {})
    if scale == "paper":
        cost = "It is sized for a GPU, and has not been timed."
    elif reference and reference.seconds:
        cost = f"The reference run took {duration(reference.seconds)} of one core's time."
    else:
        cost = "Its time is not recorded; add --dry-run to list its jobs."
    if changed or any(one.config.get(key) for key in ("datasets", "methods")):
        cost += " Run it with the same config, whose data and settings may change that time."
    return shlex.join(words), cost

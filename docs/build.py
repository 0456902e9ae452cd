"""Writes the manual's generated parts when run, and tells mkdocs which files make the site.

A page quotes the reference results between `<!--from X-->` and `<!--end-->`. X is a study and the
numbers of its findings, a study and a table (with its columns after a colon), or `claims`.
"""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

import pandas as pd
from mkdocs.structure.files import File, Files

import latentbench
from workflow_lib.cli.describing import settings_of
from workflow_lib.evaluation.claims import RULE, ClaimRow, Verdict
from workflow_lib.planning import ASSETS, REFERENCES, STUDIES
from workflow_lib.report.glossary import Glossary
from workflow_lib.report.record import Reference
from workflow_lib.report.tables import SPREAD, cells, markdown

ROOT = Path(__file__).parents[1]
PUBLISHED = "README.md CHANGELOG.md CITATION.cff LICENSE docs/**/*.md docs/*.png examples/*.py"
QUOTED = re.compile("<!--from (.*?)-->.*?<!--end-->", re.DOTALL)
NOTE = "<!-- Written by docs/build.py; `make format` brings it up to date. -->"


def glossary() -> Iterator[str]:
    yield "# Glossary"
    meanings = sorted(Glossary(ASSETS).meanings.items(), key=lambda entry: entry[0].lower())
    yield markdown([["Term", "Meaning"], *map(list, meanings)])


def settings() -> Iterator[str]:
    yield "# Every study's settings"
    yield "Change them under [`settings`](../settings.md#a-studys-settings)."
    for name, study in STUDIES.items():
        yield f"## {name}"
        yield markdown([["Key", "Meaning", "Value"], *map(list, settings_of(study))])


def api() -> Iterator[str]:
    yield "# Python API"
    yield "All of these names come from `latentbench`. The built site shows their docstrings here."
    for name in latentbench.__all__:
        yield f"::: latentbench.{name}"


def _claims() -> dict[str, list[ClaimRow]]:
    names = (name for name, study in STUDIES.items() if study.about.claims)
    return {name: list(Reference.load(REFERENCES / name).claims.values()) for name in names}


def _tally() -> str:
    counts = Counter(row.verdict for rows in _claims().values() for row in rows)
    return (
        f"Of {counts.total()} claims, {counts['reproduced']} are reproduced and "
        f"{counts['not reproduced']} are not; {counts['inconclusive']} are inconclusive, and "
        f"{counts['not run']} were not run."
    )


def claims() -> Iterator[str]:
    found, verdicts = _claims(), get_args(Verdict)
    yield "# The sources' claims"
    yield f"{_tally()} {RULE}"
    counts = [
        [name, *(str(sum(row.verdict == verdict for row in rows)) for verdict in verdicts)]
        for name, rows in found.items()
    ]
    yield markdown([["Study", *verdicts], *counts])
    for name, rows in found.items():
        yield f"## {STUDIES[name].about.title}"
        yield f"[Measurements](../../results/reference/{name}/README.md)"
        lines = [[row.claim, row.verdict, row.stand_in, row.to_settle] for row in rows]
        yield markdown([["Claim", "Verdict", "On stand-in data", "To settle it"], *lines])


def _quote(what: str) -> str:
    if what == "claims":
        return _tally()
    study, rest = what.split(" ", 1)
    if rest[0].isdigit():
        findings = Reference.load(REFERENCES / study).findings
        return " ".join(findings[int(number) - 1] for number in rest.split())
    name, _, columns = rest.partition(": ")
    table = pd.read_csv(REFERENCES / study / f"{study}_{name}.csv")
    if columns:
        table = table.filter([c + end for c in columns.split("; ") for end in ("", SPREAD)])
    return f"\n\n{markdown(cells(table))}\n"


def generated() -> dict[Path, str]:
    """What each page should hold."""
    pages = {
        ROOT / "docs" / "reference" / f"{page.__name__}.md": "\n\n".join([NOTE, *page()]) + "\n"
        for page in (api, claims, glossary, settings)
    }
    for path in (ROOT / "README.md", *ROOT.glob("docs/results/*.md")):
        pages[path] = QUOTED.sub(
            lambda found: f"<!--from {found[1]}-->{_quote(found[1])}<!--end-->",
            path.read_text(encoding="utf-8"),
        )
    return pages


def on_files(files: Files, config: Any) -> Files:
    """The site has the repository's own paths, so that the same links work in plain files."""
    paths = [path for pattern in PUBLISHED.split() for path in ROOT.glob(pattern)]
    paths += ROOT.glob("results/reference/*/*")
    ours = [File(str(path.relative_to(ROOT)), str(ROOT), config.site_dir, False) for path in paths]
    return Files([*(file for file in files if file.src_dir != config.docs_dir), *ours])


if __name__ == "__main__":
    for path, text in generated().items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")

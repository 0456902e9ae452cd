"""Writes the manual's generated pages when run, and tells mkdocs which files make the site."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, Files

import latentbench
from workflow_lib.cli.describing import settings_of
from workflow_lib.planning import ASSETS, STUDIES
from workflow_lib.report.glossary import Glossary
from workflow_lib.report.tables import markdown

ROOT = Path(__file__).parents[1]
PUBLISHED = "README.md CHANGELOG.md CITATION.cff LICENSE docs/**/*.md docs/*.png examples/*.py"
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


def generated() -> dict[Path, str]:
    return {
        ROOT / "docs" / "reference" / f"{page.__name__}.md": "\n\n".join([NOTE, *page()]) + "\n"
        for page in (api, glossary, settings)
    }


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

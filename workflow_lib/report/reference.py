"""Results to keep under version control: one small folder a study."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from workflow_lib.report.page import write_claims, write_record
from workflow_lib.report.section import Section
from workflow_lib.report.tables import markdown


def export(section_folder: Path, config: Mapping[str, Any], reference: Path) -> None:
    """Replace `reference`/<study> by the study's tables, claims, headline figures and command."""
    section = Section.load(section_folder)
    study, name = section.study, section.study.about.name
    if study.limits:
        raise ValueError(f"{name} is no reference result: {'; '.join(study.limits)}")
    folder = reference / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for path in (section_folder / "tables").glob("*.csv"):
        shutil.copy(path, folder)
    write_claims(section.claims, folder / "claims.csv")
    own = {name: config["settings"][name]} if name in config["settings"] else {}
    write_record([section], {**config, "studies": [name], "settings": own}, folder / "run.json")

    options = f"scale={study.scale} studies=[{name}] seed={config['seed']}"
    options += f' settings="{own}"' if own else ""
    reductions = [
        f"`{k}` = {study.settings.get(k)} (paper scale: {v})" for k, v in study.reductions.items()
    ]
    parts = [
        f"# {study.about.title}",
        f"Written by `snakemake --cores all reference --config {options}`",
        *(f"Run on: {machine}." for machine in section.machines),
        f"Reductions: {'; '.join(reductions) or 'none'}.",
        "\n".join(f"- {line}" for line in section.findings + section.failures),
    ]
    for exhibit in section.exhibits:
        if exhibit.cells:
            parts += [exhibit.caption, markdown(exhibit.cells).rstrip()]
        elif exhibit.headline:
            shutil.copy(section_folder / "figures" / f"{exhibit.name}.png", folder)
            parts += [f"![{exhibit.name}]({exhibit.name}.png)", exhibit.caption]
    if section.claims:
        rows = [[c.claim, c.published, c.measured, c.verdict] for c in section.claims]
        parts.append(markdown([["Claim", "Published", "Measured", "Verdict"], *rows]).rstrip())
    parts += [f"Data: {line}" for line in study.data]
    (folder / "README.md").write_text("\n\n".join(parts) + "\n", encoding="utf-8")

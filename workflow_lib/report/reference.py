"""Results to keep under version control: one small folder a study."""

import json
import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from workflow_lib.report.record import Published, write_claims, write_record
from workflow_lib.report.tables import markdown


def export(one: Published, origin: Mapping[str, Any], reference: Path) -> None:
    """Write the study's tables, claims, headline figures and command to `reference`/<study>.

    Its run.json also gets the `origin`, and the list of these files, which the next export removes.
    """
    section, section_folder, config = one.section, one.folder, one.config
    study, name = section.study, section.study.about.name
    if study.limits:
        raise ValueError(f"{name} is no reference result: {'; '.join(study.limits)}")
    folder = reference / name
    folder.mkdir(parents=True, exist_ok=True)
    record = folder / "run.json"
    for file in json.loads(record.read_bytes()).get("files", ()) if record.exists() else ():
        (folder / file).unlink(missing_ok=True)
    files = sorted((section_folder / "tables").glob("*.csv"))
    files += [section_folder / "figures" / f"{e.name}.png" for e in section.exhibits if e.headline]
    for path in files:
        shutil.copy(path, folder)
    write_claims(section.claims, folder / "claims.csv")
    own = {name: config["settings"][name]} if name in config["settings"] else {}
    config = {**config, "studies": [name], "settings": own}
    listed = [path.name for path in files]
    write_record([replace(one, config=config)], config, record, origin=origin, files=listed)

    options = f"scale={study.scale} studies=[{name}] seed={config['seed']}"
    options += f' settings="{own}"' if own else ""
    reductions = [
        f"`{k}` = {study.settings.get(k)} (paper scale: {v})" for k, v in study.reductions.items()
    ]
    parts = [
        f"# {study.about.title}",
        f"Written by `latentbench run reference --config {options}`",
        *(f"Run on: {machine}." for machine in section.machines),
        f"Commit {origin['commit']}; {origin['CPU seconds']:,} CPU seconds; {origin['peak MB']:,} MB.",
        f"Reductions: {'; '.join(reductions) or 'none'}.",
        "\n".join(f"- {line}" for line in section.findings + section.failures),
    ]
    for exhibit in section.exhibits:
        if exhibit.cells:
            parts += [exhibit.caption, markdown(exhibit.cells).rstrip()]
        elif exhibit.headline:
            parts += [f"![{exhibit.name}]({exhibit.name}.png)", exhibit.caption]
    if section.claims:
        head = ["Claim", "Published", "Measured", "Verdict", "On stand-in data", "To settle it"]
        rows = [
            [c.claim, c.published, c.measured, c.verdict, c.stand_in, c.to_settle]
            for c in section.claims
        ]
        parts.append(markdown([head, *rows]).rstrip())
    parts += [f"Data: {line}" for line in study.data]
    (folder / "README.md").write_text("\n\n".join(parts) + "\n", encoding="utf-8")

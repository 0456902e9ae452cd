"""Open every scan of a cohort, and list all that is wrong before any heavy job starts."""

import json
from pathlib import Path

from workflow_lib.mri.affine_fit import Target
from workflow_lib.mri.images import default_template, load_image
from workflow_lib.mri.quality import checked
from workflow_lib.mri.records import Kind, Record, refuse_problems
from workflow_lib.mri.settings import Crop


def main(
    out: Path,
    records: list[Record],
    files: dict[int, list[Path]],
    kind: Kind,
    crop: Crop,
    template: Path | None,
    mask: Path | None,
    notes: list[str],
    skip_problems: bool,
) -> None:
    if kind != "slices":
        try:
            Target.of(
                load_image(template or default_template()), load_image(mask) if mask else None
            )
        except ValueError as error:
            raise SystemExit(f"The template or its mask cannot be used: {error}") from None
    records = checked(records, {row: paths[0] for row, paths in files.items()}, kind, crop)
    for line in notes:
        print(f"Note: {line}")
    for row, record in enumerate(records):
        if (record.problem and skip_problems) or (
            row in files and record.reason and not record.problem
        ):
            print(f"Left out: {record.name}: {record.reason}")
    if not skip_problems:
        refuse_problems(records)
    (out / "records.json").write_text(json.dumps([record.model_dump() for record in records]))

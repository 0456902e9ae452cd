"""What the sections on users' own data share."""

import re
from collections.abc import Mapping, Sequence

import pandas as pd

from workflow_lib.data.own.cells import numbered
from workflow_lib.data.own.data import Data
from workflow_lib.data.own.example import EXAMPLE
from workflow_lib.data.own.images import sides
from workflow_lib.report.writer import SectionWriter


def file_stems(names: Sequence[str]) -> dict[str, str]:
    """For each data set, a name that is safe for files and stays distinct in any letter case."""
    plain = numbered(
        [re.sub(r"[^a-z0-9]+", "_", name.lower())[:60].strip("_") or "data" for name in names]
    )
    return {
        name: re.sub(r" \((\d+)\)", r"-\1", stem) for name, stem in zip(names, plain, strict=True)
    }


def report_reading(section: SectionWriter, datasets: Mapping[str, Data]) -> None:
    """How each data set was read: nothing is left out or guessed unnoticed."""
    lines = [
        {
            "data set": name,
            "samples": len(data),
            "independent groups": len(set(data.groups)),
            "a sample": sides(data.x.shape[1:])
            + {"table": " features", "images": " pixels", "volumes": " voxels"}[data.kind],
            "classes": "none" if data.y is None else _classes(data),
        }
        for name, data in datasets.items()
    ]
    section.table("data", pd.DataFrame(lines), "The data, as they were read.")
    notes = [{"data set": name, "note": n} for name, data in datasets.items() for n in data.notes]
    if notes:
        section.table("notes", pd.DataFrame(notes), "What was left out, merged or guessed.")
        section.finding(
            f"Check the {len(notes)} note{'s' * (len(notes) > 1)} on how the data were read, in this "
            "study's second table."
        )
    if EXAMPLE in datasets:
        section.finding("The config has no `datasets`, so this is an example, on a table of wines.")


def _classes(data: Data) -> str:
    labels = data.labels or []
    return "; ".join(f"{name}: {labels.count(name):,}" for name in data.classes)


def joined(*parts: pd.DataFrame) -> pd.DataFrame:
    """Tables side by side; a column whose name is taken is numbered."""
    table = pd.concat(parts, axis=1)
    return table.set_axis(numbered(list(table.columns)), axis=1)

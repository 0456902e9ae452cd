"""Finding a cohort's scans and its own tables: BIDS, Clinica's CAPS, or a table of files."""

import json
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from workflow_lib.data.settings import DataError
from workflow_lib.mri.acquisitions import marks_of
from workflow_lib.mri.records import CAPS_SPACE, PICTURES, Kind
from workflow_lib.mri.settings import CohortSettings, Columns
from workflow_lib.mri.tables import Table, read_table


@dataclass(frozen=True)
class Found:
    participant: str
    session: str
    name: str  # from the cohort's folder
    path: Path | None  # None where a table's row names no file
    date: str = ""  # of the acquisition, as written
    marks: frozenset[str] = frozenset()  # see `acquisitions`


@dataclass(frozen=True)
class Listing:
    kind: Kind
    scans: list[Found]
    tables: list[Table] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def find_scans(path: Path, cohort: CohortSettings) -> Listing:
    if not path.exists():
        raise DataError(f"there is no file or folder {path}")
    layout = "table" if cohort.layout == "slices" else cohort.layout
    if layout == "auto":
        layout = "table" if path.is_file() else "caps" if (path / "subjects").is_dir() else "bids"
    listing = {"bids": _bids, "caps": _caps, "table": _table}[layout](path, cohort.columns)
    if not listing.scans:
        expected = {
            "bids": "sub-*/[ses-*/]anat/*_T1w.nii[.gz]",
            "caps": f"subjects/sub-*/ses-*/t1_linear/*_{CAPS_SPACE}*_T1w.nii[.gz]",
            "table": "a row for each file",
        }
        raise DataError(f"{path} has no scans in the layout '{layout}': {expected[layout]}")
    if cohort.layout == "slices":
        return replace(listing, kind="slices")
    if cohort.registered and listing.kind == "raw":
        return replace(listing, kind="registered")
    return listing


def _found(participant: str, session: str, name: str, path: Path | None, date: str) -> Found:
    """A scan with what its JSON sidecar adds, if it has one."""
    sidecar: dict[str, Any] = {}
    if (
        path
        and (
            file := path.with_name(re.sub(r"\.nii(\.gz)?$|$", ".json", path.name, count=1))
        ).is_file()
    ):
        try:
            sidecar = dict(json.loads(file.read_bytes(), strict=False))
        except (ValueError, TypeError) as error:
            raise DataError(f"{file} is not a JSON sidecar ({error}); mend or remove it") from None
    date = date or str(sidecar.get("AcquisitionDateTime", ""))
    return Found(participant, session, name, path, date, marks_of(name, sidecar))


def _named(root: Path, *patterns: str) -> list[Found]:
    """Files named in the BIDS way, whose folders give the participant and the session."""
    scans = []
    for path in sorted(path for pattern in patterns for path in root.glob(pattern)):
        if path.name.endswith(("_T1w.nii", "_T1w.nii.gz")):
            name = path.relative_to(root)
            folders = {part[:3]: part for part in name.parts[:-1] if part[3:4] == "-"}
            dates = {
                Path(row.get("file", "")).name: row.get("date", "")
                for table in path.parents[1].glob("sub-*_scans.tsv")
                for row in read_table(table, Columns(), needs="file").rows
            }
            visit, date = folders.get("ses", ""), dates.get(path.name, "")
            scans.append(_found(folders["sub"], visit, name.as_posix(), path, date))
    return scans


def bids_tables(root: Path, columns: Columns) -> list[Table]:
    """participants.tsv, and each participant's table of visits."""
    tables = [read_table(path, columns) for path in root.glob("participants.tsv")]
    for path in sorted(root.glob("sub-*/sub-*_sessions.tsv")):
        table = read_table(path, columns, needs="session")
        rows = [row | {"participant": path.parent.name} for row in table.rows]
        tables.append(replace(table, rows=rows))
    return tables


def _bids(root: Path, columns: Columns) -> Listing:
    scans = _named(root, "sub-*/anat/sub-*", "sub-*/ses-*/anat/sub-*")
    return Listing("raw", scans, bids_tables(root, columns))


def _caps(root: Path, columns: Columns) -> Listing:
    scans = _named(root, f"subjects/sub-*/ses-*/t1_linear/sub-*_{CAPS_SPACE}*")
    # Clinica keeps the uncropped image too, and doubled the suffix T1w before version 0.7.6.
    one_each = {
        re.sub(r"_T1w|_desc-Crop|\.gz$", "", scan.name): scan
        for scan in sorted(scans, key=lambda scan: "_desc-Crop" in scan.name)
    }
    note = (
        "CAPS images are used as they are. If Clinica made them with --use-antspy, it may have "
        "registered them nonlinearly, which hides atrophy."
    )
    return Listing("caps", list(one_each.values()), bids_tables(root, columns), [note])


def _table(path: Path, columns: Columns) -> Listing:
    table, scans, rows, notes = read_table(path, columns, needs="file"), [], [], []
    if "participant" not in table.columns:
        notes.append(
            f"{path.name} has no participant column: each file counts as another person, unless "
            "its path holds a BIDS name such as sub-01."
        )
    for row in table.rows:
        name = row.get("file", "").replace("\\", "/")
        bids = re.search(r"\bsub-[A-Za-z0-9]+", name)
        participant = row.get("participant") or (bids[0] if bids else name) or "(no name)"
        file = path.parent / Path(name).expanduser() if name else None
        visit = re.search(r"(?<![A-Za-z0-9])ses-[A-Za-z0-9]+", name)
        session = row.get("session") or (visit[0] if visit else "")
        scans.append(_found(participant, session, name, file, row.get("date", "")))
        rows.append(row | {"participant": participant, "session": session})
    pictures = sum(scan.name.lower().endswith(PICTURES) for scan in scans)
    kind: Kind = "slices" if 2 * pictures > len(scans) else "raw"
    return Listing(kind, scans, [replace(table, rows=rows)], notes)

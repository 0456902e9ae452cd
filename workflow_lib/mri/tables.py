"""The columns of a cohort's tables, and the many spellings of a participant."""

import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from workflow_lib.data.own.cells import MISSING, fold, listed
from workflow_lib.data.settings import DataError
from workflow_lib.mri.settings import Columns

# The usual names of each column, best first: BIDS, Clinica, ClinicaDL, ADNI, AIBL and OASIS.
HEADERS = {
    "participant": ("participant_id", "participant", "subject_id", "subject", "ptid", "rid", "id"),
    "session": ("session_id", "session", "viscode2", "viscode", "visit"),
    "file": ("file", "path", "filename", "image", "scan"),
    "label": (
        *("label", "diagnosis", "dx", "dxcurren", "group", "class"),
        *("diagnosis_sc", "diagnosis_bl", "dx_bl"),
    ),
    "enrolled": ("diagnosis_sc", "diagnosis_bl", "dx_bl"),
    "date": (
        *("acq_time", "acq_date", "scan_date", "scandate", "examination_date", "examdate"),
        *("study_date", "visit_date", "date"),
    ),
    "age": ("age", "age_bl"),
    "sex": ("sex", "gender", "ptgender", "m/f"),
    "site": ("site", "siteid"),
    "mmse": ("mmse", "mms", "mmscore"),
    "cdr": ("cdr_global", "cdr", "cdglobal"),
    "split": ("split",),
    "decision": ("decision",),
    "reason": ("reason",),
}
KEYS = ("participant", "session", "file")


@dataclass(frozen=True)
class Table:
    name: str
    headers: list[str]  # all of them
    columns: dict[str, str]  # the header found for each key of HEADERS, as `plain` text
    rows: list[dict[str, str]]  # by key of HEADERS, without the missing cells


def plain(value: str) -> str:
    """The spelling under which headers and labels are compared: " Mild AD" and 1.0 as mild_ad, 1."""
    value = "_".join(unicodedata.normalize("NFKC", fold(value)).split())
    number = re.fullmatch(r"-?\d+([.,]\d+(e[+-]?\d+)?)?|\d+e[+-]\d+", value)
    return f"{float(value.replace(',', '.')):.12g}" if number else value


def participant_key(name: str) -> str:
    """What sub-ADNI999S9001 shares with 999_S_9001, sub-AIBL12 with 12, and sub-01 with 1."""
    key = re.sub(r"^(sub-)?((adni|aibl)(?=\d))?", "", name.strip().casefold())
    key = re.sub(r"^(\d{3})_s_(\d+)$", r"\1s\2", key)
    return re.sub(r"^0*(\d+)(\.0)?$", r"\1", key)


def natural(name: str) -> tuple[str | int, ...]:
    """A sort key that reads digits as numbers."""
    parts = re.split(r"(\d+)", name.casefold())
    return tuple(int(part) if place % 2 else part for place, part in enumerate(parts))


def is_missing(cell: str) -> bool:
    return fold(cell) in MISSING or plain(cell) == "-4"  # ADNI's and AIBL's code


def read_table(path: Path, named: Columns, needs: str = "participant") -> Table:
    """The columns that a cohort can use, of a table that must have the column `needs`."""
    from workflow_lib.data.own import tables  # planning needs it only for a user's cohort

    if not path.is_file():
        raise DataError(f"there is no table {path}")
    if path.stat().st_size < 10_000 and len(path.read_bytes().strip().splitlines()) == 1:
        return Table(path.name, [], {}, [])  # a header alone
    names = {key: list(usual) for key, usual in HEADERS.items()}
    for key, own in named:
        if own:  # BIDS tables keep their identifiers' names beside a table of the user's
            names[key] = [plain(own), *(HEADERS[key] if key in KEYS else ())]
    table = tables.read_table(path, [*filter(None, [getattr(named, needs)]), *names[needs]])
    headers = {plain(name): name for name in table.names}
    found = {key: [name for name in names[key] if name in headers] for key in names}
    columns = {key: present[0] for key, present in found.items() if present}
    if needs not in columns:
        raise DataError(
            f"{path} has no {needs} column; set columns.{needs} to one of {listed(table.names, 30)}"
        )
    cells = {key: table.text(headers[name]) for key, name in columns.items()}
    if columns.get("sex") == "ptgender":
        cells["sex"] = [{"1": "M", "2": "F"}.get(plain(sex), sex) for sex in cells["sex"]]
    rows = [
        {
            key: cell
            for key, cell in zip(cells, row, strict=True)
            if cell
            and (key in ("participant", "label") or not is_missing(cell))  # "none" is a label
        }
        for row in zip(*cells.values(), strict=True)
    ]
    return Table(path.name, table.names, columns, rows)

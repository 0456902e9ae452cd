"""A cohort's tables, as people save them. Read while planning, so without pandas."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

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
MISSING = ("", "n/a", "na", "nan", "-4")  # -4 is ADNI's and AIBL's code
TITLE_LINES = 20  # that may stand above the header


class CohortError(ValueError):
    """The cohort's settings do not fit its files. The message is meant for the user."""


@dataclass(frozen=True)
class Table:
    name: str
    headers: list[str]  # all of them
    columns: dict[str, str]  # the header found for each key of HEADERS, as `plain` text
    rows: list[dict[str, str]]  # by key of HEADERS, without the missing cells


def plain(value: str) -> str:
    """The spelling under which headers and labels are compared: " Mild AD" and 1.0 as mild_ad, 1."""
    value = "_".join(value.casefold().split())
    number = re.fullmatch(r"-?\d+([.,]\d+)?", value)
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


def session_key(name: str) -> tuple[str | int, ...]:
    """Equal for ses-M00, ses-M000 and bl, and in the order of the visits; () for no session."""
    name = name.strip().casefold().removeprefix("ses-")
    if name in ("bl", "baseline", "pre"):
        return ("", -1, "")
    key = natural(name) if name else ()
    return session_key("bl") if key == ("m", 0, "") else key


def _readings(path: Path) -> Iterator[list[list[str]]]:
    """The file's cells: each sheet of a workbook, or the text under each separator."""
    if path.suffix.lower() == ".xlsx":
        from openpyxl import load_workbook

        for sheet in load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True):
            yield [["" if cell is None else str(cell) for cell in row] for row in sheet.values]
        return
    text = path.read_text(encoding="utf-8-sig")
    for separator in "\t,;":
        yield list(csv.reader(io.StringIO(text), delimiter=separator))


def _columns(header: list[str], named: Columns) -> dict[str, str]:
    found = {}
    for key, usual in HEADERS.items():
        own = getattr(named, key, None)
        # BIDS tables keep their own identifiers' names beside a table of the user's.
        names = [plain(own), *(usual if key in KEYS else ())] if own else usual
        if present := [name for name in names if name in header]:
            found[key] = present[0]
    return found


def read_table(path: Path, named: Columns, needs: str = "participant") -> Table:
    """A CSV, TSV or Excel table. Its header is the first row that has the column `needs`."""
    if not path.is_file():
        raise CohortError(f"there is no table {path}")
    try:
        readings = list(_readings(path))
    except (UnicodeError, csv.Error, BadZipFile) as error:
        raise CohortError(f"{path} cannot be read; save it as UTF-8 CSV ({error})") from None
    for cells in readings:
        cells = [[cell.strip() for cell in row] for row in cells if "".join(row).strip()]
        for line, headers in enumerate(cells[:TITLE_LINES]):
            header = [plain(cell) for cell in headers]
            if needs in (columns := _columns(header, named)):
                if twice := [name for name in columns.values() if header.count(name) > 1]:
                    raise CohortError(f"{path} has two columns named '{twice[0]}'")
                rows = [_row(row, header, columns, path) for row in cells[line + 1 :]]
                return Table(path.name, headers, columns, rows)
    names = [getattr(named, needs)] if getattr(named, needs) else HEADERS[needs]
    raise CohortError(f"{path} has no column named {' or '.join(names)}; set columns.{needs}")


def _row(
    cells: list[str], header: list[str], columns: dict[str, str], path: Path
) -> dict[str, str]:
    if any(cells[len(header) :]):
        raise CohortError(f"{path}: the row of '{cells[0]}' has more cells than the header")
    values = dict(zip(header, cells, strict=False))
    row = {key: values.get(name, "") for key, name in columns.items()}
    if columns.get("sex") == "ptgender":
        row["sex"] = {"1": "M", "2": "F"}.get(plain(row["sex"]), row["sex"])
    return {
        key: value
        for key, value in row.items()
        if value and (key == "participant" or plain(value) not in MISSING)
    }

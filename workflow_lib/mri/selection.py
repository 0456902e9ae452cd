"""One scan for each participant, by a rule that every other scan's record states.

The visit is the earliest one that has a scan and a label, unless the settings name one. Of its
files, the first in name order is taken, so run 1 precedes run 2. Overrides come before both.
"""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from workflow_lib.data.settings import DataError
from workflow_lib.mri.labels import IGNORED, Labels
from workflow_lib.mri.layouts import Found, Listing
from workflow_lib.mri.records import Record
from workflow_lib.mri.settings import CohortSettings, Columns
from workflow_lib.mri.tables import (
    natural,
    participant_key,
    plain,
    read_table,
    session_key,
)

Override = dict[str, str]
PAIRS = {".hdr": ".img", ".img": ".hdr"}


def files_of(path: Path) -> list[Path]:
    """The file to open, and the other half of an Analyze or NIfTI pair."""
    return [path, path.with_suffix(PAIRS[path.suffix])] if path.suffix in PAIRS else [path]


def read_overrides(path: Path | None) -> dict[str, list[Override]]:
    """Each participant's overrides, the most specific last."""
    overrides = defaultdict(list)
    rows = read_table(path, Columns()).rows if path else []
    for row in sorted(rows, key=lambda row: ("file" in row, "session" in row)):
        decision = plain(row.get("decision", ""))
        if decision not in ("include", "exclude", "keep", "review") or "participant" not in row:
            raise DataError(
                f"{path}: each row needs a participant, and the decision include or exclude "
                f"(got '{row.get('participant', '')}' and '{row.get('decision', '')}')"
            )
        if decision != "review":  # as copied from exclusions.csv: nothing was decided
            row = {key: value.removeprefix("'") for key, value in row.items()}
            overrides[participant_key(row["participant"])].append(row | {"decision": decision})
    return overrides


def _applies(override: Override, scan: Found) -> bool:
    same_visit = session_key(override.get("session", scan.session)) == session_key(scan.session)
    return same_visit and override.get("file", scan.name) == scan.name


def _choose(
    key: str, scans: Sequence[Found], labels: Labels, overrides: Sequence[Override]
) -> Iterator[tuple[Record, Found]]:
    """A record for each of one participant's scans; at most one has no reason to be left out."""
    cohort, taken = labels.cohort, None

    def override(scan: Found) -> Override:
        return next((row for row in reversed(overrides) if _applies(row, scan)), {})

    def forced(scan: Found) -> bool:
        return override(scan).get("decision") in ("include", "keep")

    def order(scan: Found) -> tuple[object, ...]:
        return not forced(scan), not scan.name, session_key(scan.session), natural(scan.name)

    for scan in sorted(scans, key=order):
        visit = session_key(scan.session)
        said, (fields, problems) = labels.at(key, visit), labels.describe(key, visit)
        record = Record(
            participant=scan.participant,
            session=scan.session,
            file=scan.name,
            forced=forced(scan),
            **fields,
        )
        if override(scan).get("decision") == "exclude":
            reason = override(scan).get("reason", "").removeprefix("overrides: ")
            record = record.left_out(f"overrides: {reason or 'excluded'}")
        elif cohort.session and visit != session_key(cohort.session) and not record.forced:
            record = record.left_out(f"not the session {cohort.session}")
        elif taken is not None:
            rule = (
                "first file of a visit" if visit == session_key(taken.session) else "earliest visit"
            )
            rule = "scan in the overrides" if forced(taken) else rule
            record = record.left_out(f"one scan a participant: the {rule} is used")
        elif not said and scan.path is not None:
            record = record.left_out("no label")
        else:
            taken = scan
            if scan.path is None:
                problems = [
                    "missing file: the participant is listed, but no labelled visit has a scan"
                ]
            elif not all(p.is_file() and os.access(p, os.R_OK) for p in files_of(scan.path)):
                problems.insert(0, "missing file, or no permission to read it")
            if {labels.class_of(label) for label in said} == {IGNORED}:
                record = record.left_out(f"the label {said[0]} is ignored")
            elif cohort.stable and labels.changes(key) and not record.forced:
                record = record.left_out("the label changes between visits")
            elif problems:
                record = record.left_out("; ".join(problems), problem=True)
        yield record, scan


def select(
    listing: Listing, cohort: CohortSettings, complete: bool = True
) -> list[tuple[Record, Found]]:
    """Every scan found and, if the tables should be `complete`, everyone listed without one."""
    labels, overrides = Labels(listing.tables, cohort), read_overrides(cohort.overrides)
    people = defaultdict(list)
    for scan in listing.scans:
        people[participant_key(scan.participant)].append(scan)
    for key, name in labels.expected.items():
        if complete and not any(labels.at(key, session_key(scan.session)) for scan in people[key]):
            if people[key] and not labels.at(key, ()):  # only a split lists it
                continue
            people[key].append(Found(name, cohort.session or "", "", None))
    selection: list[tuple[Record, Found]] = []
    for key in sorted(people.keys() | overrides.keys(), key=natural):
        selection += _choose(key, people[key], labels, overrides[key])
        for row in overrides[key]:
            if not any(_applies(row, scan) for scan in people[key]):
                stray = Found(row["participant"], row.get("session", ""), row.get("file", ""), None)
                record = Record(
                    participant=stray.participant, session=stray.session, file=stray.name
                )
                selection.append((record.left_out("this override fits no scan", True), stray))
    return selection

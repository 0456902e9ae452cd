"""One scan for each participant, by a rule that every other scan's record states.

The visit is the earliest one that has a scan and a label, and the scan is its plainest, in its
first run. The settings may name another visit or kind, and overrides come before both. Where
nothing decides, the user is asked.
"""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from workflow_lib.data.own.cells import listed
from workflow_lib.data.settings import DataError
from workflow_lib.mri.acquisitions import (
    NOT_MAGNITUDE,
    fits,
    is_enhanced,
    refuse_confounds,
    unnamed,
)
from workflow_lib.mri.labels import IGNORED, Labels
from workflow_lib.mri.layouts import Found, Listing
from workflow_lib.mri.records import Record
from workflow_lib.mri.settings import CohortSettings, Columns
from workflow_lib.mri.tables import natural, participant_key, plain, read_table
from workflow_lib.mri.visits import session_key, soonest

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


def _override(overrides: Sequence[Override], scan: Found) -> Override:
    return next((row for row in reversed(overrides) if _applies(row, scan)), {})


def _forced(override: Override) -> bool:
    return override.get("decision") in ("include", "keep")


def _excluded(override: Override) -> str:
    """The reason, if the override excludes its scans."""
    reason = override.get("reason", "").removeprefix("overrides: ") or "excluded"
    return f"overrides: {reason}" if override.get("decision") == "exclude" else ""


def _rank(scan: Found, cohort: CohortSettings) -> int | None:
    """The place of the scan's kind in `acquisition`; None if it is not among them."""
    kinds = enumerate(cohort.acquisition or [""])
    return next((rank for rank, kind in kinds if fits(kind, scan.name, scan.marks)), None)


def _unfit(key: str, scan: Found, labels: Labels, override: Override) -> str:
    """Why a scan is no candidate; empty if it is one."""
    cohort, visit = labels.cohort, session_key(scan.session)
    if reason := _excluded(override):
        return reason
    if cohort.session and visit != session_key(cohort.session) and not _forced(override):
        return f"not the session {cohort.session}"
    if scan.path is None:
        return ""
    if scan.marks & NOT_MAGNITUDE and override.get("file") != scan.name:
        return "not a magnitude image"
    if _rank(scan, cohort) is None and not _forced(override):
        return f"not the acquisition {' or '.join(cohort.acquisition or ())}"
    if not labels.at(key, visit):
        return "no label at this visit" if labels.at(key, "") else "no label"
    return ""


def _first_run(scans: Sequence[Found]) -> Found | None:
    """Of one kind of scan at one visit: the first by time, or by number; None if neither tells."""
    names = soonest({scan.name: scan.date for scan in scans})
    shapes = {re.sub(r"_(run|echo)-\d+|_part-mag|\d+|\.gz$|\.(hdr|img)$", "", n) for n in names}
    first = min(names, key=lambda name: natural(re.sub(r"_(?=run-|echo-)", "~", name)))
    return next(scan for scan in scans if scan.name == first) if len(shapes) == 1 else None


def _narrowed(
    key: str, scans: list[Found], labels: Labels, overrides: Sequence[Override]
) -> dict[Found, str]:
    """Why each of a participant's candidates, but one, is set aside."""
    rules: dict[Found, str] = {}
    who = scans[0].participant

    def prefer(test: Callable[[Found], object], rule: str) -> None:
        if passed := list(filter(test, scans)):
            rules.update({scan: rule for scan in scans if scan not in passed})
            scans[:] = passed

    def undecided(problem: str) -> None:
        said = (label for scan in scans for label in labels.at(key, session_key(scan.session)))
        if {labels.class_of(label) for label in said} != {IGNORED}:
            raise DataError(f"{problem}, or include one scan in `overrides`")

    prefer(lambda scan: _forced(_override(overrides, scan)), "scan in the overrides")
    prefer(lambda scan: scan.path, "row that names a file")
    if not labels.cohort.acquisition:
        prefer(lambda scan: not is_enhanced(scan.marks), "scan without contrast agent")
    dates: dict[str, dict[str, str]] = defaultdict(dict)
    for scan in scans:
        dates[session_key(scan.session)] |= {scan.date: scan.date} if scan.date else {}
    visit = labels.first(key, {v: [*soonest(known), ""][0] for v, known in dates.items()})
    if visit is None:
        undecided(
            f"nothing says which of the visits {listed(dict.fromkeys(s.session for s in scans))} "
            f"of {who} came first: set `session` to one, or give their dates in a column acq_time"
        )
    prefer(lambda scan: session_key(scan.session) == visit, "earliest visit")
    ranks = {scan: _rank(scan, labels.cohort) or 0 for scan in scans}
    prefer(lambda scan: ranks[scan] == min(ranks.values()), "first kind in `acquisition`")
    prefer(lambda scan: not is_enhanced(scan.marks), "scan without contrast agent")
    prefer(lambda scan: not any(other.marks < scan.marks for other in scans), "plainest scan")
    first = _first_run(scans) if len({scan.marks for scan in scans}) == 1 else None
    if first is None:
        undecided(
            f"{who} has several kinds of scan at one visit, "
            f"{listed(scan.name.rpartition('/')[2] for scan in scans)}: set `acquisition` to "
            "the part of the name that tells yours apart"
        )
    prefer(lambda scan: scan == (first or scans[0]), "first run of a visit")
    return {scan: f"one scan a participant: the {rule} is used" for scan, rule in rules.items()}


def _choose(
    key: str, scans: Sequence[Found], labels: Labels, overrides: Sequence[Override]
) -> Iterator[tuple[Record, Found]]:
    """A record for each of one participant's scans; at most one has no reason to be left out."""
    scans = sorted(dict.fromkeys(scans), key=lambda scan: natural(scan.name))
    reasons = {scan: _unfit(key, scan, labels, _override(overrides, scan)) for scan in scans}
    if candidates := [scan for scan in scans if not reasons[scan]]:
        reasons |= _narrowed(key, candidates, labels, overrides)
    for scan in scans:
        visit = session_key(scan.session)
        said, (fields, problems) = labels.at(key, visit), labels.describe(key, visit)
        record = Record(
            participant=scan.participant,
            session=scan.session,
            file=scan.name,
            forced=_forced(_override(overrides, scan)),
            marks=unnamed(scan.marks, labels.cohort.acquisition or ()),
            **fields,
        )
        if scan.path is None:
            problems = ["missing file: the participant is listed, but has no scan"]
        elif not all(p.is_file() and os.access(p, os.R_OK) for p in files_of(scan.path)):
            problems.insert(0, "missing file, or no permission to read it")
        if reasons[scan]:
            record = record.left_out(reasons[scan])
        elif {labels.class_of(label) for label in said} == {IGNORED}:
            record = record.left_out(f"the label {said[0]} is ignored")
        elif labels.cohort.stable and labels.changes(key) and not record.forced:
            record = record.left_out("the label changes between visits")
        elif problems:
            record = record.left_out("; ".join(problems), problem=True)
        yield record, scan


def _strays(
    overrides: Sequence[Override], scans: Sequence[Found]
) -> Iterator[tuple[Record, Found]]:
    for row in overrides:
        if not any(_applies(row, scan) for scan in scans):
            stray = Found(row["participant"], row.get("session", ""), row.get("file", ""), None)
            record = Record(participant=stray.participant, session=stray.session, file=stray.name)
            yield record.left_out("this override fits no scan", problem=True), stray


def select(
    listing: Listing, cohort: CohortSettings, complete: bool = True
) -> list[tuple[Record, Found]]:
    """Every scan found and, if the tables should be `complete`, everyone listed without one."""
    labels, overrides = Labels(listing.tables, cohort), read_overrides(cohort.overrides)
    people = defaultdict(list)
    for scan in listing.scans:
        people[participant_key(scan.participant)].append(scan)
    for key, name in labels.expected.items():
        if complete and not people[key]:
            people[key].append(Found(name, cohort.session or "", "", None))
    selection: list[tuple[Record, Found]] = []
    for key in sorted(people.keys() | overrides.keys(), key=natural):
        selection += _choose(key, people[key], labels, overrides[key])
        selection += _strays(overrides[key], people[key])
    used = [record for record, _ in selection if not record.reason]
    refuse_confounds(used)
    if not all(is_enhanced(record.marks) for record in used):
        reason = "its only scan has a contrast agent, unlike the other participants'"
        for row, (record, scan) in enumerate(selection):
            if is_enhanced(record.marks) and not (record.reason or record.forced):
                selection[row] = record.left_out(reason, problem=True), scan
    return selection


def overruled(people: Sequence[Record], path: Path | None) -> list[Record]:
    """Records that have no files, as the overrides leave them, and then any override that strays."""
    overrides, records = read_overrides(path), []
    scans = {participant_key(p.participant): Found(p.participant, "", "", None) for p in people}
    for person, (key, scan) in zip(people, scans.items(), strict=True):
        records.append(person.left_out(_excluded(_override(overrides[key], scan))))
    for key, rows in overrides.items():
        records += [stray for stray, _ in _strays(rows, [scans[key]] if key in scans else [])]
    return records

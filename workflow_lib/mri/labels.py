"""What a cohort's tables say of each participant and visit."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from workflow_lib.data.own.cells import listed
from workflow_lib.data.settings import DataError
from workflow_lib.mri.layouts import bids_tables
from workflow_lib.mri.settings import CohortSettings
from workflow_lib.mri.tables import Table, is_missing, participant_key, plain, read_table
from workflow_lib.mri.visits import BASELINE, SCREENING, earliest, session_key

IGNORED = "ignored"
SEXES = {"f": "F", "female": "F", "woman": "F", "m": "M", "male": "M", "man": "M"}
SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"} | dict.fromkeys(
    ("validation", "valid", "val"), "validation"
)
STUDY_WIDE = ("ptid", "rid")  # ADNI's and AIBL's own tables list more people than anyone downloads
CONCERN = "SMC"  # ADNI enrols those with a significant memory concern apart, but diagnoses them CN
Visit = str  # as `session_key` spells it; "" for what holds at all of a participant's visits


class Labels:
    """Tables joined by participant and visit, however each spells them."""

    def __init__(self, own: Sequence[Table], cohort: CohortSettings) -> None:
        """Labels come from the cohort's `labels` if it has any, else from its `own` tables."""
        self.cohort = cohort
        self.classes: dict[str, str] = {plain(value): IGNORED for value in cohort.ignore}
        self.classes |= {plain(value): "negative" for value in cohort.negative}
        if both := [v for v in cohort.positive if self.classes.get(plain(v)) == "negative"]:
            raise DataError(f"'{both[0]}' is in both positive and negative")
        self.classes |= {plain(value): "positive" for value in cohort.positive}
        self.expected: dict[str, str] = {}  # who should have a scan: key, and name in the table
        self._facts: dict[str, dict[Visit, dict[str, str]]] = defaultdict(dict)
        self._labels: dict[str, dict[Visit, list[str]]] = defaultdict(dict)
        self._concerned: set[str] = set()
        self._splits: dict[str, set[str]] = defaultdict(set)

        given = [
            table
            for path in cohort.labels or ()
            for table in (
                bids_tables(path, cohort.columns)
                if path.is_dir()
                else [read_table(path, cohort.columns)]
            )
        ]
        _require(["label"], given or own)
        _require([key for key, name in cohort.columns if name], [*own, *given])
        for table in own:
            self._add(table, labels=not cohort.labels)
        for table in given:
            self._add(table, labels=True)
        for split, paths in cohort.splits:
            for row in (
                row for path in paths or () for row in read_table(path, cohort.columns).rows
            ):
                if name := row.get("participant"):
                    self._splits[participant_key(name)].add(split)
                    self.expected[participant_key(name)] = name

    def _add(self, table: Table, labels: bool) -> None:
        for row in table.rows:
            if not (name := row.get("participant")):
                continue
            key, visit = participant_key(name), session_key(row.get("session", ""))
            self._facts[key].setdefault(visit, {}).update(row)
            if plain(row.get("enrolled", "")) == plain(CONCERN):
                self._concerned.add(key)
            if "split" in row:
                self._splits[key].add(SPLITS.get(plain(row["split"]), row["split"]))
            if labels and (self.class_of(label := row.get("label", "")) or not is_missing(label)):
                self._labels[key].setdefault(visit, []).append(label)
                wanted = self.class_of(label) != IGNORED
                if wanted and table.columns.get("participant") not in STUDY_WIDE:
                    self.expected[key] = name

    def class_of(self, label: str) -> str | None:
        """One of positive, negative and IGNORED; None if the settings do not know the label."""
        return self.classes.get(plain(label))

    def first(self, key: str, dates: Mapping[Visit, str]) -> Visit | None:
        """The earliest of some visits, or None. Unless all have `dates`, the tables' are used."""
        facts = {visit: self._facts[key].get(visit, {}) for visit in dates}
        if not all(dates.values()):
            dates = {visit: dates[visit] or facts[visit].get("date", "") for visit in dates}
        return earliest(dates, {visit: plain(facts[visit].get("age", "")) for visit in dates})

    def _listed(self, key: str, visit: Visit, known: Mapping[Visit, object]) -> list[Visit]:
        """The `known` visits that may stand for a scan's. Without a session, it is the earliest."""
        if not visit:
            visits = dict.fromkeys(filter(None, known), "")
            return [first] if (first := self.first(key, visits)) else list(visits)
        # ADNI scans at screening, and records the diagnosis at baseline.
        return [BASELINE if visit not in known and SCREENING.fullmatch(visit) else visit]

    def at(self, key: str, visit: Visit) -> list[str]:
        """The labels of a visit. A participant's own counts only if no visit of theirs has one."""
        labels = self._labels[key]
        visits = self._listed(key, visit, labels) if any(labels) else [""]
        said = [label for visit in visits for label in labels.get(visit, [])]
        if key not in self._concerned:
            return said
        ignored = self.class_of(CONCERN) == IGNORED and not self.cohort.columns.label
        return [CONCERN if ignored or plain(label) == "cn" else label for label in said]

    def changes(self, key: str) -> bool:
        visits = self._labels[key]
        return (
            len({self.class_of(label) for visit in visits if visit for label in visits[visit]}) > 1
        )

    def describe(self, key: str, visit: Visit) -> tuple[dict[str, Any], list[str]]:
        """The fields of a Record, and what is wrong with them."""
        visits, labels, splits = self._facts[key], self.at(key, visit), self._splits[key]
        listed_as = self._listed(key, visit, visits)
        facts = visits.get("", {}) | (visits.get(listed_as[0], {}) if len(listed_as) == 1 else {})
        sex = facts.get("sex", "")
        fields: dict[str, Any] = {"sex": SEXES.get(plain(sex), sex), "site": facts.get("site", "")}
        problems = [
            f"unknown label '{label}': add it to positive, negative or ignore"
            for label in dict.fromkeys(labels)
            if self.class_of(label) is None
        ]
        if len(classes := {self.class_of(label) for label in labels}) > 1:
            problems.append(f"its labels disagree: {', '.join(dict.fromkeys(labels))}")
        elif classes & {"positive", "negative"}:
            positive = "positive" in classes
            names = self.cohort.positive if positive else self.cohort.negative
            fields |= {"label": names[0], "positive": int(positive)}
        for name in ("age", "mmse", "cdr"):
            text = plain(facts.get(name, "-1").removesuffix("+"))  # BIDS writes 89+
            if not re.fullmatch(r"-?\d+(\.\d+)?", text):
                problems.append(f"its {name} '{facts[name]}' is not a number")
            elif float(text) >= 0:  # negative numbers are codes for missing values
                fields[name] = float(text)
        if unknown := splits - set(SPLITS.values()):
            problems.append(f"unknown split '{min(unknown)}': use train, validation or test")
        elif len(splits) > 1:
            problems.append(f"the participant is in several splits: {', '.join(sorted(splits))}")
        elif splits:
            fields["split"] = min(splits)
        return fields, problems


def _require(keys: Sequence[str], tables: Sequence[Table]) -> None:
    """Fail unless each of these columns is in some table."""
    if not tables:
        raise DataError("no table of labels was found; name one, or a BIDS folder, in labels")
    if not any(table.rows for table in tables):
        raise DataError(f"{tables[0].name} has a header, but no rows")
    if absent := [key for key in keys if not any(key in table.columns for table in tables)]:
        headers = list(dict.fromkeys(header for table in tables for header in table.headers))
        raise DataError(
            f"no table has the {absent[0]} column; set columns.{absent[0]} to one of "
            + listed(headers, 30)
        )

"""Kinds of T1 scan: which one to use, and whether the kind gives the class away.

A scan's marks are what sets it apart from a plain one: the BIDS entities of its name, such as
ce-gad or acq-spine, and the field strength in its sidecar.
"""

import math
import re
from collections.abc import Collection, Sequence
from typing import Any

from workflow_lib.data.settings import DataError
from workflow_lib.mri.records import Record

PLAIN, WHOLE_HEAD = "plain", "whole head"
ENTITY = re.compile(r"(?<![a-z0-9])(?:acq|ce|rec|part|task|desc|inv|flip|mt)-[a-z0-9+]+")
CONTRAST = re.compile(  # beside "t1", for GAD alone may name a diagnosis
    r"(?<![a-z0-9])(?:t1w?[-_]?(?:c|ce|gd|gado?)|(?:gd|gado?)[-_]t1w?|post[-_]?contrast)(?![a-z0-9])"
)
NOT_MAGNITUDE = frozenset({"part-phase", "part-real", "part-imag"})
# A mark's share may differ between the classes by less than GAP, at which it alone would classify
# 60% right, or by less than SURE_GAP where chance cannot explain it.
GAP, SURE_GAP, SURE = 0.2, 0.1, 3.0


def marks_of(name: str, sidecar: dict[str, Any]) -> frozenset[str]:
    name = name.rpartition("/")[2].casefold()
    marks = set(ENTITY.findall(name)) - {"part-mag", "desc-crop", "ce-none", "ce-no"}
    named = not name.startswith("sub-") and CONTRAST.search(name)
    if (named or sidecar.get("ContrastBolusIngredient")) and not is_enhanced(marks):
        marks.add("ce-contrast")
    if isinstance(tesla := sidecar.get("MagneticFieldStrength"), int | float):
        tesla = tesla / 10**4 if tesla > 100 else tesla  # old scanners write gauss
        marks.add(f"{round(2 * tesla) / 2 or tesla:g}t")  # 2.89 is sold as 3
    return frozenset(marks)


def is_enhanced(marks: Collection[str]) -> bool:
    return any(mark.startswith("ce-") for mark in marks)


def fits(acquisition: str, name: str, marks: Collection[str]) -> bool:
    """Whether each word of `acquisition` is a mark, or a word of the file's name."""
    if (acquisition := acquisition.casefold()) == PLAIN:
        return not any("-" in mark for mark in marks)
    text = "_".join([name.casefold(), *marks])
    words = filter(None, re.split(r"[_ ]", acquisition))
    return all(re.search(rf"(?<![a-z0-9]){re.escape(word)}(?![a-z0-9])", text) for word in words)


def unnamed(marks: Collection[str], acquisitions: Sequence[str]) -> tuple[str, ...]:
    """The marks that no acquisition names. Kinds that the user lists are taken to look alike."""
    words = {word for kind in acquisitions for word in re.split(r"[_ ]", kind.casefold())}
    return tuple(
        sorted(mark for mark in marks if not words & {mark, mark.partition("-")[2] or mark})
    )


def refuse_confounds(records: Sequence[Record]) -> None:
    """Stop if the kind of scan tells patients from controls: a classifier would learn that."""
    classes = [[r.marks for r in records if r.label and r.positive == side] for side in (1, 0)]
    if not all(classes):
        return
    for mark in [*sorted({mark for record in records for mark in record.marks}), PLAIN]:
        counts = [
            sum(fits(mark, "", marks) if mark == PLAIN else mark in marks for marks in side)
            for side in classes
        ]
        (a, b), (m, n) = counts, map(len, classes)
        gap, share = abs(a * n - b * m) / (m * n), (a + b) / (m + n)
        chance = math.sqrt(share * (1 - share) * (1 / m + 1 / n))
        if gap >= min(GAP, max(SURE_GAP, SURE * chance)):
            cure = (
                "Strip all the skulls or none"
                if mark == WHOLE_HEAD
                else "Set the cohort's `acquisition` to a kind that both classes have, or to a "
                "list of kinds that you know to look alike"
            )
            raise DataError(
                f"the kind of scan differs by class: '{mark}' holds for {a} of {m} patients and "
                f"{b} of {n} controls, so a classifier would learn the scan and not the disease. "
                + cure
            )

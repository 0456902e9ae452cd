"""What is known of a scan, apart from its voxels. Imports nothing heavy."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal

from workflow_lib.settings import Settings

Kind = Literal["raw", "registered", "caps", "slices"]
CAPS_SPACE = "space-MNI152NLin2009cSym"
PICTURES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".npy")
PARTICIPANT_COLUMNS = [
    *("participant", "session", "label", "positive"),
    *("age", "sex", "site", "mmse", "cdr", "split"),
]


class Record(Settings):
    """A scan, and its participant at that visit."""

    participant: str
    session: str = ""
    file: str = ""  # from the cohort's folder
    label: str = ""
    positive: int = 0
    age: float | None = None
    sex: str = ""
    site: str = ""
    mmse: float | None = None
    cdr: float | None = None
    split: str = ""
    forced: bool = False  # the user's overrides include it
    marks: tuple[str, ...] = ()  # its kind; see `acquisitions`
    score: float | None = None
    note: str = ""  # what was done to read it
    doubt: str = ""  # why someone should look at it
    reason: str = ""  # why it is left out; empty if it is not
    problem: bool = False  # that reason stops the run, unless problems are skipped

    def updated(self, **changes: object) -> "Record":
        return self.model_copy(update=changes)

    def left_out(self, reason: str, problem: bool = False) -> "Record":
        return self.updated(reason=reason, problem=problem)

    @property
    def name(self) -> str:
        return f"{self.participant} ({self.file})" if self.file else self.participant


def common_reasons(records: Iterable[Record]) -> str:
    reasons = Counter(record.reason for record in records).most_common(5)
    return "; ".join(f"{reason} ({count})" for reason, count in reasons)


def refuse_problems(records: Iterable[Record]) -> None:
    """End the job with a list of all problems, if there are any."""
    if lines := [f"  {record.name}: {record.reason}" for record in records if record.problem]:
        raise SystemExit(
            "\n".join(
                [
                    f"The cohort has {len(lines)} problem{'s' * (len(lines) > 1)}:",
                    *lines,
                    "Correct them, exclude these scans in the cohort's `overrides`, or set its "
                    "`skip_problems: true` to leave them all out.",
                ]
            )
        )

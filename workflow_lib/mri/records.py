"""What is known of a scan before it is opened. Imports nothing heavy."""

from typing import Literal

from workflow_lib.settings import Settings

Kind = Literal["raw", "registered", "caps", "slices"]
PICTURES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".npy")
PARTICIPANT_COLUMNS = [
    *("participant", "session", "label", "positive"),
    *("age", "sex", "site", "mmse", "cdr", "split"),
]


class Record(Settings):
    """A scan and its participant at that visit."""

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
    reason: str = ""  # why it is left out; empty if it is not

    def left_out(self, reason: str) -> "Record":
        return self.model_copy(update={"reason": reason})

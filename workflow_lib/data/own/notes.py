"""A remark on how data were read, in a form for the user and a form for the shareable report."""

from typing import Self


class Note(str):
    """Reads as the whole text, which stays on the user's machine.

    `shared` may hold counts, line numbers and column names. Whatever comes from a cell or a file's
    name belongs in `private`. A `finding` may change how a result is read.
    """

    shared: str
    private: str
    finding: bool

    def __new__(cls, shared: str, private: str = "", finding: bool = False) -> Self:
        note = super().__new__(cls, f"{shared} {private}" if private else shared)
        note.shared, note.private, note.finding = shared, private, finding
        return note

    @classmethod
    def of(cls, text: str) -> "Note":
        """Plain text has no private part."""
        return text if isinstance(text, Note) else cls(text)

"""A study's section of the report, as data."""

from pathlib import Path

from pydantic import BaseModel

from workflow_lib.evaluation.claims import ClaimRow, StudyRun

EXPLORER = "explorer.json"  # beside section.json, if the study has an interactive view


class Exhibit(BaseModel):
    """A table, which has `cells`, or a figure. `name` is the stem of its files."""

    name: str
    caption: str
    cells: list[list[str]] | None = None
    headline: bool = False  # a figure to keep with the reference results
    source: str = ""  # its counterparts in the sources, separated by semicolons


class Section(BaseModel):
    """Stored as section.json, beside the folders `tables` and `figures`."""

    study: StudyRun
    findings: list[str] = []
    failures: list[str] = []
    exhibits: list[Exhibit] = []
    claims: list[ClaimRow] = []
    machines: list[str] = []
    local: bool = False  # has a folder `local`, with files that must not be shared

    @classmethod
    def load(cls, folder: Path) -> "Section":
        return cls.model_validate_json((folder / "section.json").read_bytes())

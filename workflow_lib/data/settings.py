"""Users' own data sets, as the config names them. Imports nothing heavy."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, NonNegativeInt, field_validator

from workflow_lib.settings import Settings, Several

Side = Annotated[int, Field(ge=4)]
Size = Side | tuple[Side, Side] | None


class DataError(ValueError):
    """A data file that cannot be used. The message names the file, the place and the cure."""


@contextmanager
def told(prefix: str = "") -> Iterator[None]:
    """End a job on a `DataError` with its message, and without a traceback."""
    try:
        yield
    except DataError as error:
        raise SystemExit(f"{prefix}{error}") from None


class DataWarning(UserWarning):
    """Something in a data file was left out, merged or guessed."""


class Reading(Settings):
    """How to read a data set. Column names match whatever their letter case and spacing."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    label: str | None = Field(None, description="The column of classes")
    group: str | None = Field(None, description="Rows that share its value stay in one split")
    id: str | None = Field(None, description="The column of row names")
    classes: dict[str, Several[str]] | None = Field(
        None, description="The labels to keep, as a list or as {new name: [labels]}"
    )
    exact_labels: bool = Field(False, description="Tell a from A, and 1 from 1.0")
    features: Several[str] | None = Field(None, description="Use only these columns")
    ignore: Several[str] | None = Field(None, description="Columns that are not features")
    keep: Several[str] | None = Field(None, description="Features that look like identifiers")
    categorical: Several[str] | None = Field(None, description="Columns of category codes")
    missing: Several[str] | None = Field(None, description="More marks of a missing value")
    sheet: str | None = Field(None, description="Of a workbook")
    header: NonNegativeInt | None = Field(None, description="The header's line; 0 for none")
    separator: str | None = Field(None, min_length=1, max_length=1, description="Between cells")
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark")
    pattern: str | None = Field(None, description="The files of a folder to use, as '*_T1w.*'")
    size: Size = Field(None, description="Longest side to shrink to, or [of images, of volumes]")

    @field_validator("classes", mode="before")
    @classmethod
    def _named(cls, classes: Any) -> Any:
        return {label: label for label in classes} if isinstance(classes, list | tuple) else classes


class Dataset(Reading):
    """An entry of `datasets` in the config."""

    path: Path
    annotations: Path | None = Field(
        None, description="A table or vector with the labels of an array file or a folder"
    )

    @field_validator("path", "annotations")
    @classmethod
    def _existing(cls, path: Path | None) -> Path | None:
        if path is not None and not (path := path.expanduser()).exists():
            raise ValueError(f"there is no such file or folder, seen from {Path.cwd()}")
        return path

    def annotation_file(self) -> Path | None:
        """`annotations`, or the label file that lies beside an IDX file of images."""
        name = re.sub(r"images([-.])idx3", r"labels\1idx1", self.path.name)
        if self.annotations is None and name != self.path.name:
            return beside if (beside := self.path.with_name(name)).is_file() else None
        return self.annotations


def visible_files(folder: Path) -> list[Path]:
    """The files under `folder`, in a fixed order, less what operating systems leave there."""
    files: list[Path] = []
    for path in sorted(folder.iterdir()):
        if path.name.startswith((".", "~$")) or path.name in ("__MACOSX", "Thumbs.db"):
            continue
        if not path.is_dir():
            files.append(path)
        elif not folder.resolve().is_relative_to(path.resolve()):  # a link back up would loop
            files += visible_files(path)
    return files

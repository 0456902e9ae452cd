"""Users' own data sets, as the config names them. Imports nothing heavy."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, NonNegativeInt, field_validator, model_validator

from workflow_lib.settings import Settings, Several

Side = Annotated[int, Field(ge=4)]
Size = Side | tuple[Side, Side] | None
FILE_KEYS = ("path", "annotations", "test", "test_annotations")  # of `Dataset`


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
    group: Literal[False] | str | None = Field(
        None,
        description="Rows that share its value stay in one split; false if all are independent",
    )
    split: str | None = Field(None, description="The column that says train, validation or test")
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
    layer: str | None = Field(None, description="Of AnnData: a layer, raw, or a key of obsm")
    colour: bool = Field(True, description="False turns colour images to grey")
    pattern: str | None = Field(None, description="The files of a folder to use, as '*_T1w.*'")
    size: Size = Field(None, description="Longest side to shrink to, or [of images, of volumes]")

    @field_validator("classes", mode="before")
    @classmethod
    def _named(cls, classes: Any) -> Any:
        """YAML reads yes and no as truth values; the reader finds the words that they stand for."""

        def spelt(value: Any) -> Any:
            if isinstance(value, list | tuple):
                return [spelt(item) for item in value]
            return str(value).lower() if isinstance(value, bool) else value

        if isinstance(classes, list | tuple):
            classes = {label: label for label in spelt(classes)}
        if isinstance(classes, dict):
            return {spelt(name): spelt(labels) for name, labels in classes.items()}
        return classes

    @field_validator("label", "group", "split", "id", mode="before")
    @classmethod
    def _numbered(cls, column: Any) -> Any:
        """The column 0 must not pass for false."""
        return str(column) if type(column) is int else column

    @property
    def roles(self) -> list[str]:
        """The columns that are named for another use than as features."""
        return [name for name in (self.label, self.group, self.id, self.split) if name]

    @property
    def trusted(self) -> tuple[str, ...]:
        """The columns that are features by the user's word, whatever they look like."""
        return (*(self.features or ()), *(self.keep or ()), *(self.categorical or ()))


class Dataset(Reading):
    """An entry of `datasets` in the config."""

    path: Path
    annotations: Path | None = Field(
        None, description="A table or vector with the labels of an array file or a folder"
    )
    test: Path | None = Field(None, description="Held-out samples, in the form of `path`")
    test_annotations: Path | None = Field(None, description="As `annotations`, for `test`")

    @model_validator(mode="after")
    def _one_test_set(self) -> Self:
        if self.test and self.split:
            raise ValueError("give `test` or `split`, not both")
        return self

    @field_validator(*FILE_KEYS)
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

    def test_set(self) -> "Dataset | None":
        """The entry that reads `test`. One table may describe the files of both folders."""
        if self.test is None:
            return None
        annotations = self.test_annotations or (self.annotations if self.test.is_dir() else None)
        return self.model_copy(update={"path": self.test, "annotations": annotations, "test": None})


def matrix_market(folder: Path) -> Path | None:
    """The matrix of a 10x Genomics folder."""
    found = (
        [*folder.glob("[!.]*matrix.mtx*"), *folder.glob("matrix.mtx*")] if folder.is_dir() else []
    )
    if len({path.name.removesuffix(".gz") for path in found}) > 1:
        raise DataError(f"{folder} holds {len(found)} matrices; give each sample its own folder")
    return min(found, default=None)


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

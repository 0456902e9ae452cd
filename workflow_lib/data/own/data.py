"""A user's data set in memory, and in a job's folder."""

import json
import warnings
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from scipy import sparse

from workflow_lib.data.own.limits import check_size
from workflow_lib.data.own.notes import Note
from workflow_lib.data.settings import DataWarning

Kind = Literal["table", "images", "volumes"]
Matrix = Any  # a NumPy array, or a `scipy.sparse.csr_array`


def dense(x: Matrix) -> np.ndarray:
    """`x` as a NumPy array. A sparse matrix that is too large for that is refused."""
    if not sparse.issparse(x):
        return x
    check_size("The matrix", x.shape, cure="keep the most variable columns")
    return x.toarray()


@dataclass(frozen=True)
class Column:
    """A column of the user's table, and the features that stand for it."""

    name: str
    levels: tuple[str, ...] = ()  # of a category; none for a number
    smiles: str = ""  # the column of molecules in which this one counts a fragment
    among: int = 0  # if `name` is only a position, from 1: how many columns there were

    @classmethod
    def of(cls, fields: Mapping[str, Any]) -> "Column":
        """The inverse of `dataclasses.asdict`, through JSON."""
        return replace(cls(**fields), levels=tuple(fields["levels"]))

    @property
    def features(self) -> list[str]:
        """A category has a 0/1 feature for each level; with two levels, only for the second."""
        shown = self.levels[1:] if len(self.levels) == 2 else self.levels
        return [f"{self.name}={level}" for level in shown] or [self.name]


@dataclass(frozen=True)
class Data:
    """Samples with their names. Nothing here is scaled or imputed: see `Scaling`."""

    # Tables: (n, features) in the file's units, NaN where missing; sparse if stored so. Images:
    # (n, height, width) or (n, height, width, 3), float32, in [0, 1] if stored as 8 or 16 bits.
    # Volumes: (n, x, y, z), float32, in the file's units.
    x: Matrix
    y: np.ndarray | None  # (n,): places in `classes`; None without labels
    classes: list[str]
    names: list[str]  # of the rows, all different
    groups: np.ndarray  # (n,): rows with equal numbers belong in one split
    columns: list[Column] = field(default_factory=list)  # of a table
    notes: list[str] = field(default_factory=list)  # what was left out, merged or guessed
    label: str = "label"  # the name of the label's column
    source: str = ""  # the file or folder, for messages
    affine: list[list[float]] | None = None  # of the first NIfTI volume, as resampled
    channels: int = 1  # 3 for colour images
    split: np.ndarray | None = None  # (n,): "train", "validation" or "test", if the user fixed it
    rows: np.ndarray | None = None  # (n,): each sample's place among those that were read

    def __len__(self) -> int:
        return len(self.names)

    @property
    def kind(self) -> Kind:
        axes = self.x.ndim - (self.channels > 1)
        return "table" if axes == 2 else "images" if axes == 3 else "volumes"

    @property
    def features(self) -> list[str]:
        """The names of a table's features: one for each column of `x`."""
        return [name for column in self.columns for name in column.features]

    @property
    def owners(self) -> np.ndarray:
        """(features,): each feature's place in `columns`."""
        widths = [len(column.features) if column.levels else 1 for column in self.columns]
        return np.repeat(np.arange(len(widths)), widths)

    @property
    def labels(self) -> list[str] | None:
        """Each row's class by name."""
        return None if self.y is None else [self.classes[index] for index in self.y]

    @property
    def shared_notes(self) -> list[str]:
        """`notes` without anything that could identify a person."""
        return [Note.of(note).shared for note in self.notes]

    @property
    def findings(self) -> list[str]:
        """Those of `shared_notes` that may change how a result is read."""
        return [note.shared for note in map(Note.of, self.notes) if note.finding]

    def warn(self) -> None:
        """Issue each note as a `DataWarning`, at the caller of the function that calls this."""
        for note in self.notes:
            warnings.warn(f"{self.source}: {note}", DataWarning, stacklevel=3)

    def take(self, rows: np.ndarray) -> "Data":
        rows = np.arange(len(self))[rows]
        each = {key: getattr(self, key) for key in ("x", "y", "groups", "split", "rows")}
        taken = {key: values[rows] for key, values in each.items() if values is not None}
        return replace(self, names=[self.names[row] for row in rows], **taken)

    def without(self, columns: list[int]) -> "Data":
        """Less these places of `columns`."""
        if not columns:
            return self
        kept = [column for place, column in enumerate(self.columns) if place not in columns]
        return replace(self, x=self.x[:, ~np.isin(self.owners, columns)], columns=kept)

    def noted(self, *notes: str) -> "Data":
        return replace(self, notes=[*self.notes, *notes])

    def save(self, folder: Path) -> None:
        arrays = {key: value for key, value in vars(self).items() if isinstance(value, np.ndarray)}
        rest = {key: value for key, value in vars(self).items() if key not in (*arrays, "x")}
        rest["notes"] = [vars(Note.of(note)) for note in self.notes]
        if sparse.issparse(self.x):
            sparse.save_npz(folder / "sparse.npz", self.x, compressed=False)
        np.savez(folder / "data.npz", allow_pickle=False, **arrays)
        (folder / "data.json").write_text(json.dumps(rest, default=asdict), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> "Data":
        fields = json.loads((folder / "data.json").read_bytes())
        fields["columns"] = [Column.of(column) for column in fields["columns"]]
        fields["notes"] = [Note(**note) for note in fields["notes"]]
        with np.load(folder / "data.npz") as arrays:
            fields.update(arrays)
        if "x" not in fields:
            fields["x"] = sparse.load_npz(folder / "sparse.npz")
        return cls(**fields)

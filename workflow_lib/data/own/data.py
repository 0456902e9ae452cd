"""A user's data set in memory, and in a job's folder."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Literal

import numpy as np

Kind = Literal["table", "images", "volumes"]
FILES = " The files: "  # ends the part of a note that may be shared: file names can name people


@dataclass(frozen=True)
class Column:
    """A column of the user's table, and the features that stand for it."""

    name: str
    levels: tuple[str, ...] = ()  # of a category; none for a number

    @property
    def features(self) -> list[str]:
        """A category has a 0/1 feature for each level; with two levels, only for the second."""
        shown = self.levels[1:] if len(self.levels) == 2 else self.levels
        return [f"{self.name}={level}" for level in shown] or [self.name]


@dataclass(frozen=True)
class Data:
    """Samples with their names. Nothing here is scaled or imputed: see `Scaling`."""

    # Tables: (n, features) in the file's units, NaN where missing. Images: (n, height, width),
    # float32, in [0, 1] if stored as 8 or 16 bits. Volumes: (n, x, y, z), float32, file's units.
    x: np.ndarray
    y: np.ndarray | None  # (n,): places in `classes`; None without labels
    classes: list[str]
    names: list[str]  # of the rows, all different
    groups: np.ndarray  # (n,): rows with equal numbers belong in one split
    columns: list[Column] = field(default_factory=list)  # of a table
    notes: list[str] = field(default_factory=list)  # what was left out, merged or guessed
    label: str = "label"  # the name of the label's column
    source: str = ""  # the file or folder, for messages
    affine: list[list[float]] | None = None  # of the first NIfTI volume, as resampled

    def __len__(self) -> int:
        return len(self.x)

    @property
    def kind(self) -> Kind:
        return "table" if self.x.ndim == 2 else "images" if self.x.ndim == 3 else "volumes"

    @property
    def features(self) -> list[str]:
        """The names of a table's features: one for each column of `x`."""
        return [name for column in self.columns for name in column.features]

    @property
    def labels(self) -> list[str] | None:
        """Each row's class by name."""
        return None if self.y is None else [self.classes[index] for index in self.y]

    def take(self, rows: np.ndarray) -> "Data":
        rows = np.arange(len(self))[rows]
        y, names = None if self.y is None else self.y[rows], [self.names[row] for row in rows]
        return replace(self, x=self.x[rows], y=y, names=names, groups=self.groups[rows])

    def save(self, folder: Path) -> None:
        arrays = {key: value for key, value in vars(self).items() if isinstance(value, np.ndarray)}
        rest = {key: value for key, value in vars(self).items() if key not in arrays}
        np.savez(folder / "data.npz", allow_pickle=False, **arrays)
        (folder / "data.json").write_text(json.dumps(rest, default=asdict), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> "Data":
        rest = json.loads((folder / "data.json").read_bytes())
        rest["columns"] = [Column(c["name"], tuple(c["levels"])) for c in rest["columns"]]
        return cls(**rest, **np.load(folder / "data.npz"))

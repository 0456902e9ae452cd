"""Samples as a reader found them, before labels, groups and guards."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from scipy import sparse

from workflow_lib.data.own.cells import numbered
from workflow_lib.data.own.data import Matrix
from workflow_lib.data.own.limits import MAX_STORED, check_size
from workflow_lib.data.own.resampling import in_unit_range, resample, shrunk, sides
from workflow_lib.data.own.table import Header, Table
from workflow_lib.data.settings import DataError, Reading

LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # as Pillow turns colour to grey


@dataclass
class Stored:
    """Samples, with what their source says about each."""

    path: Path
    x: Matrix  # None if the samples are the rows of `table`
    table: Table | None = None  # a row for each sample
    label: str | None = None  # the table's column to use if the user names none
    names: list[str] | None = None
    features: list[str] | None = None
    group: np.ndarray | None = None  # (n,): texts
    notes: list[str] = field(default_factory=list)
    affine: list[list[float]] | None = None
    channels: int = 1
    tested: int = 0  # the last rows, which came from the `test` file

    def __len__(self) -> int:
        return len(self.table or ()) if self.x is None else self.x.shape[0]

    @property
    def header(self) -> Header:
        """A matrix's columns are 1, 2, … if it names none."""
        names = self.features or [str(index + 1) for index in range(self.x.shape[1])]
        return Header(self.path, numbered(names))

    def shaped(self, options: Reading) -> "Stored":
        """With an array in the form of `Data.x`."""
        x, notes, channels = self.x, [*self.notes], 1
        if x.dtype.kind not in "biuf" or not 2 <= x.ndim <= 5 or 0 in x.shape:
            raise DataError(
                f"{self.path} holds {x.dtype.name} values of the shape {x.shape}; it needs real "
                "numbers, as (samples, features), (samples, height, width) or (samples, x, y, z)"
            )
        if sparse.issparse(x):
            check_size(self.path, x.shape[:1])
            check_size(self.path, (1, x.nnz), MAX_STORED)
            x = sparse.csr_array(x).astype(np.float32, copy=False)
            if not x.has_canonical_format:
                (x := x.copy()).sum_duplicates()  # it may be the user's own matrix
            return replace(self, x=x)
        check_size(self.path, x.shape)
        x = x.reshape(len(x), *([side for side in x.shape[1:] if side > 1] or [1]))
        if x.ndim == 2:
            return replace(self, x=np.asarray(x, np.float32 if x.dtype == np.float32 else float))
        x = in_unit_range(x)
        if x.ndim == 5:
            raise DataError(f"{self.path} has volumes of several channels, {x.shape}; save one")
        if x.ndim == 4 and 3 in (x.shape[1], x.shape[3]):
            x, channels = np.moveaxis(x, 3 if x.shape[3] == 3 else 1, 1), 3
            notes.append("The axis of length 3 was taken for colour.")
        old = x.shape[1 + (channels > 1) :]
        x = resample(x, new := shrunk(old, options.size))
        if new != old:
            notes.append(f"Shrunk from {sides(old)} to {sides(new)} (`size`).")
        if channels > 1:
            x = np.moveaxis(x, 1, 3)
            x, channels = (np.ascontiguousarray(x), 3) if options.colour else (x @ LUMA, 1)
        return replace(self, x=x, notes=notes, channels=channels)

    def followed_by(self, test: "Stored") -> "Stored":
        """These samples, then those of `test`, with its columns matched by name."""
        if (self.x is None, self.table is None) != (test.x is None, test.table is None):
            raise DataError(
                f"{test.path} must have the form of {self.path}, and labels if that has"
            )
        x, more = self.x, test.x
        if x is not None:
            if self.features and test.features and self.features != test.features:
                more = more[:, test.header.indices(self.header.names)]
            if x.ndim == more.ndim > 2 and self.channels == test.channels:
                more = resample(more, x.shape[1:])
            if x.shape[1:] != more.shape[1:]:
                raise DataError(
                    f"{test.path} has samples of {sides(more.shape[1:])}, but {self.path} has "
                    f"{sides(x.shape[1:])}; give them one form"
                )
            either = sparse.issparse(x) or sparse.issparse(more)
            x = sparse.vstack([x, more], "csr", np.float32) if either else np.concatenate([x, more])
        groups = [part.group for part in (self, test) if part.group is not None]
        return replace(
            self,
            x=x,
            table=self.table and test.table and self.table.followed_by(test.table),
            names=self.names and test.names and self.names + test.names,
            group=np.concatenate(groups) if len(groups) == 2 else None,
            notes=self.notes + [note for note in test.notes if note not in self.notes],
            tested=len(test),
        )

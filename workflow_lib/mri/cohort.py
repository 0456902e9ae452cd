"""A prepared cohort on disk. Reading one needs only NumPy and pandas."""

import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from workflow_lib.mri.grids import Grid
from workflow_lib.mri.records import PARTICIPANT_COLUMNS, Record

NUMBERS = ("age", "mmse", "cdr", "score")


@dataclass(frozen=True)
class Cohort:
    """One scan a participant. Row i of `participants` describes `x[i]`."""

    x: np.ndarray  # (n, *shape), float32 in [0, 1]; a read-only memory map
    x_full: np.ndarray | None  # likewise at full resolution, if that was kept
    participants: pd.DataFrame  # PARTICIPANT_COLUMNS; unknown text is "", unknown numbers NaN
    quality: pd.DataFrame  # all scans: participant, session, file, label, decision, score, reason
    affine: np.ndarray | None  # (4, 4) of x; None for slices
    full_affine: np.ndarray | None
    simulated: bool
    title: str

    @classmethod
    def load(cls, folder: Path | str) -> "Cohort":
        folder = Path(folder)
        grid = Grid.load(folder)
        return cls(
            np.load(folder / "x.npy", mmap_mode="r"),
            np.load(folder / "x_full.npy", mmap_mode="r") if grid.sizes.keep_full else None,
            _read(folder / "participants.csv").astype({"positive": int}),
            _read(folder / "quality.csv"),
            None if grid.affine is None else np.array(grid.affine),
            None if grid.full_affine is None else np.array(grid.full_affine),
            grid.simulated,
            grid.title,
        )


def _read(path: Path) -> pd.DataFrame:
    table = pd.read_csv(path, dtype=str, keep_default_na=False)  # "007" and "NA" stay text
    numbers = table.columns.intersection(NUMBERS)
    return table.assign(**{name: pd.to_numeric(table[name]).astype(float) for name in numbers})


def write_arrays(folder: Path, count: int, arrays: Iterable[Sequence[np.ndarray]]) -> None:
    """`arrays` yields each scan's x, then its x_full if kept; one scan is in memory at a time."""
    for row, scan in enumerate(arrays):
        for name, array in zip(("x.npy", "x_full.npy"), scan, strict=False):
            with (folder / name).open("ab") as file:
                if row == 0:
                    _write_header(file, (count, *array.shape))
                file.write(array.astype("<f4").tobytes())


def write_tables(
    folder: Path, grid: Grid, records: Sequence[Record], quality: pd.DataFrame
) -> None:
    """The rest of a cohort; `records` are in the order of its arrays."""
    participants = pd.DataFrame([record.model_dump() for record in records])
    participants[PARTICIPANT_COLUMNS].to_csv(folder / "participants.csv", index=False)
    quality.to_csv(folder / "quality.csv", index=False)
    (folder / "grid.json").write_text(grid.model_dump_json(indent=1), encoding="utf-8")


def _write_header(file: io.BufferedWriter, shape: tuple[int, ...]) -> None:
    header = {"descr": "<f4", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)

"""The files that hold a user's trained model, or only its codes."""

import re
import runpy
from pathlib import Path
from typing import Any

import numpy as np

from workflow_lib.data.own.data import Data, dense
from workflow_lib.data.own.memory import as_data
from workflow_lib.data.settings import DataError


def load_functions(file: Path) -> dict[str, Any]:
    """Run the file of an `encoder` method: the `encode` and `decode` of `LatentGeometry`."""
    names = runpy.run_path(str(file))
    return {"encode": names["encoder"], "decode": names.get("decoder")}


def load_codes(file: Path, data: Data) -> np.ndarray:
    """The codes (n, d) of `data`'s rows: by name if both sides name their rows, else by position."""
    codes = as_data(file, groups=False)
    if codes.kind != "table" or any(column.levels for column in codes.columns):
        raise DataError(
            f"{file.name} must hold only numbers, a row a sample, and perhaps the rows' names"
        )
    values, places = dense(codes.x), {name: row for row, name in enumerate(codes.names)}
    if not np.isfinite(values).all():
        raise DataError(f"{file.name} has missing values")
    if _named(codes) and _named(data):
        if lacking := sum(name not in places for name in data.names):
            raise DataError(
                f"{file.name} names its rows, but lacks {lacking:,} of the data's names"
            )
        return values[[places[name] for name in data.names]]
    if len(codes) == len(data):
        return values
    if data.rows is not None and len(data) <= data.rows.max() < len(codes):  # some had no label
        return values[data.rows]
    raise DataError(f"{file.name} has {len(codes):,} rows, but the data have {len(data):,}")


def _named(data: Data) -> bool:
    """Line numbers are no names, and nor is a count from 0, as pandas writes it."""
    counted = data.names == list(map(str, range(len(data))))
    return not (counted or re.fullmatch(r"(line|row) [\d,]+", data.names[0]))

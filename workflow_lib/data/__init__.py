"""Data sources, readers and splits. Importing this package imports nothing heavy."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

from workflow_lib.data.settings import DataError, Dataset, DataWarning

if TYPE_CHECKING:
    from workflow_lib.data.own.data import Data

__all__ = ["DataError", "DataWarning", "load"]


def load(path: Path | str, label: str | int | None = None, **options: Any) -> "Data":
    """Read a table, an array file or a folder of images. No code in it is ever run.

    `options` are the keys of a `datasets` entry, such as `group` and `id`: see `Dataset`. Whatever
    was left out, merged or guessed is in the result's `notes`, each also a `DataWarning`. A file
    that cannot be read with certainty raises a `DataError`, which names the place and the cure.
    """
    from workflow_lib.data.own.loading import read_dataset

    if not Path(path).expanduser().exists():
        raise DataError(f"{path}: there is no such file or folder")
    data = read_dataset(Dataset.model_validate({"path": path, "label": label, **options}))
    for note in data.notes:
        warnings.warn(f"{path}: {note}", DataWarning, stacklevel=2)
    return data

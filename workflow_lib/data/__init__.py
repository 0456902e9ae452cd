"""Data sources, readers and splits. Importing this package imports nothing heavy."""

from typing import TYPE_CHECKING, Any

from workflow_lib.data.settings import DataError, DataWarning

if TYPE_CHECKING:
    from workflow_lib.data.own.data import Data

__all__ = ["DataError", "DataWarning", "load"]


def load(path: Any, label: Any = None, **options: Any) -> "Data":
    """Read a table, an array file or a folder of images. No code in it is ever run.

    `path` may also be an array, a sparse matrix, a data frame or an AnnData object. Then `label`,
    `group` and `split` may be vectors.

    `options` are the keys of a `datasets` entry, such as `group` and `id`: see `Dataset`. Whatever
    was left out, merged or guessed is in the result's `notes`, each also a `DataWarning`. A file
    that cannot be read with certainty raises a `DataError`, which names the place and the cure.
    """
    from workflow_lib.data.own.memory import as_data

    data = as_data(path, label, options.pop("group", None), **options)
    data.warn()
    return data

"""Users' own data sets, as the config names them. Imports nothing heavy."""

from pathlib import Path

from workflow_lib.settings import Settings


class Dataset(Settings):
    """An entry of `datasets` in the config."""

    path: Path
    label: str | None = None

"""Users' own methods: one file each, named in the config. Imports nothing heavy."""

import runpy
from pathlib import Path
from typing import Any, Literal

from workflow_lib.settings import Settings

Kind = Literal["metric", "solver", "prior", "model", "sampler", "classifier"]


class Method(Settings):
    """A Python file that defines one object, whose name is its `kind`."""

    kind: Kind
    file: Path


def load_method(file: Path, kind: Kind) -> Any:
    """Run the user's `file`, and return the object that it calls `kind`."""
    return runpy.run_path(str(file))[kind]

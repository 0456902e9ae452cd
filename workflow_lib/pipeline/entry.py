"""The command line that every script shares: `script.py ARGUMENTS_AS_JSON OUTPUT_FOLDER`."""

import json
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from pydantic import validate_call


def run(main: Callable[..., None]) -> None:
    """Call `main(out, **arguments)`, converting each argument to its annotated type.

    `out` is a temporary folder that takes the output's name only once `main` has returned, so
    an interrupted job leaves nothing that a later run would trust.
    """
    arguments, output = sys.argv[1], Path(sys.argv[2])
    output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=output.parent, prefix=".partial-") as scratch:
        out = Path(scratch, "out")
        out.mkdir()
        validate_call(main)(out, **json.loads(arguments))
        (out / "arguments.json").write_text(arguments, encoding="utf-8")
        out.rename(output)

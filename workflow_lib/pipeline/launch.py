"""Runs a rule's script: `python -m workflow_lib.pipeline.launch SCRIPT ARGUMENTS [OUTPUT]`."""

import gc
import json
import runpy
import sys
import tempfile
from pathlib import Path

from pydantic import validate_call


def launch(script: str, arguments: str, output: str | None = None) -> None:
    """Call the script's `main(out, **arguments)`; JSON `arguments` become its annotated types.

    `out` is a temporary folder that takes the name `output` only once `main` has returned, so
    an interrupted job leaves nothing that a later run would trust.
    """
    gc.disable()  # collecting while torch is imported is a third of a short job's time
    main = validate_call(runpy.run_path(script)["main"])
    gc.freeze()
    gc.enable()
    if output is None:
        main(**json.loads(arguments))
        return
    parent = Path(output).parent
    parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=parent, prefix=".partial-") as scratch:
        out = Path(scratch, "out")
        out.mkdir()
        main(out, **json.loads(arguments))
        (out / "arguments.json").write_text(arguments, encoding="utf-8")
        out.rename(output)


if __name__ == "__main__":
    launch(*sys.argv[1:])

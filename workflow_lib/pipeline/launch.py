"""Runs a rule's script: `python -m workflow_lib.pipeline.launch SCRIPT ARGUMENTS [OUTPUT]`.

ARGUMENTS is JSON, or `-` to read it from standard input, where no limit on its length applies.
"""

import gc
import inspect
import json
import runpy
import shutil
import sys
import tempfile
from pathlib import Path

from pydantic import validate_call


def launch(script: str, arguments: str, output: str | None = None) -> None:
    """Call the script's `main(out, **arguments)`; JSON `arguments` become its annotated types.

    `out` is a temporary folder that takes the name `output` only once `main` has returned, so
    an interrupted job leaves nothing that a later run would trust. A `main` with a parameter
    `resume` gets a folder for checkpoints, which outlives a failure and goes on success.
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
    values, resume = json.loads(arguments), parent / f".resume-{Path(output).name}"
    if "resume" in inspect.signature(main).parameters:
        resume.mkdir(exist_ok=True)
        values["resume"] = resume
    with tempfile.TemporaryDirectory(dir=parent, prefix=".partial-") as scratch:
        out = Path(scratch, "out")
        out.mkdir()
        main(out, **values)
        (out / "arguments.json").write_text(arguments, encoding="utf-8")
        out.rename(output)
    shutil.rmtree(resume, ignore_errors=True)


if __name__ == "__main__":
    script, arguments, *output = sys.argv[1:]
    launch(script, sys.stdin.read() if arguments == "-" else arguments, *output)

"""Runs a rule's script: `python -m workflow_lib.pipeline.launch SCRIPT ARGUMENTS [OUTPUT]`.

ARGUMENTS is JSON, or `-` to read it from standard input, where no limit on its length applies.
There a second line may give the planned checksums of the job's input files.
"""

import gc
import inspect
import json
import os
import runpy
import shutil
import sys
import traceback
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

from pydantic import validate_call

from workflow_lib.evaluation.claims import Failure, StudyRun
from workflow_lib.methods import is_failure, is_fault
from workflow_lib.pipeline.checksums import damaged, seal, unchanged
from workflow_lib.pipeline.failures import OPTIONAL, Outcome, upstream, without
from workflow_lib.pipeline.gpus import OFFERED, own_card
from workflow_lib.pipeline.jobs import label_of
from workflow_lib.pipeline.usage import measure_self


def launch(script: str, arguments: str, output: str | None = None, inputs: str = "") -> None:
    """Call the script's `main(out, **arguments)`; JSON `arguments` become its annotated types.

    `out` is a temporary folder that takes the name `output` only once `main` has returned, so
    an interrupted job leaves nothing that a later run would trust. A `main` with a parameter
    `resume` gets a folder for checkpoints, which outlives a failure and goes on success.
    """
    gc.disable()  # collecting while torch is imported is a third of a short job's time
    main = validate_call(runpy.run_path(script)["main"])
    gc.freeze()
    gc.enable()
    values = json.loads(arguments)
    _refuse_damage(values)
    if output is None:
        main(**values)
        return
    folder = Path(output)
    for stale in folder.parent.glob(f".partial-{folder.name}-*"):  # what a kill left
        shutil.rmtree(stale, ignore_errors=True)
    out = folder.with_name(f".partial-{folder.name}-{uuid.uuid4().hex}")
    resume = folder.with_name(f".resume-{folder.name}")
    out.mkdir(parents=True)
    if "resume" in inspect.signature(main).parameters:
        resume.mkdir(exist_ok=True)
        values["resume"] = resume
    try:
        with unchanged(json.loads(inputs or "{}")):
            if folder.parent.name == "summarise":
                _summarise(main, out, values)
            else:
                _run(main, out, values, f"{Path(script).stem} {label_of(folder)}")
        _refuse_damage(values)
        (out / "arguments.json").write_text(arguments, encoding="utf-8")
        measure_self(out)
        seal(out)
        out.rename(folder)
    finally:
        shutil.rmtree(out, ignore_errors=True)
    shutil.rmtree(resume, ignore_errors=True)


def _empty(folder: Path) -> None:
    shutil.rmtree(folder)
    folder.mkdir()


def _inherited(values: dict[str, Any]) -> tuple[set[str], list[Failure]]:
    """The upstream folders without a result, and all failures so far.

    A failure takes its place in the study from the first job after it that has a `context`.
    """
    outcomes = {folder: Outcome.load(Path(folder)) for folder in upstream(values)}
    failures = {
        (failure.job, failure.reason, str(failure.context)): failure.model_copy(
            update={"context": failure.context or values.get("context") or {}}
        )
        for outcome in outcomes.values()
        for failure in outcome.failures
    }
    failed = {folder for folder, outcome in outcomes.items() if outcome.failed}
    return failed, list(failures.values())


def _refuse_damage(values: dict[str, Any]) -> None:
    for folder in set(upstream(values)):
        for path in damaged(Path(folder)):
            raise SystemExit(f"{path} is missing or corrupt; delete {folder} and run again")


def _run(main: Callable[..., None], out: Path, values: dict[str, Any], job: str) -> None:
    failed, failures = _inherited(values)
    for name, parameter in inspect.signature(main).parameters.items():
        if name in values and OPTIONAL in get_args(parameter.annotation):
            values[name] = without(values[name], failed) or values[name]
    stopped = not failed.isdisjoint(upstream(values))
    if not stopped:
        try:
            main(out, **values)
        except Exception as error:
            if not is_failure(error):
                raise
            traceback.print_exception(error)
            _empty(out)
            failures.append(
                Failure(job=job, reason=str(error), context=values.get("context") or {})
            )
            stopped = True
    if stopped:
        print(f"{job} has no result: {failures[-1].reason}", file=sys.stderr)
    Outcome(failed=stopped, failures=failures).save(out)


def _summarise(main: Callable[..., None], out: Path, values: dict[str, Any]) -> None:
    """Write a section from the jobs that are left or, if they are too few, just their rows."""
    failed, failures = _inherited(values)
    if not failures:
        main(out, **values)
        return
    study = StudyRun(**values["study"])
    limits = [*study.limits, "some jobs gave no result"]
    study = study.model_copy(update={"failures": failures, "limits": limits})
    try:
        main(out, **without(values, failed) | {"study": study})
    except Exception as error:
        if is_fault(error):
            raise
        from workflow_lib.report.writer import write_remains

        traceback.print_exception(error)
        _empty(out)
        write_remains(out, study, map(Path, dict.fromkeys(upstream(values))))


if __name__ == "__main__":
    script, arguments, *output = sys.argv[1:]
    arguments, _, inputs = (sys.stdin.read() if arguments == "-" else arguments).partition("\n")
    with own_card(os.environ.get(OFFERED, "").split()):
        launch(script, arguments, output[0] if output else None, inputs.strip())
    gc.freeze()  # else exiting collects all that the job imported late, such as torch's optimisers

"""What a run is about to do, as the workflow tells it to the `latentbench` command."""

import json
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from pydantic import BaseModel

from workflow_lib.pipeline.jobs import PlannedJob, label_of
from workflow_lib.pipeline.usage import Usage

LISTENER = "LATENTBENCH_AGENDA"  # the variable that names the file for the agenda


class Task(BaseModel):
    """A job. Its folder exists once it is done, and a partial one while it runs."""

    folder: Path
    seconds: float | None  # as recorded
    alone: bool

    @property
    def name(self) -> str:
        return f"{self.folder.parent.name} {label_of(self.folder)}"


class Agenda(BaseModel):
    folder: Path  # that the run works in
    tasks: list[Task]
    studies: list[str]  # that it publishes
    cores: int | None  # None on a cluster
    warnings: list[str]
    dry: bool = False  # nothing will run

    def seconds(self, tasks: Iterable[Task]) -> float:
        """The wall time of these tasks: timed ones run alone, and the others share the cores."""
        alone, shared = [0.0], [0.0]
        for task in tasks:
            (alone if task.alone else shared).append(task.seconds or 0)
        return sum(alone) + max(*shared, sum(shared) / (self.cores or 1))


def announce(
    jobs: Sequence[tuple[PlannedJob, bool]],
    usage: Usage,
    cores: int | None,
    warnings: list[str],
    dry: bool,
) -> None:
    """Write the agenda of `jobs`, each with whether it runs alone, if the command listens."""
    if not (file := os.environ.pop(LISTENER, None)):
        return
    publishing = (json.loads(job.arguments) for job, _ in jobs if job.rule.startswith("publish"))
    agenda = Agenda(
        folder=Path.cwd(),
        tasks=[
            Task(folder=Path(job.folder).absolute(), seconds=usage.seconds(job), alone=alone)
            for job, alone in jobs
        ],
        studies=list(dict.fromkeys(name for given in publishing for name in given["sections"])),
        cores=cores,
        warnings=warnings,
        dry=dry,
    )
    (partial := Path(f"{file}.partial")).write_text(agenda.model_dump_json(), encoding="utf-8")
    partial.replace(file)

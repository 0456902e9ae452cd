"""Jobs, and the plan that gives each one a folder named after everything it depends on."""

import hashlib
import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from workflow_lib.pipeline.checksums import checksum
from workflow_lib.pipeline.stages import Stages

RESULTS = "results"
STORE = f"{RESULTS}/store"


class Job:
    """One call of `main` in a script, which is named after the rule unless `script` differs.

    Arguments are plain values, settings, other jobs and input files, nested freely in lists
    and mappings. The script receives a job as the path of its output folder and a file as its
    path. Only a bare Path counts by its content, be it a file or a folder; one inside settings
    is plain text. `label` only makes folders and logs readable.
    """

    def __init__(self, rule: str, label: str, script: str = "", /, **arguments: Any) -> None:
        self.rule, self.script = rule, script or rule
        self.label = re.sub(r"[^A-Za-z0-9_.]+", "-", label)[:120]  # a name has 255 bytes at most
        self.arguments = arguments

    def __fspath__(self) -> str:
        """A job stands for a path, though only a plan knows which."""
        raise TypeError(f"the job {self.rule} {self.label} has no folder before it is planned")


@dataclass(frozen=True)
class PlannedJob:
    """A job with its place on disk."""

    rule: str
    script: str  # its path
    folder: str
    upstream: list[str]  # folders of other jobs
    files: dict[str, str]  # inputs from outside the workflow, with their checksums
    arguments: str  # JSON for the script


class Plan:
    """Jobs by name. A name ends in a hash of the job's code, arguments and inputs.

    So a folder that exists is up to date, whatever Snakemake remembers, and equal jobs of
    different studies run once.
    """

    def __init__(self, stages: Stages) -> None:
        self._stages = stages
        self._checksum = cache(checksum)
        self._imports = cache(stages.imports)
        self._names: dict[Job, str] = {}
        self.jobs: dict[str, PlannedJob] = {}

    def add(self, job: Job) -> PlannedJob:
        """Plan `job` and everything it needs."""
        if job in self._names:
            return self.jobs[self._names[job]]
        self._stages.check(job.script, job.arguments)
        upstream: set[str] = set()
        files: dict[str, str] = {}

        def locate(source: Job | Path) -> str:
            if isinstance(source, Path):
                files[str(source)] = self._checksum(source)
                return str(source)
            upstream.add(folder := self.add(source).folder)
            return folder

        def identify(source: Job | Path) -> str:
            if isinstance(source, Job):
                return self.add(source).folder
            return self._checksum(source) + self._imports(source)

        arguments = json.dumps(_plain(job.arguments, locate))
        identity = json.dumps(_plain(job.arguments, identify), sort_keys=True)
        key = hashlib.sha256(f"{self._stages.hash(job.script)}{identity}".encode()).hexdigest()
        name = self._names[job] = f"{job.label}-{key[:12]}"
        script, folder = str(self._stages.paths[job.script]), f"{STORE}/{job.rule}/{name}"
        self.jobs[name] = PlannedJob(job.rule, script, folder, sorted(upstream), files, arguments)
        return self.jobs[name]


def label_of(folder: Path) -> str:
    """A job's name without its hash."""
    return folder.name.rsplit("-", 1)[0]


def final_name(out: Path) -> Path:
    """The name that a job's `out` takes on success."""
    return out.with_name(label_of(out).removeprefix(".partial-"))


def _plain(value: Any, replace: Callable[[Job | Path], str]) -> Any:
    """`value` as JSON data, with each job or file replaced by a string."""
    if isinstance(value, Job | Path):
        return replace(value)
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json")
    if isinstance(value, Mapping):
        return {key: _plain(item, replace) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item, replace) for item in value]
    return value

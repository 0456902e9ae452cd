"""A method that gives no result is an outcome, which the jobs after it pass on to the report.

A fault of the machine or a bug is not: it stops the job, and leaves nothing behind.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, TypeVar

from workflow_lib.evaluation.claims import Failure
from workflow_lib.pipeline.jobs import STORE
from workflow_lib.settings import Settings

T = TypeVar("T")
OPTIONAL = "elements that hold a failed job are left out"
# A script's list of independent parts: it runs on those that did not fail.
Survivors = Annotated[list[T], OPTIONAL]


class Outcome(Settings):
    """The failures in or before a job. It is stored only if there are any."""

    failed: bool = False  # the folder holds no result; otherwise the result lacks some parts
    failures: list[Failure] = []

    def save(self, folder: Path) -> None:
        if self.failures:
            (folder / "failures.json").write_text(self.model_dump_json(indent=1), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> "Outcome":
        path = folder / "failures.json"
        return cls.model_validate_json(path.read_bytes()) if path.exists() else cls()


def upstream(value: Any) -> Iterator[str]:
    """The folders of other jobs in JSON arguments."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from upstream(item)
    elif isinstance(value, str) and value.startswith(f"{STORE}/"):
        yield value


def behind(job: Path) -> list[Path]:
    """The folders of all jobs that a finished `job` rests on, as far as they are still there."""
    found, seen = [job], {job}
    for folder in found:
        if (record := folder / "arguments.json").exists():
            needed = dict.fromkeys(map(Path, upstream(json.loads(record.read_bytes()))))
            found += [path for path in needed if path not in seen]
            seen.update(needed)
    return found[1:]


def without(value: Any, failed: set[str]) -> Any:
    """`value` without the list elements that hold, and the entries that are, a `failed` folder."""
    if isinstance(value, list):
        return [item for item in value if failed.isdisjoint(upstream(item))]
    if isinstance(value, dict):
        kept = (
            key for key, item in value.items() if not (isinstance(item, str) and item in failed)
        )
        return {key: without(value[key], failed) for key in kept}
    return value

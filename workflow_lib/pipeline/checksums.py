"""Checksums of inputs and results, remembered so that a large cohort is read only once."""

import hashlib
import json
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NoReturn

from workflow_lib.data.settings import visible_files

SEAL = ".checksums.json"
MEMORY = Path(".snakemake", "checksums.json")
SETTLED_NS = 2 * 10**9  # the coarsest file clock: a younger file could change again unnoticed
_known: dict[str, list[str]] = {}  # absolute path: [size and times, checksum]


def _stamp(path: Path) -> str:
    """A file's size and times. The change time catches a copy that keeps the modification time."""
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def checksum(path: Path) -> str:
    """A file's MD5, the digest that the data sets' publishers state.

    A folder's is that of its files' names and checksums, without the hidden ones.
    """
    if path.is_dir():
        files = visible_files(path)  # a broken link is left for the reader to name
        listing = json.dumps(
            [(str(f.relative_to(path)), f.is_file() and checksum(f)) for f in files]
        )
        return hashlib.md5(listing.encode()).hexdigest()
    stamp, key = _stamp(path), str(path.absolute())
    if key in _known and _known[key][0] == stamp:
        return _known[key][1]
    settled = time.time_ns() - path.stat().st_ctime_ns > SETTLED_NS
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "md5").hexdigest()
    if settled:
        _known[key] = [stamp, digest]
    return digest


@contextmanager
def remembered(memory: Path) -> Iterator[None]:
    """Read earlier checksums from the file `memory`, and add the new ones to it afterwards."""
    earlier = {}
    with suppress(OSError, ValueError):  # a lost or damaged memory only costs time
        earlier = json.loads(memory.read_bytes())
    _known.update(earlier)
    try:
        yield
    finally:
        if _known != earlier:
            with suppress(OSError):
                memory.parent.mkdir(parents=True, exist_ok=True)
                partial = memory.with_suffix(f".{uuid.uuid4().hex}")  # cluster jobs plan at once
                partial.write_text(json.dumps(_known), encoding="utf-8")
                partial.replace(memory)


@contextmanager
def unchanged(inputs: Mapping[str, str]) -> Iterator[None]:
    """Stop unless the `inputs` have their planned checksums, before, during and after the block."""

    def state(name: str) -> list[str] | None:
        with suppress(FileNotFoundError):
            files = visible_files(path) if (path := Path(name)).is_dir() else [path]
            stamps = [_stamp(file) for file in files if file.exists()]
            return stamps if checksum(path) == inputs[name] else None
        return None

    def refuse(name: str) -> NoReturn:
        raise SystemExit(f"{name} has changed since this run began, so it was not used; run again")

    if inputs:
        with suppress(OSError, ValueError):
            _known.update(json.loads(MEMORY.read_bytes()))
    before = {name: state(name) or refuse(name) for name in inputs}
    try:
        yield
    finally:  # the edit may also be why the job failed
        for name in inputs:
            if state(name) != before[name]:
                refuse(name)


def seal(folder: Path) -> None:
    """Record the checksums of a finished job's files."""
    files = (path for path in sorted(folder.rglob("*")) if path.is_file() and path.name != SEAL)
    sums = {str(path.relative_to(folder)): f"{checksum(path)} {_stamp(path)}" for path in files}
    (folder / SEAL).write_text(json.dumps(sums), encoding="utf-8")


def sealed(folder: Path) -> dict[Path, str]:
    """The files that a job wrote, each with its checksum and, after a space, its stamp."""
    sums = json.loads((folder / SEAL).read_bytes()) if (folder / SEAL).exists() else {}
    return {folder / name: record for name, record in sums.items()}


def damaged(folder: Path) -> list[Path]:
    """The files of a sealed `folder` that have changed or gone since."""

    def whole(path: Path, digest: str, _: str, stamp: str) -> bool:
        return path.is_file() and (_stamp(path) == stamp or checksum(path) == digest)

    try:
        return [
            path for path, was in sealed(folder).items() if not whole(path, *was.partition(" "))
        ]
    except ValueError:
        return [folder / SEAL]

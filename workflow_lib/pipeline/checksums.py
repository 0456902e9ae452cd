"""Checksums of input files, remembered between runs so that a large cohort is read only once."""

import hashlib
import json
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from workflow_lib.data.settings import visible_files

SEAL = ".checksums.json"
SETTLED_NS = 2 * 10**9  # the coarsest file clock: a younger file could change again unnoticed
_known: dict[str, list[str]] = {}  # absolute path: [size and times, checksum]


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
    status, key = path.stat(), str(path.absolute())
    # The change time also catches a copy that keeps the modification time.
    stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    if key in _known and _known[key][0] == stamp:
        return _known[key][1]
    settled = time.time_ns() - status.st_ctime_ns > SETTLED_NS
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


def seal(folder: Path) -> None:
    """Record the checksums of a finished job's files."""
    files = (path for path in sorted(folder.rglob("*")) if path.is_file() and path.name != SEAL)
    sums = {str(path.relative_to(folder)): checksum(path) for path in files}
    (folder / SEAL).write_text(json.dumps(sums), encoding="utf-8")


def damaged(folder: Path) -> list[Path]:
    """The files of a sealed `folder` that have changed or gone since."""
    sums = json.loads((folder / SEAL).read_bytes()) if (folder / SEAL).exists() else {}
    paths = {folder / name: digest for name, digest in sums.items()}
    return [path for path, digest in paths.items() if not path.exists() or checksum(path) != digest]

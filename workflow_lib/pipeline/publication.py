"""Puts files into results/, which users share with the workflow.

A ledger lists each file that a run wrote there. Only such a file, while it is unchanged and no
input, is ever replaced or removed. Where another file has the name, ours becomes `<name>.new.*`.
"""

import fcntl
import json
import os
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from workflow_lib.pipeline.checksums import SEAL, checksum, damaged, seal
from workflow_lib.pipeline.failures import behind
from workflow_lib.pipeline.jobs import RESULTS, STORE, label_of

KEPT = Path(RESULTS, "published")  # the ledger, and a copy of each section for the page
LEDGER = KEPT / "ledger.json"
MODELS = Path(RESULTS, "models")
PAGE = ""  # the owner of the files that all studies share
PAGE_FILES = ("report.html", "claims.csv", "run.json")


class Entry(BaseModel):
    """The run that made a published study."""

    job: str  # the folder of the job that published it
    section: Path
    made: str  # when its section was written
    config: dict[str, Any]


class Ledger(BaseModel):
    studies: dict[str, Entry] = {}
    files: dict[str, dict[str, str]] = {}  # by study or PAGE, then by path: the checksum written
    notes: list[str] = []  # on the users' files that the last publication met

    @classmethod
    def load(cls) -> "Ledger":
        """Without a ledger no file counts as ours, so losing it loses nothing else."""
        try:
            return cls.model_validate_json(LEDGER.read_bytes())
        except (FileNotFoundError, ValidationError):
            return cls()

    def add(
        self, name: str, section: Path, job: str, config: dict[str, Any], inputs: Collection[Path]
    ) -> None:
        """Publish the study `name` from the folder `section`, in place of its earlier files."""
        self.place(name, _files(name, section), inputs)
        _keep(name, section)
        self.studies[name] = Entry(job=job, section=section, made=made_at(section), config=config)
        _link_models(section, MODELS / name)

    def place(self, owner: str, sources: Mapping[str, Path], inputs: Collection[Path]) -> None:
        """Make `sources`, by their paths under results/, all that `owner` has there."""
        earlier = self.files.get(owner, {})
        written: dict[str, str] = {}
        kept: set[str] = set()

        def disposable(path: str) -> bool:
            file = Path(RESULTS, path)
            plain = file.is_file() and not file.is_symlink()
            used = any(file.resolve().is_relative_to(given) for given in inputs)
            return plain and not used and checksum(file) == earlier.get(path)

        for unit, members in groupby(sorted(sources), _unit):
            digests = {path[len(unit) :]: checksum(sources[path]) for path in members}
            target = unit
            while any(
                not disposable(path) and not _is(path, digests.get(path[len(target) :]))
                for path in _present(target)
            ):
                kept |= set(_present(target))
                target = str(Path(target).with_suffix(f".new{Path(target).suffix}"))
            for part, digest in digests.items():
                if not _is(target + part, digest):
                    (file := Path(RESULTS, target + part)).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(sources[unit + part], partial := KEPT / "partial")
                    shutil.move(partial, file)
                written[target + part] = digest
            if target != unit:
                self.notes.append(
                    f"In {RESULTS}/, {unit} is yours and was kept; the run's is {target}"
                )
        for path in filter(disposable, earlier.keys() - written - kept):
            Path(RESULTS, path).unlink()
        self.files[owner] = written

    def whole(self, name: str) -> bool:
        """Whether the page can show a study. A damaged copy is renewed from the store."""
        if name in self.studies and not _sound(KEPT / name):
            if _sound(section := self.studies[name].section):
                _keep(name, section)
            else:
                del self.studies[name]
                self.notes.append(f"The stored {name} is damaged, and is left out: run it again")
        return name in self.studies


def _unit(path: str) -> str:
    """What is replaced whole: a file, or an exported `model` folder, whose parts belong together."""
    above, found, _ = path.partition("/model/")
    return f"{above}/model" if found else path


def _present(unit: str) -> list[str]:
    place = Path(RESULTS, unit)
    found = [file for file in place.rglob("*") if not file.is_dir()] if place.is_dir() else [place]
    return [str(file.relative_to(RESULTS)) for file in found if os.path.lexists(file)]


def _is(path: str, digest: str | None) -> bool:
    return (file := Path(RESULTS, path)).is_file() and checksum(file) == digest


def _keep(name: str, section: Path) -> None:
    shutil.rmtree(KEPT / name, ignore_errors=True)
    shutil.copytree(section, KEPT / name, ignore=shutil.ignore_patterns("local", ".*", "arg*"))
    seal(KEPT / name)


def _sound(folder: Path) -> bool:
    return (folder / SEAL).exists() and not damaged(folder)


def made_at(section: Path) -> str:
    written = (section / "section.json").stat().st_mtime
    return f"{datetime.fromtimestamp(written, UTC):%Y-%m-%d %H:%M} UTC"


def stale(job: str, studies: Collection[str]) -> bool:
    """Whether `job` has published these studies, but results/ no longer holds all that it put there."""
    if not Path(job).exists():
        return False
    ledger = Ledger.load()
    if not all(name in ledger.studies and ledger.studies[name].job == job for name in studies):
        return True
    paths = (path for name in (*studies, PAGE) for path in ledger.files.get(name, ()))
    return not all(Path(RESULTS, path).exists() for path in paths)


@contextmanager
def open_ledger() -> Iterator[Ledger]:
    """The ledger, for one job at a time."""
    KEPT.mkdir(parents=True, exist_ok=True)
    with (KEPT / "lock").open("a") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        ledger = Ledger.load() if LEDGER.exists() else _adopted()
        ledger.notes = []
        try:
            yield ledger
        finally:
            (partial := KEPT / "partial").write_text(ledger.model_dump_json(), encoding="utf-8")
            partial.replace(LEDGER)


def _adopted() -> Ledger:
    """The ledger of a results folder of version 0.3.0, which kept only its last publication."""
    ledger = Ledger()
    for stamp in Path(STORE).glob("publish/all-*/.snakemake_timestamp"):
        given = json.loads((stamp.parent / "arguments.json").read_bytes())
        for section in filter(Path.exists, map(Path, given["sections"])):
            name = json.loads((section / "section.json").read_bytes())["study"]["about"]["name"]
            ledger.files[name] = {p: checksum(f) for p, f in _files(name, section).items()}
            ledger.add(name, section, str(stamp.parent), given["config"], ())
        # It left no checksums of these three, but Snakemake dated them together with the job.
        files = filter(Path.is_file, (Path(RESULTS, name) for name in PAGE_FILES))
        ledger.files[PAGE] = {
            file.name: checksum(file)
            for file in files
            if abs(file.stat().st_mtime - stamp.stat().st_mtime) < 2
        }
    return ledger


def _files(name: str, section: Path) -> dict[str, Path]:
    """A section's files, by their paths under results/."""
    places = {"tables": "tables", "figures": "figures", "local": f"local/{name}"}
    return {
        f"{place}/{file.relative_to(section / kind)}": file
        for kind, place in places.items()
        for file in sorted((section / kind).rglob("*"))
        if file.is_file()
    }


def _link_models(section: Path, folder: Path) -> None:
    """Link `folder`/<rule>/<label> to each job behind `section` that holds trained models."""
    for link in folder.glob("*/*"):
        if link.is_symlink() and link.resolve().is_relative_to(Path(STORE).resolve()):
            link.unlink()
    for job in behind(section):
        if any(job.rglob("model.json")):
            (rule := folder / job.parent.name).mkdir(parents=True, exist_ok=True)
            link = rule / label_of(job)
            link = rule / job.name if os.path.lexists(link) else link
            link.symlink_to(os.path.relpath(job, rule))

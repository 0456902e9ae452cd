"""Users' own methods: one file each, named in the config. Imports nothing heavy."""

import errno
import runpy
import symtable
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from workflow_lib.settings import Settings

Kind = Literal[
    "metric", "solver", "prior", "model", "sampler", "classifier", "generator", "encoder", "codes"
]


class MethodError(Exception):
    """A method gave no result. The message is the reason that its rows state."""


class Method(Settings):
    """A Python file that defines one object, whose name is its `kind`; or a table of `codes`."""

    kind: Kind
    file: Path
    dataset: str | None = Field(None, description="The one that an encoder or codes are for")
    reads: tuple[Path, ...] = Field((), description="Files that an encoder loads, such as weights")

    @field_validator("reads")
    @classmethod
    def _existing_files(cls, files: tuple[Path, ...]) -> tuple[Path, ...]:
        return tuple(map(cls._existing_file, files))

    @field_validator("file")
    @classmethod
    def _existing_file(cls, file: Path) -> Path:
        if not (file := file.expanduser()).is_file():
            raise ValueError(f"there is no such file; a relative path starts at {Path.cwd()}")
        return file

    @model_validator(mode="after")
    def _defines_its_object(self) -> Self:
        """Reads the file's names without running it."""
        if (self.dataset or self.reads) and self.kind not in ("encoder", "codes"):
            raise ValueError("`dataset` and `reads` are only for the kinds `encoder` and `codes`")
        if self.kind == "codes":
            return self
        try:
            source = self.file.read_text(encoding="utf-8-sig", errors="replace")
            symbols = symtable.symtable(source, str(self.file), "exec").get_symbols()
        except (SyntaxError, ValueError) as error:
            raise ValueError(f"{self.file} is not valid Python: {error}") from None
        if not any(s.get_name() == self.kind and s.is_local() for s in symbols):
            raise ValueError(f"{self.file} must define an object named `{self.kind}`")
        return self


def load_method(file: Path, kind: Kind) -> Any:
    """Run the user's `file`, and return the object that it calls `kind`."""
    return runpy.run_path(str(file))[kind]


def is_failure(error: Exception) -> bool:
    """Whether a method diverged or crashed. NumPy and torch each have their own LinAlgError."""
    singular = type(error).__name__.endswith("LinAlgError")
    return singular or isinstance(error, FloatingPointError | MethodError)


def is_fault(error: BaseException) -> bool:
    """Whether the machine failed, and not the method. A fault stops the job, so that it reruns."""
    if isinstance(error, OSError):
        return error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.ENOMEM)
    return (
        isinstance(error, MemoryError)
        or type(error).__name__ in ("OutOfMemoryError", "AcceleratorError")
        or (isinstance(error, RuntimeError) and "can't allocate memory" in str(error))
    )


@contextmanager
def own_code(file: Path) -> Iterator[None]:
    """Turn a crash while the method in `file` is in use into a MethodError that names the line."""
    try:
        yield
    except (Exception, SystemExit) as error:
        if is_fault(error) or isinstance(error, MethodError):
            raise
        traceback.print_exception(error)  # for the job's log
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == str(file)]
        place = f"{file.name}, line {frames[-1].lineno}" if frames else file.name
        raise MethodError(f"{type(error).__name__}: {error} ({place})") from error

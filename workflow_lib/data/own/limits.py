"""Size limits, each checked before the data are decoded, and the naming of corrupt files."""

import gzip
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path

from workflow_lib.data.settings import DataError

MAX_SAMPLES = 100_000
MAX_VALUES = 200_000_000  # of an array, or of a folder's images after shrinking
MAX_STORED = 400_000_000  # of a sparse matrix, not counting its zeros
MAX_CELLS = 50_000_000  # of a table
MAX_BYTES = 200_000_000  # of a text table or a workbook, uncompressed
MAX_CLASSES = 100


def check_size(
    path: Path | str, shape: Sequence[int], most: int = MAX_VALUES, cure: str = "save a subset"
) -> None:
    if shape[0] > MAX_SAMPLES:
        raise DataError(
            f"{path} holds {shape[0]:,} samples, and the limit is {MAX_SAMPLES:,}; save a subset"
        )
    if math.prod(shape) > most:
        size = " × ".join(f"{side:,}" for side in shape if side > 1)
        raise DataError(f"{path} holds {size} values, and the limit is {most:,}; {cure}")


def check_bytes(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise DataError(
            f"{path} holds more than {MAX_BYTES // 10**6} MB, the limit for its format; "
            "save a subset, or save the numbers as a NumPy file"
        )


def open_bytes(path: Path) -> BufferedIOBase:
    """A file, decompressed if it is gzipped. A download has no suffix to tell by."""
    with path.open("rb") as file:
        return gzip.open(path) if file.read(2) == b"\x1f\x8b" else path.open("rb")


def read_bytes(path: Path) -> bytes:
    check_bytes(path, path.stat().st_size)
    with open_bytes(path) as file:
        content = file.read(MAX_BYTES + 1)
    check_bytes(path, len(content))
    return content


@contextmanager
def reading(path: Path, form: str) -> Iterator[None]:
    """Name the file when a decoder fails. Decoders raise errors of every type on damaged input."""
    try:
        yield
    except (DataError, MemoryError, ImportError):
        raise
    except Exception as error:
        raise DataError(
            f"{path} cannot be read as {form} ({error}); if it is damaged or cut short, "
            "copy or export it again"
        ) from error

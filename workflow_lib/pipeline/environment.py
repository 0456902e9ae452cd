"""Where the workflow's files lie, and the environment variables of a job."""

import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from workflow_lib.pipeline.gpus import OFFERED

PACKAGE = Path(__file__).parents[1]
# A wheel holds the workflow inside the package; a checkout, beside it.
ROOT = PACKAGE / "workflow" if (PACKAGE / "workflow").is_dir() else PACKAGE.parent
CONDA_FILE = ROOT / "envs" / "latentbench.yaml"
# By default glibc hands large freed blocks back to the kernel, and every training step then faults
# them in again. Other C libraries ignore this.
ALLOCATOR = (
    "glibc.malloc.hugetlb=1",
    f"glibc.malloc.mmap_threshold={2**25}",
    f"glibc.malloc.trim_threshold={2**28}",
)
THREADS = (
    *(f"{library}_NUM_THREADS" for library in ("OMP", "OPENBLAS", "MKL")),
    "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS",
)


def library_path(isolated: bool) -> str:
    """A PYTHONPATH with this very library. An `isolated` one exposes none of the packages beside it."""
    if not isolated:
        return os.pathsep.join(filter(None, [str(PACKAGE.parent), os.environ.get("PYTHONPATH")]))
    folder = Path(".snakemake", "library", hashlib.md5(bytes(PACKAGE)).hexdigest()).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):
        (folder / PACKAGE.name).symlink_to(PACKAGE)
    return str(folder)


def job_variables(library: str, threads: int, gpu: int, cards: Sequence[str]) -> dict[str, str]:
    tunables = filter(None, [*ALLOCATOR, os.environ.get("GLIBC_TUNABLES")])  # the last one counts
    return {
        "PYTHONPATH": library,
        "GLIBC_TUNABLES": ":".join(tunables),
        **dict.fromkeys(THREADS, str(threads)),
        **({OFFERED: " ".join(cards)} if gpu else {"CUDA_VISIBLE_DEVICES": ""}),
    }

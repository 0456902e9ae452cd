"""Draw a small training set with held-out images: from a source, or simulated without one."""

from pathlib import Path

from workflow_lib.data.readers import read_source
from workflow_lib.data.small_sets import real_set, simulated_set


def main(
    out: Path,
    source: str | None,
    files: dict[str, Path],
    classes: list[int],
    size: int,
    seed: int,
    published: Path | None,
) -> None:
    if source is None:
        simulated_set(size, seed).save(out)
    else:
        real_set(read_source(source, files), classes, size, seed, published).save(out)

"""Read a data set into splits, keeping the given classes."""

from pathlib import Path

from workflow_lib.data.readers import read_source
from workflow_lib.data.splits import Splits


def main(out: Path, source: str, files: dict[str, Path], classes: list[int] | None) -> None:
    splits = read_source(source, files)
    if classes is not None:
        splits = Splits(splits.train.of_classes(classes), splits.test.of_classes(classes))
    splits.save(out)

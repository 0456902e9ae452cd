"""Read an entry of `datasets` into `Data`. Without `files`, read an embedded example."""

from pathlib import Path

from workflow_lib.data.own.example import write_example
from workflow_lib.data.own.loading import read_dataset
from workflow_lib.data.settings import Dataset, Reading, told


def main(out: Path, files: dict[str, Path], options: Reading) -> None:
    files = files or {"path": write_example(out)}
    with told():
        data = read_dataset(Dataset.model_validate(files | options.model_dump()))
    for note in data.notes:
        print(f"{data.source}: {note}")
    data.save(out)

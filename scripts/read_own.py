"""Read an entry of `datasets` into `Data`. Without a `path`, read an embedded example."""

from pathlib import Path

from workflow_lib.data.own.example import write_example
from workflow_lib.data.own.loading import read_dataset
from workflow_lib.data.settings import Dataset, Reading, told


def main(out: Path, path: Path | None, annotations: Path | None, options: Reading) -> None:
    path = path or write_example(out)
    with told():
        data = read_dataset(Dataset(path=path, annotations=annotations, **options.model_dump()))
    for note in data.notes:
        print(f"{path.name}: {note}")
    data.save(out)

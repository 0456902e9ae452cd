"""The jobs that read the config's `datasets`, which several studies share."""

from workflow_lib.data.own.example import EXAMPLE, EXAMPLE_CREDIT
from workflow_lib.data.settings import FILE_KEYS, Reading
from workflow_lib.pipeline.checksums import checksum
from workflow_lib.pipeline.config import ConfigError, unknown
from workflow_lib.pipeline.jobs import Job
from workflow_lib.studies.shared.study import Setup

SIZE = (64, 32)  # the longest side of images and of volumes, unless an entry sets `size`


def own_data(name: str, setup: Setup) -> Job:
    """The job that reads one entry of `datasets`; `Data.load` reads its folder."""
    if (dataset := setup.config.datasets.get(name)) is None:
        known = setup.config.datasets
        reason = unknown("data set", name, known) if known else f"there is no entry '{name}'"
        raise ConfigError(f"config: datasets: {reason}")
    test = dataset.test_set()
    tested = test.annotation_file() if test else None
    paths = (dataset.path, dataset.annotation_file(), dataset.test, tested)
    files = {key: path for key, path in zip(FILE_KEYS, paths, strict=True) if path}
    options = dataset.model_dump(exclude={*FILE_KEYS}) | {"size": dataset.size or SIZE}
    sums = (f"{path.name} {checksum(path)}" for path in files.values())
    setup.data[f"{name}: your own data. MD5: {', '.join(sums)}."] = None
    return Job("read_own", name, files=files, options=Reading(**options))


def own_datasets(names: tuple[str, ...] | None, setup: Setup) -> dict[str, Job]:
    """The named entries, or all of them; if the config has none, the embedded example."""
    if names or setup.config.datasets:
        return {name: own_data(name, setup) for name in names or setup.config.datasets}
    setup.data[EXAMPLE_CREDIT] = None
    options = Reading(label="cultivar")
    return {EXAMPLE: Job("read_own", EXAMPLE, files={}, options=options)}

"""Deal a cohort's participants into every repeat's splits."""

from pathlib import Path

from workflow_lib.augmentation.dealing import deal, read_people
from workflow_lib.augmentation.external import check_external
from workflow_lib.augmentation.folds import mapped
from workflow_lib.augmentation.settings import SplitSettings
from workflow_lib.data.settings import told


def main(
    out: Path,
    cohort: Path,
    external: Path | None,
    same_names: bool,
    settings: SplitSettings,
    seeds: list[int],
) -> None:
    with told():
        if external:
            check_external(cohort, external, same_names)
        deal(read_people(cohort), mapped(cohort), settings, seeds).save(out)

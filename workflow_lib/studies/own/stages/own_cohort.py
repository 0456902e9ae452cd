"""Put a user's data set in the form that the augmentation comparison reads."""

from pathlib import Path

from workflow_lib.data.own.data import Data
from workflow_lib.data.settings import told
from workflow_lib.studies.own.cohort import comparable, save_cohort


def main(out: Path, data: Path, least: int, most: int, seed: int) -> None:
    with told():
        save_cohort(comparable(Data.load(data), least, most, seed), out)

"""Put a user's data set in the form that the augmentation comparison reads."""

from pathlib import Path

import numpy as np

from workflow_lib.augmentation.own_data import comparable, made_elsewhere, people_of
from workflow_lib.data.own.data import Data
from workflow_lib.data.settings import told


def main(out: Path, data: Path, least: int, most: int, seed: int, elsewhere: Path | None) -> None:
    """The samples keep their gaps and units, for each fold to scale. `elsewhere` holds synthetic ones."""
    with told():
        kept = comparable(Data.load(data), least, most, seed)
        if elsewhere:
            made = Data.load(elsewhere)
            samples = made_elsewhere(made, made.labels, kept)
            np.savez(out / "made_elsewhere.npz", x=samples.x, y=samples.y)
    np.save(out / "x.npy", kept.x)
    people_of(kept).to_csv(out / "participants.csv", index=False)
    kept.save(out)

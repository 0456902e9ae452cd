"""One repeat of the experiments on simulated sources."""

from pathlib import Path
from typing import Any

import numpy as np

from workflow_lib.evaluation.rows import Rows
from workflow_lib.linear.settings import FitSettings, ImageSettings
from workflow_lib.studies.ica import simulated_sources


def main(out: Path, size: int, images: ImageSettings, fit: FitSettings, seed: int) -> None:
    rows = Rows({"seed": seed})
    arrays: dict[str, Any] = simulated_sources.clouds(rows, size, fit, seed)
    arrays |= simulated_sources.images(rows, images, fit, seed)
    simulated_sources.recovery(rows, size, fit, seed)
    rows.save(out)
    np.savez(out / "arrays.npz", allow_pickle=False, **arrays)

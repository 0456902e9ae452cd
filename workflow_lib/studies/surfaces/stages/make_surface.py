"""Simulate a training and a test split of one surface."""

from pathlib import Path

import numpy as np

from workflow_lib.data.splits import Splits
from workflow_lib.data.surface_settings import Surface, SurfaceSettings
from workflow_lib.data.surfaces import simulate


def main(out: Path, surface: Surface, settings: SurfaceSettings, seed: int) -> None:
    rng = np.random.default_rng(seed)
    Splits(simulate(surface, settings, rng), simulate(surface, settings, rng)).save(out)

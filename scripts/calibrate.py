"""Put a model's conformal and pull-back metrics on a common scale."""

from pathlib import Path

import torch

from workflow_lib.models.latent_space import LatentSpace, calibrate
from workflow_lib.models.precision import load_precision
from workflow_lib.models.settings import CalibrationSettings
from workflow_lib.models.storage import load_codes, load_model


def main(out: Path, model: Path, precision: Path, settings: CalibrationSettings) -> None:
    codes, _ = load_codes(model)
    deviation = load_precision(precision, torch.float64)
    calibration = calibrate(load_model(model).double(), deviation, codes.double(), settings)
    LatentSpace.save(out, model, precision, calibration)

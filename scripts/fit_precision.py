"""Fit the RBF network to a Gaussian decoder's variance at the training codes."""

from pathlib import Path

from workflow_lib.models.precision import fit_precision, save_precision
from workflow_lib.models.settings import PrecisionSettings
from workflow_lib.models.storage import load_codes, load_model


def main(out: Path, model: Path, settings: PrecisionSettings, seed: int) -> None:
    codes, _ = load_codes(model)
    _, log_variance = load_model(model).decoder(codes).chunk(2, -1)
    save_precision(fit_precision(codes, log_variance, settings, seed), out)

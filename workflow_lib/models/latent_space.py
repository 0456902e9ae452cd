"""A trained VAE's latent space with its two calibrated metrics (metric paper, App. B)."""

import json
import math
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from workflow_lib.geometry import DecoderMetric, Metric, PriorMetric, RBFDeviation, TanhNetwork
from workflow_lib.models.centring import ToUnits
from workflow_lib.models.precision import load_precision
from workflow_lib.models.priors import EnergyPrior
from workflow_lib.models.settings import CalibrationSettings
from workflow_lib.models.storage import load_codes, load_model
from workflow_lib.models.vae import VAE
from workflow_lib.settings import Settings


class Calibration(Settings):
    """α and β of the conformal metric (Eq. 18), and the factor on pull-back lengths (Eq. 17)."""

    log_alpha: float = 0.0
    beta: float = 1.0
    scale: float = 1.0


def _layers(network: nn.Sequential) -> list[tuple[Tensor, Tensor]]:
    return [
        (layer.weight, layer.bias) for layer in network.modules() if isinstance(layer, nn.Linear)
    ]


def build_metrics(
    model: VAE, deviation: RBFDeviation, calibration: Calibration
) -> tuple[PriorMetric, DecoderMetric]:
    """The conformal and the pull-back metric of a tanh VAE with an energy-based prior."""
    parts = model.settings
    if not isinstance(model.prior, EnergyPrior) or (parts.likelihood, parts.activation) != (
        "gaussian",
        "tanh",
    ):
        raise ValueError("these metrics need an energy-based prior and a Gaussian tanh decoder")
    *hidden, (weight, bias) = _layers(model.decoder)
    weight, bias = weight.chunk(2)[0], bias.chunk(2)[0]
    if isinstance(units := model.decoder[-1], ToUnits):
        scale = units.scale * units.varies
        weight, bias = scale[:, None] * weight, scale * bias + units.mean
    mean = TanhNetwork([*hidden, (weight, bias)])
    energy = TanhNetwork(_layers(model.prior.energy))
    return (
        PriorMetric(energy, calibration.log_alpha, calibration.beta),
        DecoderMetric(mean, deviation, calibration.scale),
    )


def _bounds(energy: TanhNetwork, codes: Tensor, settings: CalibrationSettings) -> dict[str, float]:
    """log α and β of the conformal metric."""
    log_prior = energy(codes)[:, 0] - 0.5 * codes.square().sum(1)
    beta, least = 1 / settings.magnification_cap, log_prior.quantile(1 - settings.quantile).item()
    return {"log_alpha": math.log1p(-beta) - least, "beta": beta}


def conformal_metric(model: VAE, codes: Tensor, settings: CalibrationSettings) -> PriorMetric:
    """The calibrated conformal metric alone, which suits any decoder."""
    if not isinstance(model.prior, EnergyPrior):
        raise ValueError("the conformal metric needs an energy-based prior")
    energy = TanhNetwork(_layers(model.prior.energy))
    return PriorMetric(energy, **_bounds(energy, codes, settings))


def calibrate(
    model: VAE, deviation: RBFDeviation, codes: Tensor, settings: CalibrationSettings
) -> Calibration:
    """Scale both metrics so that their largest magnification factor on the `codes` is 1.

    One outlier sets that maximum; `settings.quantile` below 1 uses a quantile instead.
    """
    conformal, pullback = build_metrics(model, deviation, Calibration())
    log_volume = torch.cat([pullback.log_magnification(part) for part in codes.split(1024)])
    return Calibration(
        **_bounds(conformal.energy, codes, settings),
        scale=math.exp(-log_volume.quantile(settings.quantile).item() / codes.shape[1]),
    )


@dataclass(frozen=True)
class LatentSpace:
    """A model, its training codes and its metrics by name: "conformal" and "pull-back"."""

    model: VAE
    codes: Tensor  # (n, d)
    labels: np.ndarray  # (n,)
    metrics: dict[str, Metric]

    @staticmethod
    def save(folder: Path, model: Path, precision: Path, calibration: Calibration) -> None:
        """Gather a model's and its precision's files, so that `folder` stands on its own."""
        for source in (model, precision):
            shutil.copytree(source, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*"))
        (folder / "calibration.json").write_text(calibration.model_dump_json(), encoding="utf-8")

    @classmethod
    def load(
        cls,
        folder: Path | str,
        dtype: torch.dtype = torch.float64,
        device: torch.device | str = "cpu",
    ) -> "LatentSpace":
        folder = Path(folder)
        model, (codes, labels) = load_model(folder).to(device, dtype), load_codes(folder)
        calibration = Calibration(**json.loads((folder / "calibration.json").read_bytes()))
        conformal, pullback = build_metrics(
            model, load_precision(folder, dtype, device), calibration
        )
        return cls(
            model, codes.to(device, dtype), labels, {"conformal": conformal, "pull-back": pullback}
        )

"""The models that give rows their codes: a VAE that is trained here, or the user's own."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from workflow_lib import geometry
from workflow_lib.analysis.counts import blocks
from workflow_lib.analysis.inputs import Inputs
from workflow_lib.analysis.settings import EmbeddingSettings
from workflow_lib.data.own.data import Matrix, dense
from workflow_lib.geometry._guard import _evaluating, _named_modules
from workflow_lib.linear.pca import PrincipalComponents
from workflow_lib.models.densities import gaussian_log_density
from workflow_lib.models.latent_space import Calibration, build_metrics, calibrate
from workflow_lib.models.likelihoods import GaussianLikelihood
from workflow_lib.models.precision import fit_precision, load_precision, save_precision
from workflow_lib.models.settings import (
    CalibrationSettings,
    ModelSettings,
    PrecisionSettings,
    TrainingSettings,
)
from workflow_lib.models.storage import load_model, save_model
from workflow_lib.models.trainer import train
from workflow_lib.models.vae import VAE

MOST_DIMENSIONS, NEEDED_SHARE = 10, 0.9
BATCH, EPOCHS = 128, 10
FEWEST_STEPS, STEPS_A_ROW = 300, 2  # longer training learns a small set by heart
METRIC_CODES, CODES_A_CENTRE = 2000, 15  # that the metrics are fitted to
USER_BATCH = 512


class _SharedVariance(GaussianLikelihood):
    """Trains the decoder's mean under one variance: the batch's mean squared error.

    With a variance of its own for each code and feature, a small latent space is spent on which
    rows are hard to fit, and keeps neighbours apart. The variance output is drawn to the shared one.
    """

    def log_density(self, x: Tensor, output: Tensor) -> Tensor:
        mean, log_variance = output.chunk(2, -1)
        shared = (x - mean).detach().square().mean().log().expand_as(mean)
        return gaussian_log_density(x, mean, shared) - (log_variance - shared).square().mean(-1)


@dataclass(frozen=True)
class Trained:
    """A VAE with an energy-based prior, on `Inputs`. Its folder also loads as a `LatentSpace`."""

    inputs: Inputs
    model: VAE  # float64, on the CPU
    precision: geometry.RBFDeviation
    calibration: Calibration

    @classmethod
    def fit(
        cls, inputs: Inputs, x: np.ndarray, settings: EmbeddingSettings, seed: int, device: Any
    ) -> "Trained":
        """To the training rows' `inputs.transform`. Noise keeps few or discrete rows from sticking."""
        needed = PrincipalComponents.fit(x).count(NEEDED_SHARE)
        dim = settings.latent_dim or int(np.clip(needed, 2, MOST_DIMENSIONS))
        steps = min(settings.steps, max(FEWEST_STEPS, STEPS_A_ROW * len(x)))
        epochs, generator = min(EPOCHS, steps), torch.Generator().manual_seed(seed)
        rows = torch.randperm(len(x), generator=generator)
        size = max(BATCH * math.ceil(steps / epochs), min(len(x), BATCH * steps))
        copies = torch.from_numpy(x)[rows[torch.arange(size) % len(x)]]
        copies += settings.noise * torch.randn(copies.shape, generator=generator)
        parts = ModelSettings(latent_dim=dim, hidden=settings.hidden, prior="energy")
        model = VAE(parts, x.shape[1:], seed)
        model.likelihood = _SharedVariance()
        training = TrainingSettings(
            epochs=math.ceil(steps * BATCH / size),
            batch_size=BATCH,
            learning_rate=settings.learning_rate,
            clip_norm=100,
        )
        train(model, copies.to(device), training, seed)
        model = model.cpu().double().requires_grad_(False)
        codes = model.codes(torch.from_numpy(x)[rows[:METRIC_CODES]])
        centres = min(PrecisionSettings().centres, len(codes.unique(dim=0)) // CODES_A_CENTRE + 1)
        log_variance = model.decoder(codes).chunk(2, -1)[1]
        precision = fit_precision(
            codes, log_variance, PrecisionSettings(centres=centres, iterations=30), seed
        )
        # With the largest factor set to 1, a single outlier would flatten the whole metric.
        calibration = calibrate(model, precision, codes, CalibrationSettings(quantile=0.95))
        return cls(inputs, model, precision, calibration)

    def encode(self, x: Matrix) -> np.ndarray:
        return self.codes(self.inputs.transform(x))

    def codes(self, scores: np.ndarray) -> np.ndarray:
        return self.model.codes(torch.from_numpy(scores)).numpy()

    def decode(self, z: np.ndarray) -> np.ndarray:
        return self.inputs.inverse_transform(self.model.decode(torch.tensor(z)).numpy())

    def metric(self, name: str, codes: Tensor) -> geometry.Metric:
        return build_metrics(self.model, self.precision, self.calibration)[name != "conformal"]

    def save(self, folder: Path) -> None:
        self.inputs.save(folder)
        save_model(self.model, folder)
        save_precision(self.precision, folder)
        (folder / "calibration.json").write_text(self.calibration.model_dump_json(), "utf-8")

    @classmethod
    def load(cls, folder: Path) -> "Trained":
        calibration = Calibration.model_validate_json((folder / "calibration.json").read_bytes())
        precision = load_precision(folder, torch.float64)
        return cls(Inputs.load(folder), load_model(folder).double(), precision, calibration)


@dataclass(frozen=True)
class Given:
    """The user's functions of tensors, either of which may be missing. Their modules never change."""

    encoder: Callable[[Tensor], Any] | None
    decoder: Callable[[Tensor], Any] | None

    def encode(self, x: Matrix) -> np.ndarray:
        if self.encoder is None:
            raise ValueError("new rows need the model's encoder: pass it as `encode`")
        parts = map(dense, blocks(x, x.shape[1]))
        codes = np.concatenate([_applied(self.encoder, part, "encode") for part in parts])
        return codes.reshape(len(codes), -1)

    def decode(self, z: np.ndarray) -> np.ndarray:
        if self.decoder is None:
            raise ValueError("samples need the model's decoder: pass it as `decode`")
        return _applied(self.decoder, z, "decode")

    def metric(self, name: str, codes: Tensor) -> geometry.Metric:
        if name == "conformal":
            return geometry.density_metric(codes, quantile=0.95)
        if (decoder := self.decoder) is None:
            raise ValueError("the pull-back metric needs the model's decoder: pass it as `decode`")
        like = _like(decoder)
        return geometry.decoder_metric(lambda z: _mean(decoder(z.to(like))).to(z), codes)


def _like(function: Callable[..., Any]) -> Tensor:
    """A tensor of the dtype and device that `function` works in."""
    weights = (weight for module in _named_modules(function) for weight in module.parameters())
    return next(weights, torch.empty(0))


def _mean(output: Any) -> Any:
    """Of a distribution, or of the usual pair of a mean and a spread."""
    if isinstance(output, torch.distributions.Distribution):
        return output.mean
    return _mean(output[0]) if isinstance(output, tuple | list) else output


@torch.no_grad()
def _applied(function: Callable[[Tensor], Any], x: np.ndarray, role: str) -> np.ndarray:
    def call(rows: np.ndarray) -> np.ndarray:
        output = _mean(function(torch.tensor(np.ascontiguousarray(rows)).to(like)))
        if not hasattr(output, "shape") or output.shape[:1] != (len(rows),):
            raise TypeError(
                f"`{role}` must return a tensor or an array with one row for each that it is "
                f"given, not {type(output).__name__} {tuple(getattr(output, 'shape', ()))}"
            )
        return np.array(
            output.cpu().double().numpy() if isinstance(output, Tensor) else output, float
        )

    like = _like(function)
    with _evaluating([part for module in _named_modules(function) for part in module.modules()]):
        values = np.concatenate([call(x[i : i + USER_BATCH]) for i in range(0, len(x), USER_BATCH)])
        again = call(x[:USER_BATCH])
    if not np.isfinite(values).all():
        raise ValueError(
            f"`{role}` gave values that are not finite; are some of its inputs missing?"
        )
    if not np.allclose(again, values[:USER_BATCH], 1e-3, 1e-3 * values.std()):
        raise ValueError(f"`{role}` is random; return the mean instead of a sample")
    return values

"""Embeds a user's data in a VAE's latent space, with everything fitted on the training rows."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from sklearn.decomposition import PCA
from sklearn.manifold import trustworthiness
from torch import Tensor

from workflow_lib.checkpoints import Checkpoint
from workflow_lib.data.own.data import Data
from workflow_lib.data.own.scaling import Scaling
from workflow_lib.data.settings import DataError
from workflow_lib.data.splits import Samples
from workflow_lib.linear.pca import Whitening
from workflow_lib.models.densities import gaussian_log_density
from workflow_lib.models.latent_space import calibrate
from workflow_lib.models.likelihoods import GaussianLikelihood
from workflow_lib.models.precision import fit_precision, save_precision
from workflow_lib.models.settings import (
    CalibrationSettings,
    ModelSettings,
    PrecisionSettings,
    TrainingSettings,
)
from workflow_lib.models.storage import load_codes, save_codes, save_model
from workflow_lib.models.trainer import train
from workflow_lib.models.vae import VAE
from workflow_lib.studies.own.settings import EmbeddingSettings

FEWEST_ROWS = 20
NOISY_ROWS = 8192  # a smaller training set is repeated up to this, with other noise each time
FEWEST_STEPS, STEPS_A_ROW = 500, 4  # longer training learns a small set by heart
PCA_ROWS = 5000  # at most, to fit the components
SCORED_ROWS = 2000  # at most; also of the training codes that mixtures are fitted to
CODES_A_CENTRE = 15  # of the RBF network behind the pull-back metric


def hold_out(data: Data, share: float, rng: np.random.Generator) -> np.ndarray:
    """A mask (n,) of whole random groups that make up about `share` of the rows."""
    sizes = np.bincount(groups := np.unique(data.groups, return_inverse=True)[1])
    order = rng.permutation(len(sizes))
    count = 1 + np.abs(sizes[order].cumsum() - share * len(data)).argmin()
    mask = np.isin(groups, order[:count])
    if len(data) < FEWEST_ROWS or (~mask).sum() < FEWEST_ROWS / 2:
        raise DataError(
            f"{len(data)} rows in {len(sizes)} groups are too few: at least {FEWEST_ROWS} rows are "
            f"needed, and {FEWEST_ROWS // 2} outside the held-out groups; add rows, or check `group`"
        )
    return mask


@dataclass(frozen=True)
class Inputs:
    """From the user's units to the VAE's: `Scaling`, then leading principal components.

    All components share one factor, which gives them a mean variance of 1. Whitening would raise
    the last ones, which in a small data set are noise.
    """

    scaling: Scaling
    projection: Whitening

    @classmethod
    def fit(cls, x: np.ndarray, components: int, rng: np.random.Generator) -> "Inputs":
        scaling = Scaling.fit(x)
        scaled = scaling.transform(x[rng.permutation(len(x))[:PCA_ROWS]])
        flat = scaled.reshape(len(scaled), -1)
        if (varying := int((np.ptp(flat, axis=0) > 0).sum())) < 2:
            raise DataError(f"only {varying} of the features vary, and a latent space needs two")
        if flat.shape[1] <= components:
            axes, variances = np.eye(flat.shape[1]), flat.var(0)
        else:
            pca = PCA(min(components, len(flat) - 1), random_state=0).fit(flat)
            axes, variances = pca.components_, pca.explained_variance_
        deviations = np.full(len(axes), math.sqrt(variances.mean()))
        shares = variances / flat.var(0, ddof=1).sum()
        return cls(scaling, Whitening(scaled.mean(0), axes, deviations, shares))

    def transform(self, x: np.ndarray) -> np.ndarray:
        """(n, ...) to (n, components)."""
        parts = np.array_split(x, 1 + x.size // 10**7)
        return np.concatenate([self.projection.transform(self.scaling.transform(p)) for p in parts])

    def inverse_transform(self, scores: np.ndarray) -> np.ndarray:
        return self.scaling.inverse_transform(self.projection.inverse_transform(scores))

    def save(self, folder: Path) -> None:
        self.scaling.save(folder)
        self.projection.save(folder)

    @classmethod
    def load(cls, folder: Path | str) -> "Inputs":
        return cls(Scaling.load(Path(folder)), Whitening.load(Path(folder)))


class _SharedVariance(GaussianLikelihood):
    """Trains the decoder's mean under one variance: the batch's mean squared error.

    With a variance of its own for each code and feature, a small latent space is spent on which
    rows are hard to fit, and keeps neighbours apart. The variance output is drawn to the shared one.
    """

    def log_density(self, x: Tensor, output: Tensor) -> Tensor:
        mean, log_variance = output.chunk(2, -1)
        shared = (x - mean).detach().square().mean().log().expand_as(mean)
        return gaussian_log_density(x, mean, shared) - (log_variance - shared).square().mean(-1)


def fit_vae(
    x: np.ndarray,
    settings: EmbeddingSettings,
    seed: int,
    device: torch.device,
    checkpoint: Checkpoint | None = None,
) -> VAE:
    """Noise keeps the decoder's variance from collapsing on few rows, or on discrete features."""
    copies = torch.from_numpy(x).repeat(math.ceil(NOISY_ROWS / len(x)), 1)
    copies += settings.noise * torch.randn(
        copies.shape, generator=torch.Generator().manual_seed(seed)
    )
    training = TrainingSettings(learning_rate=settings.learning_rate, clip_norm=100)
    steps = min(settings.steps, max(FEWEST_STEPS, STEPS_A_ROW * len(x)))
    epochs = math.ceil(steps * training.batch_size / len(copies))
    parts = ModelSettings(latent_dim=settings.latent_dim, hidden=settings.hidden, prior="energy")
    model = VAE(parts, x.shape[1:], seed)
    model.likelihood = _SharedVariance()
    train(
        model, copies.to(device), training.model_copy(update={"epochs": epochs}), seed, checkpoint
    )
    return model.cpu().requires_grad_(False)


def save_space(folder: Path, model: VAE, train: Samples, seed: int) -> None:
    """Save the model as a `LatentSpace`, whose codes are some of the training rows'."""
    kept = train.take(np.random.default_rng(seed).permutation(len(train))[:SCORED_ROWS])
    save_model(model, folder)
    save_codes(model, kept, folder)
    codes = load_codes(folder)[0].double()
    model = model.double()
    centres = min(PrecisionSettings().centres, len(codes.unique(dim=0)) // CODES_A_CENTRE + 1)
    log_variance = model.decoder(codes).chunk(2, -1)[1]
    precision = fit_precision(
        codes, log_variance, PrecisionSettings(centres=centres, iterations=30), seed
    )
    save_precision(precision, folder)
    # With the largest factor set to 1, a single outlier would flatten the whole metric.
    calibration = calibrate(model, precision, codes, CalibrationSettings(quantile=0.95))
    (folder / "calibration.json").write_text(calibration.model_dump_json(), encoding="utf-8")


def fidelity(x: np.ndarray, held_out: np.ndarray, model: VAE) -> dict[str, dict[str, float]]:
    """How well the codes stand for the inputs `x`, beside as many principal components."""
    pca, codes = (
        PCA(min(model.settings.latent_dim, x.shape[1])).fit(x[~held_out]),
        model.codes(torch.from_numpy(x)),
    )
    scores = pca.transform(x)
    embeddings = {
        "VAE": (codes.numpy(), model.decode(codes).numpy()),
        "PCA": (scores, pca.inverse_transform(scores)),
    }
    spread = np.square(x[held_out] - pca.mean_).sum()
    rows = np.random.default_rng(0).permutation(len(x))[:SCORED_ROWS]
    return {
        name: {
            "variance explained": 1 - np.square(x - decoded)[held_out].sum() / spread,
            "trustworthiness": trustworthiness(x[rows], z[rows]),
        }
        for name, (z, decoded) in embeddings.items()
    }

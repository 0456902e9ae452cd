"""Scores of small VAEs on one data set, and the arrays that their figures need."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from workflow_lib.data.splits import Splits
from workflow_lib.evaluation.health import health
from workflow_lib.evaluation.magnification import log10_magnification, plane_grid
from workflow_lib.evaluation.neighbours import nearest
from workflow_lib.evaluation.rows import Rows
from workflow_lib.models.generation import metric_draws, sample_latents
from workflow_lib.models.samplers import draw_latents
from workflow_lib.models.storage import load_model
from workflow_lib.models.vae import VAE
from workflow_lib.studies.rhvae.generated import image_measures, interpolations

LIKELIHOOD_IMAGES = 100
COVERED = ("VAE", "RHVAE published")  # the models that also get the default sampler
SHOWN_SAMPLES, SHOWN_PATHS = 16, 3


class SmallSetScorer:
    """Collects `rows`, and `arrays` under keys such as "images/VAE/prior"."""

    def __init__(self, splits: Splits, rows: Rows, seed: int) -> None:
        self.train, self.held_out = map(torch.from_numpy, (splits.train.x, splits.test.x))
        self.rows, self.seed = rows, seed
        self.arrays: dict[str, np.ndarray | Tensor] = {
            "labels": splits.train.y,
            "training": np.random.default_rng(seed).permutation(splits.train.x)[:SHOWN_SAMPLES],
        }
        real = image_measures(self.held_out, self.train, self.held_out)  # for scale
        rows.add("real images", {key: real[key] for key in ("to training", "grey pixels")}, way="–")

    @torch.no_grad()
    def score(self, name: str, folder: Path, samples: int, pairs: int, draws: int) -> None:
        model, generator = load_model(folder), torch.Generator().manual_seed(self.seed)
        losses = np.load(folder / "losses.npy")
        held_out = model.log_likelihood(self.held_out[:LIKELIHOOD_IMAGES], draws, generator)
        fit = {"epochs": len(losses), "loss": losses.min(), "log p(x)": held_out.mean().item()}
        self.rows.add(name, fit, way="fit")
        self.arrays[f"codes/{name}"] = model.codes(self.train)
        self._samples(name, "prior", model, sample_latents(model, samples, "prior", self.seed))
        if name in COVERED:
            self._samples(
                name, "cover", model, draw_latents(model, self.train, samples, seed=self.seed)[0]
            )
        if model.settings.posterior == "riemannian":
            chains = metric_draws(model, samples, self.seed)
            self._samples(name, "metric", model, chains.points)
            mixing = {"acceptance": chains.acceptance, "R-hat": chains.r_hat}
            self.rows.add(name, mixing, way="metric")
            self._paths(name, model, pairs)

    def _samples(self, name: str, sampler: str, model: VAE, latents: Tensor) -> None:
        images = model.decode(latents)
        measures = health(images, self.train, self.held_out, model).measures()
        self.rows.add(
            name, image_measures(images, self.train, self.held_out) | measures, way=sampler
        )
        self.arrays[f"latents/{name}/{sampler}"] = latents
        self.arrays[f"images/{name}/{sampler}"] = images[:SHOWN_SAMPLES]

    def _paths(self, name: str, model: VAE, pairs: int) -> None:
        metric, generator = model.metric(torch.float64), torch.Generator().manual_seed(self.seed)
        paths, converged = interpolations(metric, metric.centroids, pairs, generator)
        self.rows.add(name, {"converged": converged.float().mean().item()}, way="geodesic")
        for way, path in paths.items():
            images = model.decode(path.float())
            between = images[:, 1:-1].flatten(0, 1)
            measures = image_measures(between, self.train, self.held_out)
            del measures["from held-out"]
            to_codes = nearest(path[:, 1:-1].flatten(0, 1), metric.centroids)[0].mean().item()
            self.rows.add(name, measures | {"to codes": to_codes}, way=way)
            self.arrays[f"paths/{name}/{way}"] = path[:SHOWN_PATHS]
            self.arrays[f"frames/{name}/{way}"] = images[:SHOWN_PATHS]
        self.arrays[f"grid/{name}"] = grid = plane_grid(metric.centroids)
        self.arrays[f"field/{name}"] = log10_magnification(metric, grid)

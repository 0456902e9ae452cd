"""Scores of a trained model, and of each sampler on it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from workflow_lib.data.splits import Splits
from workflow_lib.evaluation.evidence import normalised
from workflow_lib.evaluation.health import active_dimensions
from workflow_lib.evaluation.rows import Rows
from workflow_lib.methods import is_failure
from workflow_lib.models.own import guarded
from workflow_lib.models.samplers import draw_latents, subset
from workflow_lib.models.settings import Member, SamplingSettings
from workflow_lib.models.storage import load_model
from workflow_lib.models.vae import VAE
from workflow_lib.studies.family.judge import Judge
from workflow_lib.studies.family.settings import NO_SAMPLER, ScoreSettings

SHOWN = 8  # images of a strip
CONSTANT_DRAWS = 2**16  # that normalise the energy-based prior
PROBED = 10_000  # training codes that the linear classifier learns from


def strip(images: Tensor) -> np.ndarray:
    """The first images as bytes, for a figure."""
    return (255 * images[:SHOWN].clamp(0, 1)).round().byte().cpu().numpy()


def code_accuracy(train: Tensor, labels: np.ndarray, test: Tensor, answers: np.ndarray) -> float:
    """Of a logistic regression on standardised codes, in percent."""
    from sklearn.linear_model import LogisticRegression

    mean, deviation = train.mean(0), train.std(0).clamp(min=1e-6)
    known, unknown = (((z - mean) / deviation).double().cpu().numpy() for z in (train, test))
    return 100 * LogisticRegression(max_iter=500, tol=1e-3).fit(known, labels).score(
        unknown, answers
    )


class SamplerScorer:
    """Collects `rows`, and in `strips` the first images of each model and sampler."""

    def __init__(
        self,
        rows: Rows,
        splits: Splits,
        judge: Judge,
        settings: ScoreSettings,
        sampling: SamplingSettings,
    ) -> None:
        self.rows, self.splits, self.judge = rows, splits, judge
        self.settings, self.sampling = settings, sampling
        self.train, self.test = judge.train, torch.from_numpy(splits.test.x).to(judge.train)
        self.strips: dict[tuple[str, str], np.ndarray] = {}

    @torch.no_grad()
    def score(
        self, member: Member, folder: Path, seed: int, samplers: Mapping[str, str | Path]
    ) -> None:
        """Score each of the `samplers` by name; NO_SAMPLER stands for the model itself."""
        model = None
        for name, sampler in samplers.items():
            with self._recording_failure(member, name, seed), guarded(member.files):
                if model is None:
                    model = load_model(folder, **member.files).to(self.train.device)
                if name == NO_SAMPLER:
                    measures, images = self._fit(model, seed)
                else:
                    count = self.judge.count
                    z, fared = draw_latents(
                        model, self.train, count, sampler, seed + 1, self.sampling
                    )
                    images = _decoded(model, z)
                    measures = self.judge.measures(images) | fared
                self.rows.add(member.name, measures, sampler=name, seed=seed)
                self.strips.setdefault((member.name, name), strip(images))

    @contextmanager
    def _recording_failure(self, member: Member, sampler: str, seed: int) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if not is_failure(error):
                raise
            reason = str(error) if sampler == NO_SAMPLER else f"sampler {sampler}: {error}"
            self.rows.fail(member.name, reason, sampler=sampler, seed=seed)

    def _fit(self, model: VAE, seed: int) -> tuple[dict[str, float], Tensor]:
        """The model's own measures, and its reconstructions of the test images that are shown."""
        copies = _decoded(model, codes := model.codes(self.test))
        if not copies.isfinite().all():
            raise FloatingPointError("the reconstructions are not finite")
        rows = subset(torch.arange(len(self.train)), PROBED, 0)
        known, labels = model.codes(self.train[rows]), self.splits.train.y[rows.numpy()]
        measures = {
            "reconstruction RMSE": (copies - self.test).square().mean().sqrt().item(),
            "code accuracy": code_accuracy(known, labels, codes, self.splits.test.y),
            "active dimensions": active_dimensions(model, subset(self.test, 1000, 0)),
        }
        if model.has_likelihood:
            # The Bernoulli likelihood is a probability only for binary images.
            x = subset(self.test, self.settings.likelihood_images, 0)
            x = x.round() if model.settings.likelihood == "bernoulli" else x
            generator = torch.Generator(x.device).manual_seed(seed)
            model, _ = normalised(model, known, CONSTANT_DRAWS, generator)
            for name, draws in (("log p(x)", self.settings.likelihood_draws), ("ELBO", 1)):
                measures[name] = model.log_likelihood(x, draws, generator).mean().item()
        return measures, subset(copies, SHOWN, 0)


def _decoded(model: VAE, z: Tensor) -> Tensor:
    return torch.cat([model.decode(part) for part in z.split(model.chunk)])

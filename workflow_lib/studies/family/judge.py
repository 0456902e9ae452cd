"""Sample quality, in the features of a classifier that is trained here on the same data."""

from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn

from workflow_lib.augmentation.arms import Part, TrainingSet
from workflow_lib.augmentation.fitting import fit_network
from workflow_lib.augmentation.settings import NetworkSettings
from workflow_lib.data.splits import Samples, Splits
from workflow_lib.evaluation.health import COPY_RATIO, health
from workflow_lib.models.networks import encoder_network
from workflow_lib.models.samplers import subset
from workflow_lib.models.settings import ModelSettings
from workflow_lib.studies.family.settings import JudgeSettings, ScoreSettings

NEIGHBOUR = 3  # a point's ball reaches its third nearest neighbour
CHUNK = 1000
HEALTH_IMAGES, HEALTH_SAMPLES = 1000, 300  # of training and of generated images


def _body(shape: tuple[int, ...], settings: JudgeSettings) -> nn.Sequential:
    parts = ModelSettings(network="convolutional", activation="relu")
    layers = encoder_network(parts, shape, settings.channels, settings.features)
    return nn.Sequential(nn.Flatten(), *layers, nn.ReLU())


def train_judge(
    splits: Splits, settings: JudgeSettings, seed: int, device: torch.device, folder: Path
) -> float:
    """Train the classifier, store its feature layers, and return its test accuracy in percent."""

    def build(shape: tuple[int, ...], classes: int, _: NetworkSettings) -> nn.Module:
        return nn.Sequential(_body(shape, settings), nn.Linear(settings.features, classes))

    training = NetworkSettings(
        steps=settings.steps, batch_size=128, learning_rate=0.005, label_smoothing=0, fast=False
    )
    data = TrainingSet([Part(splits.train, np.arange(len(splits.train)))])
    fitted = fit_network(build, data, training, seed, device)
    (folder / "judge.safetensors").write_bytes(save(next(fitted.network.children()).state_dict()))
    return 100 * float(np.mean(fitted(splits.test.x) == splits.test.y))


def frechet_distance(a: Tensor, b: Tensor) -> float:
    """‖m − m′‖² + tr(C + C′ − 2 (C C′)^½) of two sets of points (n, k)."""
    a, b = a.double().cpu(), b.double().cpu()
    first, second = a.T.cov(), b.T.cov()
    values, vectors = torch.linalg.eigh(first)
    root = vectors * values.clamp(min=0).sqrt()
    cross = torch.linalg.eigvalsh(root.T @ second @ root).clamp(min=0).sqrt().sum()
    return float((a.mean(0) - b.mean(0)).square().sum() + (first + second).trace() - 2 * cross)


def covered(points: Tensor, cloud: Tensor) -> float:
    """The share of `points` in some ball around a point of `cloud` (Kynkäänniemi et al.)."""
    nearest = (torch.cdist(p, cloud).topk(NEIGHBOUR + 1, largest=False) for p in cloud.split(CHUNK))
    radii = torch.cat([part.values[:, -1] for part in nearest])
    inside = [(torch.cdist(part, cloud) <= radii).any(1) for part in points.split(CHUNK)]
    return torch.cat(inside).float().mean().item()


class Judge:
    """Compares samples with as many test images, and with all training images, on `device`."""

    def __init__(
        self,
        folder: Path,
        settings: JudgeSettings,
        splits: Splits,
        scores: ScoreSettings,
        device: torch.device,
    ) -> None:
        self.body = _body(splits.train.x.shape[1:], settings).to(device).requires_grad_(False)
        self.body.load_state_dict(load_file(folder / "judge.safetensors"))
        self.train = _on(splits.train, device)
        self.compared, self.norms = scores.compared, self.train.flatten(1).norm(dim=1).square()
        rows = subset(torch.arange(len(splits.test)), scores.samples, 0)
        test, self.labels = _on(splits.test, device)[rows], torch.from_numpy(splits.test.y)[rows]
        self.some, self.test = subset(self.train, HEALTH_IMAGES, 0), test[:HEALTH_SAMPLES]
        self.count, self.real = len(test), self.features(test)
        self.unseen = self._to_training(test).median()

    def features(self, x: Tensor) -> Tensor:
        return torch.cat([self.body(part) for part in x.split(CHUNK)])

    def _to_training(self, x: Tensor) -> Tensor:
        """The pixel distance to the nearest training image, for the first `compared` samples."""
        x = x[: self.compared].flatten(1)  # torch.cdist would copy the training images each time
        squares = torch.addmm(self.norms, x, self.train.flatten(1).T, alpha=-2).amin(1)
        return (squares + x.square().sum(1)).clamp(min=0).sqrt()

    def _class_shares(self, features: Tensor) -> Tensor:
        """Each class's share of the samples over its real one; the nearest test image tells a class."""
        rows = torch.cat([torch.cdist(part, self.real).argmin(1) for part in features.split(CHUNK)])
        classes, sizes = self.labels.unique(return_counts=True)
        made = (self.labels[rows.cpu()] == classes[:, None]).float().mean(1)
        return made / (sizes / len(self.labels))

    def measures(self, x: Tensor) -> dict[str, float]:
        """Quality, coverage and memorisation of samples in random order; shares are in percent."""
        made, ratios = self.features(x), self._to_training(x) / self.unseen
        if not made.isfinite().all():
            raise FloatingPointError("the samples are not finite")
        found, shares = health(x[:HEALTH_SAMPLES], self.some, self.test), self._class_shares(made)
        return {
            "Fréchet distance": frechet_distance(made, self.real),
            "precision": 100 * covered(made, self.real),
            "recall": 100 * covered(self.real, made),
            "relative distance": ratios.median().item(),
            "copies": 100 * (ratios < COPY_RATIO).float().mean().item(),
            "spread": 100 * found.spread,
            "coverage": 100 * found.coverage,
            "collapsed": found.collapsed,
            "rarest class": 100 * shares.min().item(),
            "commonest class": 100 * shares.max().item(),
        }


def _on(samples: Samples, device: torch.device) -> Tensor:
    return torch.from_numpy(samples.x).to(device)

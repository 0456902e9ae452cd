"""Classifiers. Each is fitted to a training set and returns a function from samples to labels."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from workflow_lib.evaluation.augmentation.arms import TrainingSet
from workflow_lib.evaluation.augmentation.densenet import DenseNet
from workflow_lib.evaluation.augmentation.settings import ClassifierName, NetworkSettings
from workflow_lib.models.networks import mlp
from workflow_lib.runtime import progress

Predict = Callable[[np.ndarray], np.ndarray]
Fit = Callable[[TrainingSet, NetworkSettings, int, torch.device], Predict]
Build = Callable[[tuple[int, ...], int, NetworkSettings], nn.Module]  # shape, classes, settings
WARM_UP = 0.2  # share of the steps in which the learning rate rises


def fit_network(
    build: Build, data: TrainingSet, settings: NetworkSettings, seed: int, device: torch.device
) -> Predict:
    """Train for exactly `settings.steps` full batches, whatever the size of `data`.

    The first weights depend on `seed` alone, so the arms of a repeat start alike.
    """
    labels, targets = np.unique(data.y, return_inverse=True)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        network = build(data.shape, len(labels), settings).to(device)
    steps, size, rng = settings.steps, settings.batch_size, np.random.default_rng(seed)
    epochs = math.ceil(steps * size / len(data))
    order = np.concatenate([rng.permutation(len(data)) for _ in range(epochs)])[: steps * size]
    optimiser = torch.optim.AdamW(
        network.parameters(), settings.learning_rate, weight_decay=settings.weight_decay, fused=True
    )
    cycle = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: np.interp(step + 1, [0, WARM_UP * steps, steps + 1], [0, 1, 0])
    )
    answers = torch.from_numpy(targets[order]).to(device).split(size)
    for y, x in zip(
        progress(answers, "classifier steps"), data.batches(order, size, device), strict=True
    ):
        loss = functional.cross_entropy(network(x), y, label_smoothing=settings.label_smoothing)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        cycle.step()
    network.eval()

    @torch.inference_mode()
    def predict(x: np.ndarray) -> np.ndarray:
        logits = torch.cat([network(p.to(device)) for p in torch.from_numpy(x).split(2 * size)])
        if not logits.isfinite().all():
            raise FloatingPointError("the classifier diverged; lower its learning_rate")
        return labels[logits.argmax(1).cpu().numpy()]

    return predict


def _perceptron(shape: tuple[int, ...], classes: int, settings: NetworkSettings) -> nn.Module:
    return nn.Sequential(nn.Flatten(), mlp((math.prod(shape), settings.hidden, classes), "relu"))


def fit_estimator(
    name: str, data: TrainingSet, settings: NetworkSettings, seed: int, device: torch.device
) -> Predict:
    """One of scikit-learn's classifiers, with its defaults, on flattened samples."""
    from sklearn import ensemble, neighbors, svm

    estimator: Any = {
        "random forest": ensemble.RandomForestClassifier(random_state=seed),
        "k-NN": neighbors.KNeighborsClassifier(min(5, len(data))),
        "SVM": svm.SVC(),
    }[name]
    estimator.fit(data.read(np.arange(len(data)), torch.device("cpu")).flatten(1).numpy(), data.y)
    return lambda x: estimator.predict(x.reshape(len(x), -1))


CLASSIFIERS: dict[ClassifierName, Fit] = {
    "DenseNet": partial(fit_network, DenseNet),
    "MLP": partial(fit_network, _perceptron),
    "random forest": partial(fit_estimator, "random forest"),
    "k-NN": partial(fit_estimator, "k-NN"),
    "SVM": partial(fit_estimator, "SVM"),
}

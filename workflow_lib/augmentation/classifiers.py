"""Classifiers. Each is fitted to a training set and returns a function from samples to labels."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from torch import nn

from workflow_lib.augmentation.arms import TrainingSet
from workflow_lib.augmentation.densenet import DenseNet
from workflow_lib.augmentation.fitting import Build, fit_network
from workflow_lib.augmentation.settings import NetworkSettings
from workflow_lib.checkpoints import Checkpoint
from workflow_lib.data.splits import Samples
from workflow_lib.methods import load_method, own_code
from workflow_lib.models.networks import mlp

Predict = Callable[[np.ndarray], np.ndarray]


class Fit(Protocol):
    def __call__(
        self,
        data: TrainingSet,
        settings: NetworkSettings,
        seed: int,
        device: torch.device,
        validation: Samples | None = None,
        checkpoint: Checkpoint | None = None,
    ) -> Predict: ...


def _perceptron(shape: tuple[int, ...], classes: int, settings: NetworkSettings) -> nn.Module:
    return nn.Sequential(nn.Flatten(), mlp((math.prod(shape), settings.hidden, classes), "relu"))


def _cnn(shape: tuple[int, ...], classes: int, settings: NetworkSettings) -> nn.Module:
    from workflow_lib.augmentation.cnn import CNN  # MONAI is slow to import

    return CNN(shape, classes, settings)


def _flat(x: Any) -> np.ndarray:
    return np.asarray(x).reshape(len(x), -1)


def _whole(data: TrainingSet) -> np.ndarray:
    return _flat(data.read(np.arange(len(data)), torch.device("cpu")).numpy())


def fit_estimator(
    name: str, data: TrainingSet, settings: NetworkSettings, seed: int, *_: Any, **__: Any
) -> Predict:
    """One of scikit-learn's classifiers, with its defaults, on flattened samples."""
    from sklearn import ensemble, neighbors, svm

    weights = "balanced" if settings.balanced else None
    estimator: Any = {
        "random forest": ensemble.RandomForestClassifier(random_state=seed, class_weight=weights),
        "k-NN": neighbors.KNeighborsClassifier(min(5, len(data))),
        "SVM": svm.SVC(class_weight=weights),
    }[name]
    estimator.fit(_whole(data), data.y)
    return lambda x: estimator.predict(_flat(x))


def fit_own(
    file: Path, data: TrainingSet, settings: NetworkSettings, seed: int, *_: Any, **__: Any
) -> Predict:
    """The user's `classifier(seed)`: an object with scikit-learn's `fit` and `predict`."""
    x = _whole(data)
    with own_code(file):
        estimator = load_method(file, "classifier")(seed)
        estimator.fit(x, data.y)

    def predict(x: np.ndarray) -> np.ndarray:
        with own_code(file):
            labels = np.reshape(estimator.predict(_flat(x)), len(x))
            if not np.isin(labels, data.y).all():
                raise ValueError("`predict` must return labels that `fit` was given")
            return labels.astype(data.y.dtype)

    return predict


NETWORKS: dict[str, Build] = {"DenseNet": DenseNet, "MLP": _perceptron, "CNN": _cnn}
CLASSIFIERS: dict[str, Fit] = {
    name: partial(fit_network, build) for name, build in NETWORKS.items()
} | {name: partial(fit_estimator, name) for name in ("random forest", "k-NN", "SVM")}


def classifier(name: str, own: Path | None) -> Fit:
    """The built-in classifier `name`, unless the user's `own` file defines it."""
    return CLASSIFIERS[name] if own is None else partial(fit_own, own)

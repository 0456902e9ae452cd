"""Classifiers. Each is fitted to a training set, and scores any sample for each class."""

import inspect
import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import optimize, special
from torch import nn

from workflow_lib.augmentation.arms import TrainingSet
from workflow_lib.augmentation.densenet import DenseNet
from workflow_lib.augmentation.fitting import Build
from workflow_lib.augmentation.settings import COVARIATES, NetworkSettings
from workflow_lib.augmentation.users import Own, in_use
from workflow_lib.models.networks import mlp

LEAST_PROBABILITY = 1e-4  # a vote of none is not certainty


def _perceptron(shape: tuple[int, ...], classes: int, settings: NetworkSettings) -> nn.Module:
    return nn.Sequential(nn.Flatten(), mlp((math.prod(shape), settings.hidden, classes), "relu"))


def _cnn(shape: tuple[int, ...], classes: int, settings: NetworkSettings) -> nn.Module:
    from workflow_lib.augmentation.cnn import CNN  # MONAI is slow to import

    return CNN(shape, classes, settings)


NETWORKS: dict[str, Build] = {"DenseNet": DenseNet, "MLP": _perceptron, "CNN": _cnn}


def _flat(x: Any) -> np.ndarray:
    return np.asarray(x).reshape(len(x), -1)


@dataclass(frozen=True)
class Estimated:
    """A fitted estimator of scikit-learn's kind, for the labels 0, 1, …"""

    estimator: Any
    classes: int

    def scores(self, x: np.ndarray) -> np.ndarray:
        """Logits (n, classes), from the finest answer that the estimator gives."""
        estimator, x = self.estimator, _flat(x)
        if hasattr(estimator, "decision_function"):
            scores = np.reshape(estimator.decision_function(x), (len(x), -1))
            scores = np.hstack([-scores, scores]) / 2 if scores.shape[1] == 1 else scores
        elif hasattr(estimator, "predict_proba"):
            scores = np.log(np.asarray(estimator.predict_proba(x)) + LEAST_PROBABILITY)
        else:
            votes = np.reshape(estimator.predict(x), (len(x), 1)) == np.arange(self.classes)
            if not votes.any(1).all():
                raise ValueError("`predict` must return labels that `fit` was given")
            scores = np.log(votes + LEAST_PROBABILITY)
        if scores.shape != (len(x), self.classes) or not np.isfinite(scores).all():
            raise FloatingPointError("the classifier must give a finite score for each class")
        return scores


def _estimator(name: str, data: TrainingSet, fair: bool, seed: int) -> Any:
    from sklearn import ensemble, linear_model, neighbors, svm

    logistic = linear_model.LogisticRegression(max_iter=300)
    builders: dict[str, Callable[[], Any]] = {
        "logistic regression": lambda: logistic,
        COVARIATES: lambda: logistic,
        "SVM": lambda: svm.SVC(C=3 if fair else 1),
        "boosted trees": lambda: ensemble.GradientBoostingClassifier(
            learning_rate=0.2, n_estimators=30, max_features="sqrt", random_state=seed
        ),
        "random forest": lambda: ensemble.RandomForestClassifier(random_state=seed),
        "k-NN": lambda: neighbors.KNeighborsClassifier(min(5, len(data))),
    }
    return builders[name]()


def fit_plain(name: str, data: TrainingSet, settings: NetworkSettings, seed: int) -> Estimated:
    """One of scikit-learn's classifiers, on flattened samples.

    Under a `real_share`, all rows together weigh as much as the real ones would alone: added
    samples do not also weaken the classifier's penalty.
    """
    fair = settings.real_share is not None
    estimator, masses = _estimator(name, data, fair, seed), data.masses(settings.real_share)
    if settings.balanced:
        masses = masses / (sizes := np.bincount(data.y, masses))[data.y] / len(sizes)
    weights = {"sample_weight": masses * ((fair and data.real) or len(data))}
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of slow convergence
        estimator.fit(_flat(data.view()), data.y, **({} if name == "k-NN" else weights))
    return Estimated(estimator, data.y.max() + 1)


def fit_own(own: Own, data: TrainingSet, settings: NetworkSettings, seed: int) -> Estimated:
    """The user's object with scikit-learn's `fit` and `predict`. Call it within `guarded`.

    If it takes a `sample_weight`, the real samples keep their share.
    """
    estimator, masses = in_use(own, "classifier", seed), data.masses(settings.real_share)
    weighed = np.ptp(masses) and "sample_weight" in inspect.signature(estimator.fit).parameters
    weights = {"sample_weight": masses * data.real} if weighed else {}
    estimator.fit(_flat(data.view()), data.y, **weights)
    return Estimated(estimator, data.y.max() + 1)


def offsets(scores: np.ndarray, y: np.ndarray) -> np.ndarray:
    """What to add to each class's logit, so that real samples set the thresholds.

    It minimises the class-balanced cross-entropy of their `scores` (n, classes) under a standard
    normal prior.
    """
    weights = len(y) / (scores.shape[1] * np.bincount(y)[y])
    wanted = np.bincount(y, weights)

    def cost(shift: np.ndarray) -> tuple[float, np.ndarray]:
        logs = special.log_softmax(scores + shift, 1)
        loss = shift @ shift / 2 - weights @ logs[np.arange(len(y)), y]
        return loss, shift + weights @ np.exp(logs) - wanted

    return optimize.minimize(cost, np.zeros(scores.shape[1]), jac=True, method="L-BFGS-B").x

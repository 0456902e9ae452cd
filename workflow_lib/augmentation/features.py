"""Few features for the classifiers that cannot afford many. Real training samples choose them."""

import math
from dataclasses import dataclass

import numpy as np

from workflow_lib.augmentation.arms import TrainingSet, whole
from workflow_lib.data.splits import Samples
from workflow_lib.linear.pca import PrincipalComponents

COMPONENTS, COLUMNS = 256, 30  # at most
VARIANCE = 20  # in all: the classifiers' penalties suit about so many standardised columns
READ_VALUES, FITTED_VALUES = 2**22, 2**26  # at once; of the samples that the features are fitted to


@dataclass(frozen=True)
class Features:
    """The columns that tell the classes apart best, for trees, and principal components."""

    columns: np.ndarray
    mean: np.ndarray  # (features,)
    axes: np.ndarray | None  # (features, k); None if the features are few enough as they are
    factor: float

    @classmethod
    def fit(cls, train: Samples) -> "Features":
        most = max(COLUMNS, FITTED_VALUES // math.prod(train.x.shape[1:]))
        train = train.take(np.sort(np.random.default_rng(0).permutation(len(train))[:most]))
        x = np.asarray(train.x).reshape(len(train), -1)
        mean, variances = x.mean(0), x.var(0)
        between = sum(
            np.mean(train.y == label) * (x[train.y == label].mean(0) - mean) ** 2
            for label in np.unique(train.y)
        )
        columns = np.sort(np.argsort(-between / (variances + 1e-12), kind="stable")[:COLUMNS])
        if x.shape[1] <= COMPONENTS and len(train.x.shape) == 2:
            return cls(columns, mean, None, 1.0)
        axes = PrincipalComponents.fit(x, min(COMPONENTS, *x.shape)).components.T.astype(np.float32)
        return cls(columns, mean, axes, math.sqrt(VARIANCE / (variances.sum() or 1)))

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """The columns, then the components, of samples `x`, which are read a few at a time."""
        step, found = max(1, READ_VALUES // len(self.mean)), []
        for start in range(0, len(x), step):
            part = np.asarray(x[start : start + step]).reshape(-1, len(self.mean))
            scores = part if self.axes is None else (part - self.mean) @ self.axes
            found.append(np.hstack([part[:, self.columns], self.factor * scores]))
        return np.concatenate(found)

    def taken_by(self, classifier: str) -> slice:
        """The part of the features that a classifier learns from."""
        trees = classifier in ("boosted trees", "random forest")
        return slice(len(self.columns)) if trees else slice(len(self.columns), None)


def with_values(data: TrainingSet, x: np.ndarray) -> TrainingSet:
    """The same training set, with other values `x` for its rows."""
    parts = (Samples(x, data.y).take(rows) for rows in np.split(np.arange(len(x)), [data.real]))
    return TrainingSet([whole(part) for part in parts if len(part)], bool(data.real), data.pooled)

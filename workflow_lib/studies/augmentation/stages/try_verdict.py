"""Run the whole comparison on cases whose answer is known."""

import warnings
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.datasets import load_breast_cancer

from workflow_lib.augmentation.comparison import compare_augmentation
from workflow_lib.data.settings import DataWarning
from workflow_lib.data.splits import Splits, draw_per_class
from workflow_lib.evaluation.rows import Rows
from workflow_lib.runtime import progress
from workflow_lib.studies.augmentation.augmentation_verdict_plan import Kind

COLUMNS, VISITS = 6, 3  # few columns leave the true labels hard enough to get wrong


class Copies:
    """A generator that adds nothing new."""

    def fit(self, x: np.ndarray) -> Self:
        self.x = x
        return self

    def sample(self, count: int) -> np.ndarray:
        return np.resize(self.x, (count, self.x.shape[1]))


def _case(kind: Kind, size: int, images: Path | None, seed: int) -> dict[str, Any]:
    rng = np.random.default_rng(seed)
    if images:
        pool = Splits.load(images).train
        drawn = pool.take(draw_per_class(pool.y, size, rng).ravel())
        return {"x": drawn.x, "y": drawn.y, "generators": ["warps"]}
    x, y = load_breast_cancer(return_X_y=True)
    rows = draw_per_class(y, size // 2, rng).ravel()
    x, y = x[rows][:, rng.choice(x.shape[1], COLUMNS, replace=False)], y[rows]
    if kind == "copies":
        return {"x": x, "y": y, "generators": [Copies()]}
    if kind == "random labels":
        return {"x": x, "y": rng.permutation(y)}
    groups = np.arange(len(y)).repeat(VISITS)
    visits = x[groups] + 0.1 * x.std(0) * rng.standard_normal((len(groups), COLUMNS))
    return {"x": visits, "y": rng.permutation(y)[groups], "groups": groups}


def main(
    out: Path, kind: Kind, seeds: list[int], size: int, images: Path | None, changes: dict[str, Any]
) -> None:
    rows = Rows({"dataset": kind})
    for seed in progress(seeds, "cases"):
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            case = _case(kind, size, images, seed)
            result = compare_augmentation(**case, random_state=10 * seed, device="cpu", **changes)
        gain = result.gain
        measures = {"gain": gain.mean, "low": gain.low, "high": gain.high, "visible": gain.visible}
        rows.add("verdict", measures, seed=seed)
    rows.save(out)

"""A user's `metric` method, for every study that takes one."""

import random
from pathlib import Path
from typing import Any

import numpy as np
import torch

from workflow_lib.geometry import Metric
from workflow_lib.methods import load_method, own_code


def load_metric(file: Path, space: Any, seed: int) -> Metric:
    """The metric that `file` makes of `space`, which has a `model`, `codes`, `labels` and `metrics`.

    A crash is a MethodError. Use the result under `own_code(file)`, so that later ones are too.
    """
    with own_code(file):
        seed_everything(seed)  # so that every job gets the same metric
        metric = load_method(file, "metric")(space)
        if not isinstance(metric, Metric):
            raise TypeError(f"`metric` must return a geometry.Metric, not {type(metric).__name__}")
        if not metric.segment_lengths(space.codes[:100]).isfinite().all():
            raise FloatingPointError("the metric gives no finite lengths between training codes")
    return metric


def seed_everything(seed: int) -> None:
    """Seed the global generators, from which a user's code may draw."""
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    torch.manual_seed(seed)

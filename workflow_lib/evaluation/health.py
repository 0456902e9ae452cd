"""A generator's health: whether its samples vary like real ones, reach them all, and are new."""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from torch import Tensor

from workflow_lib.evaluation.neighbours import nearest

if TYPE_CHECKING:
    from workflow_lib.models.vae import VAE

COPY_RATIO = 1 / 3  # a sample nearer than this, in relative distance, counts as a copy
LEAST = 1 / 3  # of the spread and of the coverage; below it a generator has collapsed
ACTIVE = 0.01  # the least variance of a code, over that of its posterior (Burda et al.)
MOST_ROWS, MOST_VALUES = 500, 2**24  # of the samples that are compared


class Health(NamedTuple):
    """New real samples would have a spread, coverage and relative distance of about 1."""

    spread: float  # the samples' root mean square distance to their mean, over the real ones'
    coverage: float  # real samples that are some sample's nearest, over the count for real ones
    copies: float  # the share of samples within COPY_RATIO of a real one
    relative_distance: float  # the median distance to the nearest real sample; blur shortens it
    active: float  # latent dimensions that the codes use; NaN without the model

    @property
    def collapsed(self) -> bool:
        return self.spread < LEAST or self.coverage < LEAST

    @property
    def fault(self) -> str:
        """What is wrong, as words that follow the generator's name; empty if nothing is."""
        if self.spread < LEAST:
            return f"collapsed: its samples have {self.spread:.0%} of the real spread"
        if self.collapsed:
            return f"collapsed: its samples cover {self.coverage:.0%} of the training data"
        return f"copies: {self.copies:.0%} of its samples are copies" if self.copies > 0.5 else ""

    def measures(self) -> dict[str, float]:
        """By their names in result rows."""
        values = (*self, float(self.collapsed))
        names = ("spread", "coverage", "copies", "relative distance", "active dimensions")
        return dict(zip((*names, "collapsed"), values, strict=True))


def active_dimensions(model: "VAE", x: np.ndarray | Tensor) -> int:
    """How many latent dimensions tell the samples `x` apart, beyond the posterior's noise."""
    mean, log_variance = model.moments(x)
    variances = model.posterior.code(mean, log_variance).var(0, correction=0)
    gaussian = model.settings.posterior not in ("point", "quantised", "spherical")
    noise = log_variance.exp().mean(0) if gaussian else variances.max()
    return int((variances > ACTIVE * noise).sum())


def health(
    samples: np.ndarray | Tensor,
    train: np.ndarray | Tensor,
    unseen: np.ndarray | Tensor | None = None,
    model: "VAE | None" = None,
) -> Health:
    """Judge one generator's `samples` (n, ...), in a random order, against its `train` samples.

    The yardstick is the way from `unseen` real samples to `train`, or else from each of `train`
    to the others. Distances are Euclidean, so a table's columns need a common scale.
    """
    count = max(30, min(MOST_ROWS, MOST_VALUES // math.prod(train.shape[1:])))
    rows = np.sort(np.random.default_rng(0).permutation(len(train))[:count])
    made, real = _on_cpu(samples[:count]), _on_cpu(train[rows])
    train = train.cpu() if isinstance(train, Tensor) else train
    distances, found = nearest(made, train)
    if unseen is None or len(unseen) < min(len(real), 30):
        yardstick = nearest(real[np.random.default_rng(1).permutation(len(real))], train, True)
    else:
        yardstick = nearest(_on_cpu(unseen[:count]), train, True)
    scale, real_spread = np.median(yardstick[0]), _spread(real)
    ratios = distances / (scale if np.isfinite(scale) else np.nan)
    equal = min(len(found), len(yardstick[1]))  # more samples would find more neighbours
    reached = [
        len(set(part.tolist()))
        for part in np.split(found[: len(found) // equal * equal], len(found) // equal)
    ]
    return Health(
        spread=_spread(made) / real_spread if real_spread else math.nan,
        coverage=min(1.0, float(np.mean(reached)) / len(set(yardstick[1][:equal].tolist()))),
        copies=float(np.mean(ratios < COPY_RATIO)),
        relative_distance=float(np.median(ratios)),
        active=math.nan if model is None else active_dimensions(model, real),
    )


def _on_cpu(x: np.ndarray | Tensor) -> np.ndarray:
    return np.asarray(x.detach().cpu() if isinstance(x, Tensor) else x, np.float32)


def _spread(x: np.ndarray) -> float:
    return math.sqrt(
        np.square(x - x.mean(0, np.float64).astype(x.dtype)).sum(dtype=np.float64)
        / max(1, len(x) - 1)
    )

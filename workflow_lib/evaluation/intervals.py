"""95% confidence intervals."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

LEVEL = 0.95


def mean_interval(values: Sequence[float] | np.ndarray) -> tuple[float, float]:
    """Student's t interval for the mean of independent repeats; unbounded for fewer than two."""
    if len(values) < 2:
        return -np.inf, np.inf
    half = stats.t.ppf((1 + LEVEL) / 2, len(values) - 1) * stats.sem(values)
    return float(np.mean(values) - half), float(np.mean(values) + half)


def share_interval(shares: Sequence[float] | np.ndarray, trials: int) -> tuple[float, float]:
    """An interval for a share measured in each repeat, over `trials` trials in all.

    It covers both the spread between repeats and Wilson's interval for the pooled count, so
    repeats that happen to agree do not pass for certainty.
    """
    pooled = stats.binomtest(round(np.mean(shares) * trials), trials).proportion_ci(LEVEL, "wilson")
    low, high = mean_interval(shares)
    return max(0.0, min(low, float(pooled.low))), min(1.0, max(high, float(pooled.high)))

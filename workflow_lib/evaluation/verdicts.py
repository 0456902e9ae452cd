"""A claim's quantity over its repeats: the interval, and the repeats that would settle it."""

import numpy as np
from scipy import stats

from workflow_lib.evaluation.claims import MIN_REPEATS, Claim
from workflow_lib.evaluation.intervals import LEVEL, mean_interval, share_interval

MOST_REPEATS = 1000  # beyond which an effect counts as too small to find


def estimate(claim: Claim, values: np.ndarray, trials: int | None) -> tuple[float, float, float]:
    """The mean over repeats and its interval. For a share, `trials` counts the cases of all repeats."""
    if len(values) < 2 or not np.isfinite(values).all():
        return float(values.mean()), -np.inf, np.inf
    if claim.ratio and (values > 0).all():
        logs = np.log(values)
        mean, low, high = np.exp([logs.mean(), *mean_interval(logs)]).tolist()
        return mean, low, high
    interval = mean_interval(values) if trials is None else share_interval(values, trials)
    return float(values.mean()), *interval


def repeats_to_settle(claim: Claim, repeats: int, mean: float, low: float, high: float) -> str:
    """How many repeats would clear the claim's limits, if the mean and the spread held."""
    counts = np.arange(max(repeats + 1, MIN_REPEATS), MOST_REPEATS + 1)
    shrinking = _width(counts) / _width(np.array([repeats]))
    for count, share in zip(counts, shrinking, strict=True):
        ends = (
            mean * (end / mean) ** share if claim.ratio and low > 0 else mean + share * (end - mean)
            for end in (low, high)
        )
        if claim.judge(*ends) != "inconclusive":
            return f"about {count} repeats, if the mean and the spread hold"
    return f"over {MOST_REPEATS:,} repeats, since the mean lies almost on the limit"


def _width(counts: np.ndarray) -> np.ndarray:
    """Half the width of Student's interval, in standard deviations."""
    return np.asarray(stats.t.ppf((1 + LEVEL) / 2, counts - 1) / np.sqrt(counts))

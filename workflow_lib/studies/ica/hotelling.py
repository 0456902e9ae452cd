"""Hotelling's two-sample test, for many labellings at once."""

import numpy as np
from scipy import linalg, stats


class Untestable(ValueError):
    """The test cannot be made on these coefficients. The message says why."""


def hotelling(coefficients: np.ndarray, members: np.ndarray) -> np.ndarray:
    """The p-value for equal means of `coefficients` (n, p) under each split `members` (..., n).

    T²/(n − 2) = R²/(1 − R²), where R² is that of regressing membership on the coefficients. So
    one factorisation serves every split, and a coefficient that repeats others is not counted.
    """
    n, centred = len(coefficients), coefficients - coefficients.mean(0)
    varying = centred[:, np.ptp(coefficients, axis=0) > 0]
    basis = linalg.orth(varying / np.linalg.norm(varying, axis=0), 1e-9)
    if not 0 < (p := basis.shape[1]) < n - 1:
        raise Untestable(
            f"{coefficients.shape[1]} coefficients are too many to test on {n} samples"
            if p
            else "the coefficients do not vary"
        )
    size = members.sum(-1)
    explained = np.square(members @ basis).sum(-1) / (size * (n - size) / n)
    return stats.beta.sf(explained, p / 2, (n - p - 1) / 2)


def shuffled(members: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """`count` random relabellings (count, n) that keep the groups' sizes."""
    return rng.permuted(np.tile(members.astype(np.float64), (count, 1)), axis=1)


def group_test(
    coefficients: np.ndarray, members: np.ndarray, shuffles: np.ndarray
) -> dict[str, float]:
    """The F-test's p-value, the permutation test's, and the F-test's false alarms at 5%."""
    value, null = float(hotelling(coefficients, members)), hotelling(coefficients, shuffles)
    as_small = int((null <= value * (1 + 1e-9)).sum())  # ties must survive rounding
    return {
        "p": value,
        "permutation p": (1 + as_small) / (1 + len(null)),
        "false alarms": float((null < 0.05).mean()),
    }

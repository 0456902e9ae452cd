"""The noisy ICA model x = mean + β·vectors + noise, and inference under fixed parameters."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from workflow_lib.linear.conditionals import Noise, SharedNoise
from workflow_lib.linear.laws import Hidden, Law

FLAT = 1e-8  # added to each source's precision, so that a vanished vector divides nothing by 0
BLOCK = 2**14  # observations × draws in hand at once, which keeps them in the cache


@dataclass(frozen=True)
class Model:
    """β has p independent coordinates of one `law`; the noise is N(0, variance·I)."""

    mean: np.ndarray  # (d,)
    vectors: np.ndarray  # (p, d), the columns of the decomposition matrix A
    variance: float | np.ndarray  # σ², or during annealing one for each feature
    law: Law

    def sample(self, n: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """New observations (n, d) and their sources (n, p)."""
        sources = self.law.sample(rng, (n, len(self.vectors)))
        noise = rng.normal(0, np.sqrt(self.variance), (n, len(self.mean)))
        return self.mean + sources @ self.vectors + noise, sources

    def gram(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """P (p, p) and h (p, n) in log p(x | β) = hᵀβ − βᵀPβ/2 + const."""
        weighted = self.vectors / self.variance
        precision = weighted @ self.vectors.T + FLAT * np.eye(len(weighted))
        return precision, weighted @ x.T - (weighted @ self.mean)[:, None]

    def propose(
        self, precision: np.ndarray, h: np.ndarray, noise: Noise
    ) -> tuple[list[Hidden], np.ndarray]:
        """All sources of each observation, and a weight whose mean is E exp(hᵀβ − βᵀPβ/2).

        With P = LLᵀ the exponent is a sum of p squares, of which the j-th holds only βⱼ…βₚ. So
        the sources are drawn from last to first, each given one square. Returns log weights.
        """
        factor = np.linalg.cholesky(precision)
        targets = np.linalg.inv(factor) @ h
        log_weight = np.square(targets).sum(0) / 2
        values, hidden = np.zeros_like(h), []
        for j in reversed(range(len(h))):
            r, v = (targets[j] - factor[:, j] @ values) / factor[j, j], factor[j, j] ** -2
            source, log_evidence = self.law.propose(r, v, noise)
            values[j] = source.value
            hidden.append(source)
            log_weight += log_evidence + np.log(2 * np.pi * v) / 2
        return hidden[::-1], log_weight

    def infer(self, x: np.ndarray, draws: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """E[β | x] (n, p) and log p(x) (n,), by importance sampling with `draws` draws."""
        means, logs, rows = [], [], max(1, BLOCK // draws)
        for start in range(0, len(x), rows):
            block = x[start : start + rows]
            precision, h = self.gram(block)
            noise = SharedNoise(np.random.default_rng(seed), draws, len(block))
            hidden, log_weights = self.propose(precision, h.repeat(draws, 1), noise)
            log_weights = log_weights.reshape(-1, draws)
            total = logsumexp(log_weights, 1)
            values = np.array([source.value for source in hidden]).reshape(len(h), -1, draws)
            means.append((values * np.exp(log_weights - total[:, None])).sum(2).T)
            logs.append(total - (np.square(block - self.mean) / self.variance).sum(1) / 2)
        constant = np.log(draws) + x.shape[1] * np.log(2 * np.pi * self.variance) / 2
        return np.concatenate(means), np.concatenate(logs) - constant

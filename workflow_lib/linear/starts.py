"""Where SAEM starts: in the principal subspace, and by default near a maximum within it."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
from sklearn.decomposition import fastica
from sklearn.exceptions import ConvergenceWarning

from workflow_lib.linear.laws import Law
from workflow_lib.linear.model import Model
from workflow_lib.linear.pca import PrincipalComponents
from workflow_lib.linear.saem import LEAST_NOISE, Chain

BLUR = 0.2, 0.002  # the first and last noise of the annealing, as a share of each axis's variance


@dataclass(frozen=True)
class Subspace:
    """The leading p principal axes of centred data: x ≈ scores·axes."""

    scores: np.ndarray  # (n, p), of unit variance
    axes: np.ndarray  # (p, d), each as long as the data's deviation along it
    variance: float  # of the remainder, in each of its dimensions

    @classmethod
    def fit(cls, x: np.ndarray, p: int, dimension: int) -> "Subspace":
        pca, unbiased = PrincipalComponents.fit(x, p), 1 - 1 / len(x)
        variances, total = pca.variances * unbiased, pca.total * unbiased
        if (rank := len(variances)) < p:
            raise ValueError(f"{p} sources were asked for, but the data span {rank} dimensions")
        rest = (total - variances.sum()) / (dimension - p) if dimension > p else variances[-1] / 20
        deviations = np.sqrt(variances)
        scores, axes = x @ pca.components.T / deviations, deviations[:, None] * pca.components
        return cls(scores, axes, max(rest, LEAST_NOISE * total / dimension))

    def independent_rotation(self, seed: int) -> np.ndarray:
        """FastICA's rotation. Sources share a law, so each is turned to skew the same way."""
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            _, rotation, sources = fastica(
                self.scores, whiten=False, max_iter=50, random_state=seed
            )
        return np.copysign(1, (sources**3).sum(0))[:, None] * rotation

    def random_rotation(self, rng: np.random.Generator) -> np.ndarray:
        left, _, right = np.linalg.svd(rng.standard_normal((len(self.axes),) * 2))
        return left @ right

    def start(self, rotation: np.ndarray, law: Law, steps: int, rng: np.random.Generator) -> Model:
        """A model with the scores' mean and covariance, improved by `steps` of annealing.

        EM turns and shifts the vectors at a rate proportional to the noise, so on clean data it
        would stay where it starts. Annealing is stochastic EM on the scores, with a noise that
        starts large and falls towards the true one.
        """
        sources = law.sample(rng, (4096,))
        vectors = rotation / sources.std()
        noise = self.variance / np.square(self.axes).sum(1)
        model = Model(-sources.mean() * vectors.sum(0), vectors, noise, law)
        chain = Chain(self.scores, model, rng)
        for blur in np.geomspace(*BLUR, steps):
            chain.sweep(replace(model, variance=np.maximum(noise, blur)))
            model = chain.rescale(chain.maximise(model)[0])
        return Model(model.mean @ self.axes, model.vectors @ self.axes, self.variance, model.law)

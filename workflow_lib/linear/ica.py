"""Noisy independent component analysis, with scikit-learn's interface."""

from dataclasses import replace
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_array, check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from workflow_lib.linear.laws import LAWS, Law
from workflow_lib.linear.model import Model
from workflow_lib.linear.pca import PrincipalComponents
from workflow_lib.linear.saem import saem
from workflow_lib.linear.settings import LawName, Start
from workflow_lib.linear.starts import Subspace


class NoisyICA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """x = mean + Aβ + σε with independent sources β, fitted by MCMC-SAEM.

    Parameters
    ----------
    n_components : the number of sources.
    law : a name in `LAWS`, or a `Law` whose parameters the fit starts from.
    max_iter : SAEM iterations, all of which are run. Annealing takes as many again.
    temperature : the first temperature; 1 is plain SAEM.
    start : "annealed", or "random" for a random basis of the principal subspace.
    n_init : starts, of which the most likely on the training data is kept.
    n_draws : importance draws an observation in `transform` and `score_samples`.

    Attributes
    ----------
    mean_ : (features,), the observation when every source is 0.
    mixing_ : (features, sources), the decomposition matrix A.
    noise_variance_ : σ².
    law_ : the law with its fitted parameters.
    """

    def __init__(
        self,
        n_components: int = 2,
        law: LawName | Law = "logistic",
        *,
        max_iter: int = 300,
        temperature: float = 1.0,
        start: Start = "annealed",
        n_init: int = 4,
        n_draws: int = 64,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.n_components, self.law, self.max_iter = n_components, law, max_iter
        self.temperature, self.start, self.n_init = temperature, start, n_init
        self.n_draws, self.random_state = n_draws, random_state

    def fit(self, X: ArrayLike, y: Any = None, dimension: int | None = None) -> Self:
        """Fit to `X` (n, features).

        If `X` holds all the principal scores of wider data, `dimension` is their number of
        features. The fit is then that of the wide data, which need be reduced only once.
        """
        law = self._checked_law()
        x = validate_data(self, X, dtype=np.float64, ensure_min_samples=2)
        dimension = x.shape[1] if dimension is None else dimension
        check_scalar(dimension, "dimension", Integral, min_val=x.shape[1])
        if self.n_components > min(len(x) - 1, x.shape[1]):
            raise ValueError(
                f"{self.n_components} sources cannot be fitted to {len(x)} samples "
                f"of {x.shape[1]} feature(s)"
            )
        if not np.ptp(x, axis=0).any():
            raise ValueError("all the samples are the same")
        self._seed = int(check_random_state(self.random_state).randint(2**31))
        centre = x.mean(0)
        if len(x) < x.shape[1]:  # every estimate lies in the span of the samples
            span = PrincipalComponents.fit(x)
            model = self._best(span.transform(x), law, dimension)
            mean, vectors = model.mean @ span.components, model.vectors @ span.components
        else:
            model = self._best(x - centre, law, dimension)
            mean, vectors = model.mean, model.vectors
        self.mean_, self.mixing_, self.law_ = centre + mean, vectors.T, model.law
        self.noise_variance_, self.n_iter_ = float(model.variance), self.max_iter
        self._n_features_out = self.n_components
        return self

    def _checked_law(self) -> Law:
        for name in ("n_components", "max_iter", "n_init", "n_draws"):
            check_scalar(getattr(self, name), name, Integral, min_val=1)
        if not (isinstance(self.temperature, Real) and 1 <= self.temperature < np.inf):
            raise ValueError(f"temperature must be 1 or more, not {self.temperature!r}")
        if self.start not in ("annealed", "random"):
            raise ValueError(f"start must be 'annealed' or 'random', not {self.start!r}")
        if not isinstance(self.law, Law) and self.law not in LAWS:
            raise ValueError(f"unknown law {self.law!r}; choose from {', '.join(LAWS)}")
        return self.law if isinstance(self.law, Law) else LAWS[self.law]

    def _best(self, x: np.ndarray, law: Law, dimension: int) -> Model:
        """The most likely of `n_init` fits to centred `x`."""
        rng, annealed = np.random.default_rng(self._seed), self.start == "annealed"
        subspace = Subspace.fit(x, self.n_components, dimension)
        starts = []
        for attempt in range(self.n_init):
            if annealed and attempt == 0:
                rotation = subspace.independent_rotation(self._seed)
            else:
                rotation = subspace.random_rotation(rng)
            starts.append(subspace.start(rotation, law, self.max_iter * annealed, rng))

        def climb(start: Model, iterations: int) -> Model:
            return saem(x, start, dimension, iterations, self.temperature, rng)

        def log_likelihood(model: Model) -> float:
            outside = (dimension - x.shape[1]) * np.log(model.variance) / 2
            return float(model.infer(x, self.n_draws, self._seed)[1].mean() - outside)

        if annealed and len(starts) > 1:  # each is near its maximum, so a short climb ranks them
            trial = 1 + self.max_iter // 10
            starts = [max(starts, key=lambda start: log_likelihood(climb(start, trial)))]
        models = [climb(start, self.max_iter) for start in starts]
        return max(models, key=log_likelihood) if len(models) > 1 else models[0]

    def _model(self) -> Model:
        check_is_fitted(self)
        return Model(self.mean_, self.mixing_.T, self.noise_variance_, self.law_)

    def _infer(self, X: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        model = self._model()
        x = validate_data(self, X, dtype=np.float64, reset=False)
        return model.infer(x, self.n_draws, self._seed)

    def transform(self, X: ArrayLike) -> np.ndarray:
        """The sources' posterior means (n, sources). A row's result depends on that row alone."""
        return self._infer(X)[0]

    def inverse_transform(self, X: ArrayLike) -> np.ndarray:
        """Sources (n, sources) to observations without noise."""
        model = self._model()
        return model.mean + check_array(X) @ model.vectors

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """log p(x) of each row. The estimate of p(x) is unbiased, so its logarithm errs low."""
        return self._infer(X)[1]

    def score(self, X: ArrayLike, y: Any = None) -> float:
        return float(self.score_samples(X).mean())

    def sample(self, n_samples: int = 1, seed: int | None = None, noise: bool = True) -> np.ndarray:
        """New observations (n_samples, features) from the fitted model."""
        model = self._model() if noise else replace(self._model(), variance=0.0)
        return model.sample(n_samples, np.random.default_rng(seed))[0]

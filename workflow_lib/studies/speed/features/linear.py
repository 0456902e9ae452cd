"""PCA and noisy ICA, beside scikit-learn."""

import numpy as np

from workflow_lib.linear.pca import PrincipalComponents
from workflow_lib.studies.speed.cases import Build, Case, Inputs, Peer

JUDGED = 20  # leading components
SOURCES, FEATURES, NOISE = 5, 100, 1.0


def pca(inputs: Inputs) -> Case:
    """All components, in float64."""
    x = inputs.images(inputs.size).train.x.reshape(inputs.size, -1).astype(np.float64)

    def theirs() -> PrincipalComponents:
        from sklearn.decomposition import PCA

        found = PCA(svd_solver="covariance_eigh").fit(x)
        variances = found.explained_variance_
        return PrincipalComponents(found.mean_, found.components_, variances, variances.sum())

    def residual(found: PrincipalComponents) -> float:
        """The largest ‖Cv / λ − v‖."""
        centred, vectors = x - x.mean(0), found.components[:JUDGED].T
        images = centred.T @ (centred @ vectors) / (len(x) - 1) / found.variances[:JUDGED]
        return np.linalg.norm(images - vectors, axis=0).max()

    peers = {"scikit-learn": Peer(theirs, needs="sklearn.decomposition")}
    return Case(lambda: PrincipalComponents.fit(x), peers, residual)


def ica(inputs: Inputs) -> Case:
    """Simulated Bernoulli–Gaussian sources, to FastICA's error: one start and one iteration.

    More iterations give a lower error, which FastICA does not reach at any cost.
    """
    from workflow_lib.data.mixtures import random_model
    from workflow_lib.linear.ica import NoisyICA
    from workflow_lib.studies.ica.separation import matched
    from workflow_lib.studies.ica.simulated_sources import fast_ica

    rng = np.random.default_rng(inputs.seed)
    truth = random_model("BG", SOURCES, FEATURES, NOISE, rng)
    x, _ = truth.sample(inputs.size, rng)
    ours = NoisyICA(SOURCES, "BG", max_iter=1, n_init=1, random_state=inputs.seed)
    return Case(
        lambda: ours.fit(x).mixing_.T,
        {"FastICA": Peer(lambda: fast_ica(x, SOURCES, inputs.seed))},
        lambda vectors: matched(truth.vectors, vectors)[1].mean(),
    )


CASES: dict[str, Build] = {"PCA": pca, "noisy ICA": ica}

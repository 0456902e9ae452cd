"""Clusters of images without their number, beside scikit-learn."""

import numpy as np

from workflow_lib.studies.speed.cases import Build, Case, Inputs, Peer

COMPONENTS, NEIGHBOURS, TRIED = 50, 12, range(2, 16)


def clusters(inputs: Inputs) -> Case:
    """From principal components. The peer takes the spectral clusters with the best silhouette."""
    from sklearn.cluster import SpectralClustering
    from sklearn.metrics import adjusted_rand_score, silhouette_score

    from workflow_lib.analysis.clustering import find_clusters
    from workflow_lib.linear.pca import PrincipalComponents

    images = inputs.images(inputs.size).train
    flat = images.x.reshape(inputs.size, -1)
    x = PrincipalComponents.fit(flat, COMPONENTS).transform(flat).astype(np.float32)

    def theirs() -> np.ndarray:
        options = {"affinity": "nearest_neighbors", "n_neighbors": min(NEIGHBOURS, len(x) - 1)}
        counts = [count for count in TRIED if count < len(x) - 1]
        found = (SpectralClustering(k, **options, random_state=0).fit_predict(x) for k in counts)
        return max(found, key=lambda labels: silhouette_score(x, labels))

    return Case(
        lambda: find_clusters(x, None, inputs.seed).labels,
        {"scikit-learn": Peer(theirs)},
        lambda labels: 1 - adjusted_rand_score(images.y, labels),
    )


CASES: dict[str, Build] = {"clusters": clusters}

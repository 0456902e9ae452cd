"""Count the clusters that are found in simulated clouds of one population."""

from pathlib import Path

import numpy as np

from workflow_lib.analysis.estimator import OURS
from workflow_lib.data.own.memory import as_data
from workflow_lib.evaluation.rows import Rows
from workflow_lib.studies.own.panel import CLOUDS, clusterer


def main(out: Path, size: int, seeds: list[int]) -> None:
    rows = Rows({"rows": size})
    for name, cloud in CLOUDS.items():
        for seed in seeds:
            found = clusterer(seed).fit(as_data(cloud(size, np.random.default_rng([size, seed]))))
            rows.add(OURS, {"false clusters": found.n_clusters_ > 1}, dataset=name, seed=seed)
    rows.save(out)

"""Cluster one real data set by each method, and score the clusters against its classes."""

from pathlib import Path

import numpy as np

from workflow_lib.data.own.memory import as_data
from workflow_lib.evaluation.rows import Rows
from workflow_lib.studies.own.panel import clusterer, read_set
from workflow_lib.studies.own.scoring import add_comparison


def main(out: Path, name: str, files: dict[str, Path], most: int, seeds: list[int]) -> None:
    (x, y), rows = read_set(name, files), Rows({"dataset": name})
    for seed in seeds:
        kept = np.random.default_rng(seed).permutation(len(x))[: most if x.ndim > 2 else None]
        table = clusterer(seed).fit(as_data(x[kept])).compare(y[kept])
        add_comparison(rows, table.assign(classes=len(set(y))), seed=seed)
    rows.save(out)

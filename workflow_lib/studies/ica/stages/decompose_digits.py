"""Fit IFA to the USPS training digits from each start, plain and tempered, and score the test set."""

from itertools import product
from pathlib import Path
from typing import Any, get_args

import numpy as np
from scipy.stats import skew
from sklearn.decomposition import PCA

from workflow_lib.data.usps import read_usps
from workflow_lib.evaluation.rows import Rows
from workflow_lib.linear.ica import NoisyICA
from workflow_lib.linear.settings import FitSettings, Start


def main(
    out: Path,
    files: dict[str, Path],
    size: int | None,
    sources: int,
    fit: FitSettings,
    temperature: float,
    seed: int,
) -> None:
    rows, test = Rows({"dataset": "usps", "seed": seed}), read_usps(files["test"])
    train = np.random.default_rng(seed).permutation(read_usps(files["train"]))[:size]
    models = {"PCA": PCA(sources, svd_solver="covariance_eigh")}
    for start, (name, t) in product(get_args(Start), {"plain": 1, "tempered": temperature}.items()):
        models[f"{name} SAEM, {start} start"] = NoisyICA(
            sources, "IFA", temperature=t, start=start, random_state=seed, **fit.model_dump()
        )
    arrays: dict[str, Any] = {"training digits": train[:sources]}
    for method, model in models.items():
        codes = model.fit(train).transform(test)
        scores = {
            "training log p": model.score(train),
            "test log p": model.score(test),
            "test RMSE": np.sqrt(np.square(model.inverse_transform(codes) - test).mean()),
        }
        rows.add(method, scores)
        vectors = model.components_ if method == "PCA" else model.mixing_.T
        arrays[method] = vectors * np.copysign(1, skew(codes))[:, None]
    rows.save(out)
    np.savez(out / "arrays.npz", allow_pickle=False, **arrays)

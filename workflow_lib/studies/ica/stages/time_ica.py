"""CPU time of a whole fit, on one thread, as the observations or the pixels multiply."""

import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from workflow_lib.data.mixtures import random_model
from workflow_lib.evaluation.rows import Rows
from workflow_lib.linear.ica import NoisyICA
from workflow_lib.linear.settings import ScalingSettings
from workflow_lib.studies.ica.separation import matched
from workflow_lib.studies.ica.simulated_sources import fast_ica


def main(out: Path, settings: ScalingSettings, seed: int) -> None:
    rows, rng = Rows({"dataset": "scaling", "seed": seed}), np.random.default_rng(seed)
    n, d, p = settings.observations, settings.pixels, settings.sources
    ica = NoisyICA(p, "IFA", max_iter=settings.iterations, n_init=1, random_state=seed)
    methods = {"IFA": lambda x: ica.fit(x).mixing_.T, "FastICA": lambda x: fast_ica(x, p, seed)}
    for size, pixels in sorted({s for k in settings.factors for s in ((k * n, d), (n, k * d))}):
        truth = random_model("IFA", p, pixels, 1.0, rng)
        x, _ = truth.sample(size, rng)
        for method, fit in methods.items():
            with threadpool_limits(1):
                start = time.process_time()
                vectors = fit(x)
                seconds = time.process_time() - start
            angle = matched(truth.vectors, vectors)[1].mean()
            rows.add(method, {"seconds": seconds, "angle": angle}, n=size, pixels=pixels)
    rows.save(out)

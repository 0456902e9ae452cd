"""Make grey images binary, once, so that a Bernoulli likelihood is a probability."""

from pathlib import Path
from typing import Literal

import numpy as np

from workflow_lib.data.splits import Samples, Splits


def main(out: Path, data: Path, rule: Literal["sampled", "threshold"]) -> None:
    splits, rng = Splits.load(data), np.random.default_rng(0)

    def binary(samples: Samples) -> Samples:
        level = rng.random(samples.x.shape, np.float32) if rule == "sampled" else 0.5
        return Samples((samples.x > level).astype(np.float32), samples.y)

    Splits(binary(splits.train), binary(splits.test)).save(out)

"""Score the likelihood, samples and interpolations of the models of one small data set."""

from pathlib import Path

import numpy as np

from workflow_lib.data.splits import Splits
from workflow_lib.evaluation.rows import Rows
from workflow_lib.pipeline.failures import Survivors
from workflow_lib.settings import Context
from workflow_lib.studies.rhvae.scoring import SmallSetScorer


def main(
    out: Path,
    data: Path,
    models: Survivors[tuple[str, Path]],
    samples: int,
    pairs: int,
    draws: int,
    context: Context,
) -> None:
    scorer = SmallSetScorer(Splits.load(data), Rows(context), int(context["seed"]))
    for name, folder in models:
        scorer.score(name, folder, samples, pairs, draws)
    scorer.rows.save(out)
    np.savez(out / "arrays.npz", allow_pickle=False, **scorer.arrays)

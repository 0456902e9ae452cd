"""What the reports on the lecture's small image sets share."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from workflow_lib.evaluation.rows import read_rows
from workflow_lib.report.figures import Arrays


def title(dataset: str) -> str:
    return "simulated shapes" if dataset == "shapes" else dataset


def first_repeat(runs: Sequence[Path]) -> dict[str, Arrays]:
    """The arrays of each data set's first run."""
    shown: dict[str, Arrays] = {}
    for run in runs:
        if (name := read_rows([run])["dataset"].iloc[0]) not in shown:
            shown[name] = dict(np.load(run / "arrays.npz"))
    return shown

"""The ica_digits study's table, figure and claims."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from workflow_lib.data.usps import SIDE
from workflow_lib.evaluation.claims import StudyRun
from workflow_lib.evaluation.rows import read_rows
from workflow_lib.report.figures import draw_vectors, name_rows, panels
from workflow_lib.report.tables import over_repeats
from workflow_lib.report.writer import write_section


def main(out: Path, study: StudyRun, runs: Sequence[Path]) -> None:
    rows, arrays = read_rows(runs), dict(np.load(runs[0] / "arrays.npz"))
    scores = rows[rows["measure"] == "test log p"].pivot_table("value", "seed", "method")
    images = np.array(list(arrays.values())).reshape(len(arrays), -1, SIDE, SIDE)
    figure, ((axes,),) = panels(1, 1, 2 + 0.5 * images.shape[1], 3.2)
    draw_vectors(axes, images)
    name_rows(axes, list(arrays))
    with write_section(out, study, rows) as section:
        section.figure(
            "sources",
            figure,
            "Training digits, and each method's vectors in the first repeat. Each has its own "
            "colour scale, and the sign that skews its coefficient to the right.",
            headline=True,
            source='Lecture, "Handwritten digits from the USPS database"',
        )
        section.table(
            "fit",
            over_repeats(rows, ["method"], ["training log p", "test log p", "test RMSE"]).round(4),
            "Log-likelihood in nats a digit, and reconstruction error, for pixels from 0 to 1. "
            "PCA's likelihood is that of probabilistic PCA with as many components.",
        )
        plain, tempered = (scores[f"{name} SAEM, random start"] for name in ("plain", "tempered"))
        annealed = scores["plain SAEM, annealed start"] - scores["PCA"]
        change, lead = (tempered - plain).mean(), (plain - scores["PCA"]).mean()
        effect = "Hardly" if abs(change) < 0.1 * abs(lead) else "Yes" if change > 0 else "No"
        section.finding(
            f"{effect}: tempering changes the log-likelihood of a test digit by {change:+.2f}, "
            f"where noisy ICA itself differs from PCA by {lead:+.2f} (higher is better)."
        )
        section.finding(
            f"Tempering was better in {(tempered > plain).sum()} of {len(plain)} fits from a random "
            f"start. From the annealed start, noisy ICA differs from PCA by {annealed.mean():+.2f}."
        )
        section.claim("sources", annealed)
        section.claim("tempering", tempered - plain)

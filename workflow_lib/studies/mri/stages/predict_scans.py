"""Classify new scans with the networks that validation chose."""

from pathlib import Path

import numpy as np
import pandas as pd

from workflow_lib.augmentation.dealing import Deal
from workflow_lib.augmentation.prediction import probabilities
from workflow_lib.mri.preprocessing import model_input
from workflow_lib.report.tables import write_csv
from workflow_lib.runtime import progress


def main(
    out: Path,
    cohort: Path,
    deal: Path,
    runs: list[Path],
    scans: list[tuple[str, Path]],
    least_quality: float,
) -> None:
    """A scan that cannot be read or aligned gets a reason instead of a class."""
    files = sorted(file for run in runs for file in run.glob("*.safetensors"))
    classes, lines = Deal.load(deal).classes, []
    for name, path in progress(scans, "scans"):
        try:
            scan = model_input(path, cohort)
            if scan.score is not None and scan.score < least_quality:
                raise ValueError(f"poorly aligned: the quality score is {scan.score:.2f}")
            if not files:
                raise ValueError("no CNN was trained")
        except ValueError as error:
            lines.append({"file": name, "reason": str(error)})
            continue
        votes = probabilities(files, scan.x[None])[:, 0, 1]
        lines.append(
            {"file": name, "class": classes[int(votes.mean() > 0.5)], "quality": scan.score}
            | {f"probability of {classes[1]}": votes.mean(), "SD over networks": np.std(votes)}
        )
    write_csv(pd.DataFrame(lines), out / "predictions.csv")

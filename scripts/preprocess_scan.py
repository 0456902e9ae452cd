"""Correct, register, crop and reduce one scan. A bad scan leaves a reason, and stops nothing."""

import json
from pathlib import Path

import numpy as np

from workflow_lib.mri.preprocessing import prepare_volume
from workflow_lib.mri.settings import Sizes


def main(
    out: Path,
    files: list[Path],
    sizes: Sizes,
    template: Path | None,
    mask: Path | None,
    registered: bool,
) -> None:
    try:
        x, x_full, score = prepare_volume(files[0], sizes, template, mask, registered)
    except ValueError as error:
        (out / "outcome.json").write_text(json.dumps({"reason": str(error)}))
        return
    np.save(out / "x.npy", x)
    if x_full is not None:
        np.save(out / "x_full.npy", x_full)
    (out / "outcome.json").write_text(json.dumps({"score": score}))

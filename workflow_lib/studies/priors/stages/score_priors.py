"""Score trained VAEs on the test split. The small output holds all that the report needs."""

import shutil
from pathlib import Path

import numpy as np
import torch

from workflow_lib.data.splits import Splits
from workflow_lib.evaluation.evidence import evidence
from workflow_lib.evaluation.evidence_settings import EvidenceSettings
from workflow_lib.evaluation.repeats import trained
from workflow_lib.evaluation.rows import Rows
from workflow_lib.models.storage import load_codes, load_model
from workflow_lib.runtime import progress, resolve_device
from workflow_lib.settings import Context, Device


def main(
    out: Path,
    data: Path,
    models: Path,
    settings: EvidenceSettings,
    device: Device,
    context: Context,
) -> None:
    place, losses = resolve_device(device), {}
    rows, x = Rows(context, place), torch.from_numpy(Splits.load(data).test.x).to(place)
    for name, seed, folder in progress(list(trained(models)), "models"):
        model, (codes, _) = load_model(folder).to(place), load_codes(folder)
        rows.add(name, evidence(model, codes, x, settings, seed), seed=seed)
        losses[f"{name} {seed}"] = np.load(folder / "losses.npy")
    rows.save(out)
    np.savez(out / "losses.npz", allow_pickle=False, **losses)
    (out / "training").mkdir()
    shutil.copy(models / "rows.json", out / "training")

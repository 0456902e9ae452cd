"""Train and score a classifier in each arm, on one draw."""

from pathlib import Path

from workflow_lib.augmentation.draws import Draw
from workflow_lib.augmentation.generators import Synthetic
from workflow_lib.augmentation.scoring import score
from workflow_lib.augmentation.settings import Changes, Trial
from workflow_lib.evaluation.rows import Rows
from workflow_lib.runtime import resolve_device
from workflow_lib.settings import Context, Device


def main(
    out: Path,
    draw: Path,
    generators: dict[str, Path],
    trials: list[Trial],
    changes: Changes,
    context: Context,
    device: Device,
    own: Path | None = None,
) -> None:
    synthetic = {name: Synthetic.load(folder) for name, folder in generators.items()}
    target = resolve_device(device)
    rows = Rows(context, target)
    score(rows, Draw.load(draw), synthetic, trials, changes, int(context["seed"]), target, own)
    rows.save(out)

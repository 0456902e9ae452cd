"""Train several kinds of VAE on the training split, each from several seeds."""

from pathlib import Path

from workflow_lib.data.splits import Splits
from workflow_lib.evaluation.repeats import train_repeats
from workflow_lib.evaluation.rows import Rows
from workflow_lib.models.settings import ModelSettings, TrainingSettings
from workflow_lib.runtime import resolve_device
from workflow_lib.settings import Context, Device


def main(
    out: Path,
    data: Path,
    kinds: dict[str, ModelSettings],
    training: TrainingSettings,
    seeds: list[int],
    device: Device,
    context: Context,
    resume: Path,
    warm_up: int = 0,
) -> None:
    place = resolve_device(device)
    rows = Rows(context, place)
    train_repeats(
        out, Splits.load(data).train, kinds, training, seeds, place, rows, resume, warm_up
    )
    rows.save(out)

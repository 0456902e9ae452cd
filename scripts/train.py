"""Train VAEs on the training split; store each with its codes and losses."""

from pathlib import Path

from workflow_lib.evaluation.repeats import Fitter, load_splits
from workflow_lib.evaluation.rows import Rows
from workflow_lib.models.settings import Member, TrainingSettings
from workflow_lib.runtime import resolve_device
from workflow_lib.settings import Context, Device


def main(
    out: Path,
    data: Path,
    members: list[Member],
    training: TrainingSettings,
    seeds: list[int],
    device: Device,
    resume: Path,
    context: Context | None = None,
    warm_up: int = 0,
    centres: int | None = None,
    development: bool = False,
) -> None:
    """With a `context`, each model gets a sub-folder and rows. Without, `out` is the one model."""
    samples = load_splits(data, development).train
    fitter = Fitter(samples, training, resolve_device(device), resume, warm_up, centres)
    if context is None:
        (member,), (seed,) = members, seeds
        fitter.fit(member, {seed: out})
    else:
        fitter.fit_all(members, seeds, out, rows := Rows(context, fitter.device))
        rows.save(out)

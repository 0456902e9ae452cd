"""Train and score classifiers in each arm and fold of one repeat."""

import shutil
from pathlib import Path

from workflow_lib.augmentation.folds import Place
from workflow_lib.augmentation.generators import stored
from workflow_lib.augmentation.scoring import Scorer, save_outcomes
from workflow_lib.augmentation.search import searched
from workflow_lib.augmentation.settings import Changes, Trial
from workflow_lib.evaluation.rows import Rows
from workflow_lib.runtime import resolve_device
from workflow_lib.settings import Context, Device


def main(
    out: Path,
    place: Place,
    generators: dict[str, Path],
    trials: list[Trial],
    changes: Changes,
    context: Context,
    device: Device,
    resume: Path,
    own: dict[str, Path] | None = None,
    search: list[Path] | None = None,
) -> None:
    """`own` holds the user's classifiers. After a `search`, each fold takes its winning network."""
    target, outcomes = resolve_device(device), []
    rows = Rows(context, target)
    for fold in place.folds():
        synthetic = stored(generators, fold.index, target)
        chosen = [searched(trial, search, fold) for trial in trials] if search else trials
        outcomes += Scorer(fold, synthetic, changes, target, own or {}, resume).score(rows, chosen)
    for network in resume.glob("*.safetensors"):
        shutil.copy(network, out)
    save_outcomes(outcomes, out)
    rows.save(out)

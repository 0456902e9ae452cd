"""Train and score a classifier in each arm and fold of one repeat."""

from pathlib import Path

from workflow_lib.augmentation.classifiers import classifier
from workflow_lib.augmentation.cohorts.folds import load_folds
from workflow_lib.augmentation.cohorts.outcomes import save_outcomes
from workflow_lib.augmentation.cohorts.scoring import FoldScorer
from workflow_lib.augmentation.cohorts.search import read_search, winners
from workflow_lib.augmentation.cohorts.settings import Size
from workflow_lib.augmentation.settings import Changes, NetworkSettings, Trial
from workflow_lib.evaluation.rows import Rows
from workflow_lib.runtime import resolve_device
from workflow_lib.settings import Context, Device


def main(
    out: Path,
    cohort: Path,
    deal: Path,
    external: Path | None,
    repeat: int,
    size: Size,
    generators: dict[str, Path],
    search: list[Path],
    trial: Trial,
    own: Path | None,
    changes: Changes,
    full_dense: tuple[int, ...] | None,
    keep: bool,
    context: Context,
    device: Device,
    resume: Path,
) -> None:
    target, folds = resolve_device(device), load_folds(cohort, deal, repeat, size)
    networks = [trial.network] * len(folds)
    if search and folds:
        best = winners(read_search(search))
        networks = list(
            map(NetworkSettings.model_validate_json, best[best["repeat"] == repeat]["settings"])
        )
    failed = {name for name, folder in generators.items() if (folder / "failure.txt").exists()}
    working = {name: folder for name, folder in generators.items() if name not in failed}
    fit, seed = classifier(trial.classifier, own), int(context["seed"])
    scorer = FoldScorer(fit, cohort, external, working, changes, full_dense, seed, target, resume)
    outcomes = scorer.score(folds, networks, [a for a in trial.arms if a.method not in failed])
    save_outcomes(outcomes, out)
    if keep:
        scorer.keep_networks(out)
    rows = Rows(context, target)
    for outcome in outcomes:
        place = outcome.arm.model_dump(include={"real", "count"}) | {"fold": outcome.fold}
        if outcome.failure:
            rows.fail(outcome.arm.method, outcome.failure, **place)
        else:
            rows.add(
                outcome.arm.method, {"validation balanced accuracy": outcome.validation}, **place
            )
    rows.save(out)

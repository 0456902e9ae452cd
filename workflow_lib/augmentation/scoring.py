"""Scores of arms and generators on one draw. No generator is scored unless its record is clean."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch

from workflow_lib.augmentation.arms import training_set
from workflow_lib.augmentation.classifiers import Predict, classifier
from workflow_lib.augmentation.draws import Draw
from workflow_lib.augmentation.fitting import balanced_accuracy
from workflow_lib.augmentation.generators import Synthetic
from workflow_lib.augmentation.memorisation import memorisation
from workflow_lib.augmentation.provenance import check_seen
from workflow_lib.augmentation.settings import UNSEEN, Changes, Trial
from workflow_lib.augmentation.warps import NotApplicableError
from workflow_lib.data.splits import Samples
from workflow_lib.evaluation.rows import Rows
from workflow_lib.methods import MethodError
from workflow_lib.runtime import progress


def accuracies(predict: Predict, samples: Samples, split: str) -> dict[str, float]:
    """In percent."""
    predicted = predict(samples.x)
    return {
        f"{split} accuracy": (100.0 * (predicted == samples.y)).mean(),
        f"{split} balanced accuracy": balanced_accuracy(predicted, samples.y),
    }


# What a classifier may raise without stopping its job.
FAILURES = (FloatingPointError, NotApplicableError, MethodError)


def score(
    rows: Rows,
    draw: Draw,
    synthetic: Mapping[str, Synthetic],
    trials: Sequence[Trial],
    changes: Changes,
    seed: int,
    device: torch.device,
    own: Path | None = None,
) -> None:
    """Add to `rows` each generator's memorisation, and the accuracies in every arm of `trials`.

    With the file of a user's `own` classifier, every trial uses that one.
    """
    for name, made in synthetic.items():
        check_seen(name, made.record.seen, draw.train.x)
    failures = {name: made.record.failure for name, made in synthetic.items()}
    samples = {name: made.samples for name, made in synthetic.items() if not failures[name]}

    about = {"trial": "generators", "classifier": "", "real": False, "count": 0}
    sizes = {f"{name} samples": len(split) for name, split in vars(draw).items()}
    rows.add(UNSEEN, memorisation(draw.validation, draw.train, draw.test) | sizes, **about)
    for name in samples:
        measures = memorisation(samples[name], draw.train, draw.test)
        rows.add(name, measures | synthetic[name].record.diagnostics, **about)

    for trial, arm in progress([(t, arm) for t in trials for arm in t.arms], "arms"):
        place = {"trial": trial.name, "classifier": trial.classifier}
        place |= arm.model_dump(include={"real", "count"})
        if failures.get(arm.method):
            rows.fail(arm.method, failures[arm.method], **place)
            continue
        test = draw.test.take(np.arange(len(draw.test))[: trial.test_size])
        try:
            data = training_set(arm, draw.train, samples, changes, seed)
            predict = classifier(trial.classifier, own)(data, trial.network, seed, device)
            measures = accuracies(predict, draw.validation, "validation")
            rows.add(arm.method, measures | accuracies(predict, test, "test"), **place)
        except FAILURES as error:
            rows.fail(arm.method, str(error), **place)

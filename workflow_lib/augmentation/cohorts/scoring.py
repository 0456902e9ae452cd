"""Trains a classifier in each arm and fold of one repeat, and keeps every prediction."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from workflow_lib.augmentation.arms import training_set
from workflow_lib.augmentation.classifiers import Fit, Predict
from workflow_lib.augmentation.cohorts.dealing import TEST, TRAIN, VALIDATION
from workflow_lib.augmentation.cohorts.folds import Fold, mapped
from workflow_lib.augmentation.cohorts.generators import load_synthetic
from workflow_lib.augmentation.cohorts.outcomes import Outcome
from workflow_lib.augmentation.cohorts.prediction import save_classifier
from workflow_lib.augmentation.fitting import Fitted, balanced_accuracy
from workflow_lib.augmentation.provenance import check_seen
from workflow_lib.augmentation.scoring import FAILURES
from workflow_lib.augmentation.settings import (
    BASELINE,
    FULL,
    SHUFFLED,
    Arm,
    Changes,
    NetworkSettings,
)
from workflow_lib.checkpoints import Checkpoint
from workflow_lib.data.splits import Samples
from workflow_lib.runtime import progress


@dataclass(frozen=True)
class FoldScorer:
    """What the arms of a repeat share."""

    fit: Fit
    cohort: Path
    external: Path | None
    generators: Mapping[str, Path]
    changes: Changes
    full_dense: tuple[int, ...] | None  # the CNN's dense layers at full resolution, if they differ
    seed: int
    device: torch.device
    resume: Path

    def score(
        self, folds: Sequence[Fold], networks: Sequence[NetworkSettings], arms: Sequence[Arm]
    ) -> list[Outcome]:
        """Finished arms are kept in `resume`, with each fold's best network on validation."""
        outcomes: list[Outcome] = []
        for index, (fold, network) in enumerate(zip(folds, networks, strict=True)):
            synthetic = {}
            for name, folder in self.generators.items():
                made = load_synthetic(folder, index, self.device)
                check_seen(name, made.record.seen, fold.stored)
                synthetic[name] = made.samples
            best = -1.0
            for number, arm in enumerate(progress(arms, f"arms of fold {index}")):
                done = Checkpoint(self.resume / f"{index}-{number}.done")
                if not (saved := done.load(repr(arm))):
                    outcome, predict = self._arm(index, fold, network, arm, synthetic)
                    if _usable(arm) and outcome.validation > best and isinstance(predict, Fitted):
                        save_classifier(predict, fold.x.shape[1:], self.resume / f"{index}.kept")
                    done.save(repr(arm), saved := outcome.model_dump(mode="json"))
                outcomes.append(Outcome(**saved))
                best = max(best, outcomes[-1].validation if _usable(arm) else best)
        return outcomes

    def keep_networks(self, out: Path) -> None:
        for path in self.resume.glob("*.kept"):
            shutil.copy(path, out / f"{path.stem}.safetensors")

    def _arm(
        self,
        index: int,
        fold: Fold,
        network: NetworkSettings,
        arm: Arm,
        synthetic: Mapping[str, Samples],
    ) -> tuple[Outcome, Predict | None]:
        full, seed = arm.method == FULL, self.seed
        if full:
            fold = replace(fold, x=mapped(self.cohort, full))
        if full and self.full_dense is not None:
            cnn = network.cnn.model_copy(update={"dense": self.full_dense})
            network = network.model_copy(update={"cnn": cnn})
        train, validation = fold.samples(TRAIN, self.device), fold.samples(VALIDATION, self.device)
        if arm.method == SHUFFLED:
            rng = np.random.default_rng([seed, index])
            train, validation = (Samples(s.x, rng.permutation(s.y)) for s in (train, validation))
        filling = Arm(method=BASELINE) if arm.method in (FULL, SHUFFLED) else arm
        checkpoint = Checkpoint(self.resume / f"{index}-{arm.method}-{arm.count}-{arm.real}")
        try:
            data = training_set(filling, train, synthetic, self.changes, seed)
            predict = self.fit(data, network, seed, self.device, validation, checkpoint)
            test = fold.samples(TEST).x
            predicted = {"test": predict(test).tolist() if len(test) else []}
            if self.external:
                others = fold.view(mapped(self.external, full))
                predicted["external"] = predict(others.labelled(np.empty(0)).x).tolist()
            score = balanced_accuracy(predict(validation.x), validation.y)
        except FAILURES as error:
            return Outcome(fold=index, arm=arm, failure=str(error)), None
        checkpoint.path.unlink(missing_ok=True)
        return Outcome(fold=index, arm=arm, validation=score, predicted=predicted), predict


def _usable(arm: Arm) -> bool:
    """Whether an arm's network can classify new scans."""
    return arm.method not in (FULL, SHUFFLED)

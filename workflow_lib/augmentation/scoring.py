"""Trains each classifier in each arm of a fold, and keeps every row's scores."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from pydantic import TypeAdapter

from workflow_lib.augmentation.arms import TrainingSet, first, training_set
from workflow_lib.augmentation.classifiers import NETWORKS, Estimated, fit_own, fit_plain, offsets
from workflow_lib.augmentation.dealing import TEST, TRAIN, VALIDATION
from workflow_lib.augmentation.features import Features, with_values
from workflow_lib.augmentation.fitting import Fitted, fit_network
from workflow_lib.augmentation.folds import Fold, mapped
from workflow_lib.augmentation.generators import Synthetic
from workflow_lib.augmentation.measures import AUC, BALANCED, overall
from workflow_lib.augmentation.prediction import save_classifier
from workflow_lib.augmentation.provenance import check_seen
from workflow_lib.augmentation.settings import (
    COVARIATES,
    FULL,
    REAL_ONLY,
    SHUFFLED,
    Arm,
    Changes,
    Trial,
)
from workflow_lib.augmentation.users import Own, guarded
from workflow_lib.augmentation.views import View
from workflow_lib.checkpoints import Checkpoint
from workflow_lib.data.splits import Samples
from workflow_lib.evaluation.rows import Rows
from workflow_lib.runtime import progress
from workflow_lib.settings import Settings

Sets = dict[str, Samples]  # "train", "validation", "test" and perhaps "external"
REFITTED = "refitted-{}"
THRESHOLD_SAMPLES = 100  # of the training set, a class


class Run(Settings):
    """One classifier in one arm and fold."""

    trial: str
    arm: Arm
    repeat: int
    fold: int
    validation: tuple[float, float]  # the measure that decides, then the other one
    offsets: list[float] = []  # that were added to the logits

    @property
    def rank(self) -> tuple[float, ...]:
        """A fold chooses the highest; of equals, the first."""
        return (*self.validation, self.arm.count)


def unaugmented(run: Run) -> bool:
    return run.arm.method in REAL_ONLY and run.trial != COVARIATES


def augmented(run: Run) -> bool:
    return run.arm.real and run.arm.method not in (*REAL_ONLY, SHUFFLED)


@dataclass(frozen=True)
class Outcome:
    run: Run
    # Logits (n, classes) of the "test" rows and "external" ones, and under REFITTED after a refit.
    scores: dict[str, np.ndarray]


def deciding_measure(classes: int) -> str:
    """The AUC is the quieter of the two, but over many classes it is nearly always near 100."""
    return AUC if classes == 2 else BALANCED


_RUNS = TypeAdapter(list[Run])


def save_outcomes(outcomes: Sequence[Outcome], folder: Path) -> None:
    (folder / "runs.json").write_bytes(_RUNS.dump_json([o.run for o in outcomes]))
    arrays = {f"{i} {name}": v for i, o in enumerate(outcomes) for name, v in o.scores.items()}
    np.savez(folder / "scores.npz", allow_pickle=False, **arrays)


def load_outcomes(folder: Path) -> list[Outcome]:
    runs = _RUNS.validate_json((folder / "runs.json").read_bytes())
    outcomes = [Outcome(run, {}) for run in runs]
    for key, values in np.load(folder / "scores.npz").items():
        index, name = key.split()
        outcomes[int(index)].scores[name] = values
    return outcomes


@dataclass
class Scorer:
    """What the arms of one fold share. `own` holds the user's classifiers by name.

    With a `resume` folder, finished arms are kept there, and so is the network to `keep`.
    """

    fold: Fold
    synthetic: Mapping[str, Synthetic]
    changes: Changes
    device: torch.device
    own: Mapping[str, Own] = field(default_factory=dict)
    resume: Path | None = None
    final: bool = False  # whether the validation rows are trained on too
    _reduced: dict[Arm, np.ndarray] = field(default_factory=dict)

    def score(self, rows: Rows, trials: Sequence[Trial]) -> list[Outcome]:
        """The outcomes of all arms. Their accuracies, or why they have none, are added to `rows`."""
        for name, made in self.synthetic.items():
            check_seen(name, made.seen, self.fold.stored)
        outcomes: list[Outcome] = []
        trials = [t for t in trials if t.classifier != COVARIATES or self.fold.deal.covariates.size]
        tasks = [(trial, arm) for trial in trials for arm in trial.arms]
        for number, (trial, arm) in enumerate(progress(tasks, f"arms of fold {self.fold.index}")):
            place = {"trial": trial.name, "classifier": trial.classifier, "fold": self.fold.index}
            place |= arm.model_dump(include={"real", "count"})
            with rows.attempt(arm.method, **place):
                rivals = [o.run for o in outcomes if o.run.trial == trial.name]
                outcomes.append(outcome := self._resumed(number, trial, arm, rivals))
                rows.add(arm.method, self._accuracies(outcome), **place)
        self._refit(rows, outcomes, {trial.name: trial for trial in trials if trial.refit})
        return outcomes

    def _refit(self, rows: Rows, outcomes: Sequence[Outcome], trials: Mapping[str, Trial]) -> None:
        """Once they have chosen, the validation rows are more use as training rows."""
        final = replace(self, final=True, _reduced={})
        for side in (unaugmented, augmented):
            own = [o for o in outcomes if side(o.run) and o.run.trial in trials]
            if best := max(own, key=lambda outcome: outcome.run.rank, default=None):
                run = best.run
                with rows.attempt(run.arm.method, classifier=run.trial, fold=run.fold):
                    for name, values in final._fit(trials[run.trial], run.arm)[1].items():
                        best.scores[REFITTED.format(name)] = (values + run.offsets).astype("f")

    def _accuracies(self, outcome: Outcome) -> dict[str, float]:
        scores, classes = outcome.scores["test"], len(self.fold.deal.classes)
        y = self.fold.y[self.fold.rows(TEST)][: len(scores)]
        return {
            f"validation {deciding_measure(classes)}": outcome.run.validation[0],
            "test accuracy": 100 * np.mean(scores.argmax(1) == y),
            f"test {BALANCED}": overall(BALANCED, scores, y),
        }

    def _resumed(self, number: int, trial: Trial, arm: Arm, rivals: Sequence[Run]) -> Outcome:
        if self.resume is None:
            return self._outcome(trial, arm)[0]
        done, training = (
            Checkpoint(self.resume / f"{self.fold.index}-{number}.{kind}")
            for kind in ("done", "training")
        )
        if saved := done.load(repr(arm)):
            return Outcome(Run(**saved.pop("run")), {k: v.numpy() for k, v in saved.items()})
        outcome, fitted = self._outcome(trial, arm, training)
        usable = [run for run in (*rivals, outcome.run) if run.arm.method not in (FULL, SHUFFLED)]
        best = max(usable, key=lambda run: run.validation, default=None)
        if trial.keep and best is outcome.run and isinstance(fitted, Fitted):
            path = self.resume / f"{self.fold.index}.safetensors"
            save_classifier(fitted, self.fold.x.shape[1:], outcome.run.offsets, path)
        scores = {name: torch.from_numpy(values) for name, values in outcome.scores.items()}
        done.save(repr(arm), {"run": outcome.run.model_dump(), **scores})
        training.path.unlink(missing_ok=True)
        return outcome

    def _outcome(
        self, trial: Trial, arm: Arm, checkpoint: Checkpoint | None = None
    ) -> tuple[Outcome, Fitted | Estimated]:
        fitted, scores, labels = self._fit(trial, arm, checkpoint)
        shift = np.zeros(len(self.fold.deal.classes))
        if trial.network.real_share is not None and arm.real:
            known = [name for name in ("train", "validation") if name in scores]
            shift = offsets(*(np.concatenate([own[k] for k in known]) for own in (scores, labels)))
        scores = {
            k: (values + shift).astype(np.float32) for k, values in scores.items() if k != "train"
        }
        held, measure = scores.pop("validation"), deciding_measure(len(shift))
        deciding, other = (
            round(overall(name, held, labels["validation"]), 9)
            for name in (measure, BALANCED if measure == AUC else AUC)
        )
        run = Run(
            trial=trial.name,
            arm=arm,
            repeat=self.fold.repeat,
            fold=self.fold.index,
            validation=(deciding, other),
            offsets=shift.tolist(),
        )
        return Outcome(run, scores), fitted

    def _fit(
        self, trial: Trial, arm: Arm, checkpoint: Checkpoint | None = None
    ) -> tuple[Fitted | Estimated, dict[str, np.ndarray], dict[str, np.ndarray]]:
        """The classifier, and its scores and the labels of each real split."""
        name, settings, seed = trial.classifier, trial.network, self.fold.seed
        if arm.method == FULL and trial.full_dense is not None:
            cnn = settings.cnn.model_copy(update={"dense": trial.full_dense})
            settings = settings.model_copy(update={"cnn": cnn})
        data, sets = self._inputs(trial, arm)
        sets = sets | {"test": sets["test"].take(np.arange(len(sets["test"]))[: trial.test_size])}
        train, own = sets.pop("train"), self.own.get(name)
        # Validation rows set one threshold best alone, but are too few to set many.
        if len(self.fold.deal.classes) > 2 and not self.final:
            sets["train"] = first(train, THRESHOLD_SAMPLES)
        fitted: Fitted | Estimated
        with nullcontext() if own is None else guarded(own, seed):
            if own is not None:
                fitted = fit_own(own, data, settings, seed)
            elif name in NETWORKS:
                build, held = NETWORKS[name], sets.get("validation")
                fitted = fit_network(build, data, settings, seed, self.device, held, checkpoint)
            else:
                fitted = fit_plain(name, data, settings, seed)
            scores = {key: fitted.scores(samples.x) for key, samples in sets.items()}
        return fitted, scores, {key: samples.y for key, samples in sets.items()}

    def _inputs(self, trial: Trial, arm: Arm) -> tuple[TrainingSet, Sets]:
        """The arm's training set and the real splits, in the form that the classifier takes."""
        name, fold = trial.classifier, self.fold
        if name == COVARIATES:
            known = replace(fold, x=fold.deal.covariates.astype(np.float32), external=None)
            return self._filled(arm, self._sets(known))
        if arm.method == FULL and fold.home:
            return self._filled(arm, self._sets(replace(fold, x=mapped(fold.home, True)), True))
        data, sets = self._filled(arm, self._real)
        spatial = name in NETWORKS and not (name == "MLP" and fold.x.ndim == 2)
        if spatial or name in self.own or trial.network.real_share is None:
            return data, sets
        features, real = self._features
        if arm not in self._reduced:
            added = [features(data.view()[data.real :])] if len(data) > data.real else []
            self._reduced[arm] = np.concatenate([real["train"][: data.real], *added])
        part = features.taken_by(name)
        sets = {key: Samples(real[key][:, part], samples.y) for key, samples in sets.items()}
        return with_values(data, self._reduced[arm][:, part]), sets

    def _filled(self, arm: Arm, sets: Sets) -> tuple[TrainingSet, Sets]:
        rng = np.random.default_rng(self.fold.seed)
        for name in ("train", "validation") if arm.method == SHUFFLED else ():
            sets = sets | {name: Samples(sets[name].x, rng.permutation(sets[name].y))}
        made = {name: synthetic.samples for name, synthetic in self.synthetic.items()}
        return training_set(arm, sets["train"], made, self.changes, self.fold.seed), sets

    def _sets(self, fold: Fold, full: bool = False) -> Sets:
        sets = {"train": fold.samples([TRAIN, VALIDATION] if self.final else TRAIN, self.device)}
        if not self.final:
            sets["validation"] = fold.samples(VALIDATION, self.device)
        sets["test"] = fold.samples(TEST)
        if fold.external:
            x = fold.scaled(mapped(fold.external, full))
            sets["external"] = View.of(x).labelled(np.zeros(len(x)))
        return sets

    @cached_property
    def _real(self) -> Sets:
        return self._sets(self.fold)

    @cached_property
    def _features(self) -> tuple[Features, dict[str, np.ndarray]]:
        features = Features.fit(self._real["train"])
        return features, {name: features(samples.x) for name, samples in self._real.items()}

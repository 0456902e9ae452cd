"""The random search for a CNN and its training. It sees no test participant."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from workflow_lib.augmentation.arms import Part, TrainingSet
from workflow_lib.augmentation.classifiers import NETWORKS
from workflow_lib.augmentation.dealing import TRAIN, UNUSED, VALIDATION
from workflow_lib.augmentation.fitting import balanced_accuracy, fit_network
from workflow_lib.augmentation.folds import Fold
from workflow_lib.augmentation.settings import CNNSettings, NetworkSettings, SearchSettings, Trial
from workflow_lib.methods import is_failure

FILE = "search.csv"


def candidate(
    base: NetworkSettings, search: SearchSettings, seed: int, draw: int
) -> NetworkSettings:
    """The lecture names what is varied, but not the ranges."""
    rng = np.random.default_rng([seed, draw])
    first = int(rng.integers(4, search.widest + 1))
    cnn = CNNSettings(
        widths=tuple(min(first * 2**block, 256) for block in range(rng.integers(4, 7))),
        convolutions=int(rng.integers(1, search.most_convolutions + 1)),
        dense=(256, 32)[: rng.integers(3)],
        dropout=round(rng.uniform(0, 0.8), 2),
        slope=0.01,
        centred=base.cnn.centred,
        stride=base.cnn.stride,
    )
    rate, decay = (float(f"{10 ** rng.uniform(*span):.2g}") for span in ((-4, -2), (-4, -1)))
    changes = {"cnn": cnn, "learning_rate": rate, "weight_decay": decay}
    return base.model_copy(update=changes | {"epochs": base.epochs and search.epochs})


def inner_folds(fold: Fold, count: int, seed: int) -> list[Fold]:
    """Stratified folds of the training set, by participant; for one fold, `fold` itself.

    There are no more folds than the smallest class has participants.
    """
    from sklearn.model_selection import StratifiedGroupKFold

    if count == 1:
        return [fold]
    rows, groups, folds = fold.rows(TRAIN), fold.deal.groups, []
    fewest = min(len(set(groups[rows][fold.y[rows] == label])) for label in set(fold.y[rows]))
    splitter = StratifiedGroupKFold(min(count, max(2, fewest)), shuffle=True, random_state=seed)
    for train, validation in splitter.split(rows, fold.y[rows], groups[rows]):
        parts = np.full_like(fold.parts, UNUSED)
        parts[rows[train]], parts[rows[validation]] = TRAIN, VALIDATION
        folds.append(replace(fold, parts=parts))
    return folds


def try_candidate(
    folds: Sequence[Fold], settings: NetworkSettings, seed: int, device: torch.device
) -> float:
    """The mean validation balanced accuracy on real samples alone; zero if training diverges."""
    scores = []
    for fold in folds:
        train, validation = fold.samples(TRAIN, device), fold.samples(VALIDATION, device)
        data = TrainingSet([Part(train, np.arange(len(train)))])
        try:
            predict = fit_network(NETWORKS["CNN"], data, settings, seed, device, validation)
            scores.append(balanced_accuracy(predict(validation.x), validation.y))
        except Exception as error:
            if not is_failure(error):
                raise
            return 0.0
    return float(np.mean(scores))


def read_search(folders: Sequence[Path]) -> pd.DataFrame:
    """A line for each repeat, fold and draw, with its `score` and its `settings` as JSON."""
    table = pd.concat(pd.read_csv(folder / FILE) for folder in folders)
    return table.sort_values(["repeat", "fold", "draw"], ignore_index=True)


def winners(search: pd.DataFrame) -> pd.DataFrame:
    """The best line for each repeat and fold; of equals, the first drawn."""
    return search.loc[search.groupby(["repeat", "fold"])["score"].idxmax()]


def searched(trial: Trial, folders: Sequence[Path], fold: Fold) -> Trial:
    """`trial` with the network that won in `fold`."""
    best = winners(read_search(folders)).set_index(["repeat", "fold"])["settings"]
    network = NetworkSettings.model_validate_json(best[fold.repeat, fold.index])
    return trial.model_copy(update={"network": network})

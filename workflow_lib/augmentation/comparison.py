"""The whole comparison in one call. The workflow's jobs call the same functions."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pandas as pd

from workflow_lib.augmentation.dealing import TEST, deal
from workflow_lib.augmentation.design import KEYS, CohortArms, CohortDesign, OwnDesign
from workflow_lib.augmentation.folds import folds_of
from workflow_lib.augmentation.generators import synthesise
from workflow_lib.augmentation.measures import Population
from workflow_lib.augmentation.own_data import comparable, made_elsewhere, people_of
from workflow_lib.augmentation.results import Results
from workflow_lib.augmentation.scoring import Scorer
from workflow_lib.augmentation.settings import LEAST, METHODS, TRANSFORMS, WARPS, ClassifierName
from workflow_lib.augmentation.users import Own
from workflow_lib.data.own.data import Data
from workflow_lib.data.own.memory import as_data
from workflow_lib.data.settings import DataError
from workflow_lib.evaluation.rows import Rows
from workflow_lib.runtime import resolve_device
from workflow_lib.settings import Device, merged

DEFAULT_COUNT = 200  # added samples a class, of a method that is asked for by name


def compare_augmentation(
    x: Any,
    y: Any = None,
    groups: Any = None,
    generators: Any = None,
    random_state: int = 0,
    *,
    classifiers: Any = None,
    test: tuple[Any, ...] | None = None,
    split: Any = None,
    device: Device = "auto",
    **settings: Any,
) -> Results:
    """Does adding synthetic samples to `x` help to predict `y`, and what should be trained?

    Parameters
    ----------
    x
        A table (n, features), images (n, height, width) or (n, height, width, 3), or volumes: an
        array, a data frame, an AnnData object, a path, or what `load` returns.
    y, groups
        Each row's class, and its subject: vectors, or names of columns. A subject's rows stay in
        one split. Without `groups`, repeated subjects are looked for; False turns that off.
    generators
        What to try in place of "RHVAE", "SMOTE" and, on images, "warps": a list, or a mapping by
        name. Each is such a name, a method's file, or an object with `fit_resample` or with `fit`
        and `sample`, which is copied and refitted in each fold. A pair (x, y) of samples that were
        made elsewhere needs `test` or `split`.
    classifiers
        Further ones with `fit` and `predict`, as a list or a mapping by name.
    test, split
        A fixed test set in place of cross-validation: (x, y) or (x, y, groups), or else each
        row's "train", "validation" or "test".
    settings
        Those of the study `own_augmentation`, such as `repeats=10`.

    Returns
    -------
    Results
        With `verdict`, `summary`, `advice`, `table` and `probabilities`.
    """
    own = OwnDesign.model_validate(merged(OwnDesign().model_dump(), settings))
    if test is not None:
        if split is not None:
            raise DataError("give either `test` or `split`")
        x, y, groups, split = _followed(x, y, groups, test)
    data = as_data(x, y, groups, **({} if split is None else {"split": split}))
    data = comparable(data, max(LEAST, own.splits.folds), own.most_per_class, random_state)
    data.warn()
    design, recipes = own.design(data.x.ndim > 2), dict[str, Own]()
    if generators is not None:
        design, recipes = _with_generators(design, _named(generators), data)
    mine = _named(classifiers or {})
    for name in mine.keys() & {*get_args(ClassifierName), *design.classifiers()}:
        raise ValueError(f"classifiers: a built-in classifier is named {name!r}")
    return run(data, design, recipes, mine, random_state, device)


def run(
    data: Data,
    design: CohortDesign,
    generators: Mapping[str, Own],
    classifiers: Mapping[str, Own],
    seed: int,
    device: Device,
) -> Results:
    """Every repeat of `design`, with the user's `generators` and `classifiers`."""
    target, seeds = resolve_device(device), list(range(seed, seed + design.repeats))
    dealt = deal(people_of(data), data.x, design.splits, seeds)
    asked = {name: (design.generator_of(name), count) for name, count in design.counts().items()}
    asked |= {name: (recipe, design.arms.own) for name, recipe in generators.items()}
    trials = [design.trial(name, generators) for name in (*design.classifiers(), *classifiers)]
    outcomes, tables = [], []
    for repeat in range(design.repeats):
        folds, rows = folds_of(data.x, dealt, repeat), Rows({"seed": seeds[repeat]}, target)
        made = {name: synthesise(rows, name, folds, *asked[name], target) for name in asked}
        for fold in folds:
            synthetic = {name: each[fold.index] for name, each in made.items() if each}
            scorer = Scorer(fold, synthetic, design.changes, target, classifiers)
            outcomes += scorer.score(rows, trials)
        tables.append(rows.table())
    places = np.arange(len(data)) if data.rows is None else data.rows
    return Results(
        Population.tested(dealt),
        outcomes,
        pd.concat(tables, ignore_index=True),
        dealt.classes.tolist(),
        "subjects" if len(set(data.groups)) < len(data) else "samples",
        places[(dealt.parts == TEST).any((0, 1))],
    )


def _named(given: Any) -> dict[str, Own]:
    """A user's methods by name, from a mapping, a list or a single one. A file becomes its Path."""

    def resolved(own: Any) -> Own:
        file = isinstance(own, PathLike) or (isinstance(own, str) and own.endswith(".py"))
        return Path(own) if file else own

    if isinstance(given, Mapping):
        return {str(name): resolved(own) for name, own in given.items()}
    pair = isinstance(given, tuple) and len(given) == 2 and np.ndim(given[0]) > 1
    named: dict[str, Own] = {}
    for own in map(resolved, given if isinstance(given, list | tuple) and not pair else [given]):
        match own:
            case str():
                name = own
            case Path():
                name = own.stem
            case tuple():
                name = "your samples"
            case _:
                name = getattr(own, "__name__", type(own).__name__)
        while name in named:
            name += "′"
        named[name] = own
    return named


def _with_generators(
    design: CohortDesign, given: Mapping[str, Own], data: Data
) -> tuple[CohortDesign, dict[str, Own]]:
    """The design with only the built-in methods that are `given`, and the user's own."""
    arms: dict[str, Any] = design.arms.model_dump(include={"own", "shuffled"})
    recipes = {}
    for name, own in given.items():
        if isinstance(own, str):
            if own not in KEYS:
                raise ValueError(f"generators: there is no {own!r}; choose from {', '.join(KEYS)}")
            if own in (WARPS, TRANSFORMS) and data.x.ndim == 2:
                raise ValueError(f"generators: {own} need images or volumes")
            arms[KEYS[own]] = getattr(design.arms, KEYS[own]) or (DEFAULT_COUNT,)
        elif isinstance(own, tuple):
            recipes[name] = made_elsewhere(own[0], own[1], data)
        elif isinstance(own, Path) or callable(own) or _can_generate(own):
            recipes[f"{name} (yours)" if name in METHODS else name] = own
        else:
            raise TypeError(f"generators: {name} needs `fit_resample`, or `fit` and `sample`")
    return design.model_copy(update={"arms": CohortArms.only(**arms)}), recipes


def _can_generate(own: Any) -> bool:
    return hasattr(own, "fit_resample") or (hasattr(own, "fit") and hasattr(own, "sample"))


def _followed(x: Any, y: Any, groups: Any, test: tuple[Any, ...]) -> tuple[Any, ...]:
    """Samples, labels and groups with those of `test` after them, and each row's split."""
    if not isinstance(test, tuple | list):
        test = (test,)
    if len(test) < 1 + (np.ndim(y) > 0) + (np.ndim(groups) > 0):
        raise DataError("`test` must be (x, y), and with a vector of groups (x, y, groups)")
    if isinstance(x, pd.DataFrame) and isinstance(test[0], pd.DataFrame):
        if missing := [str(name) for name in x.columns if name not in test[0].columns]:
            raise DataError(f"the test set lacks the columns {', '.join(missing[:10])}")
        both = pd.concat([x, test[0][x.columns]], ignore_index=x.index.dtype.kind in "iu")
    elif np.shape(x)[1:] == np.shape(test[0])[1:] != ():
        both = np.concatenate([x, test[0]])
    else:
        raise DataError("`x` and the test set must be data frames, or arrays of like samples")
    y, groups = (
        np.concatenate([own, test[place]]) if np.ndim(own) else own
        for place, own in ((1, y), (2, groups))
    )
    return both, y, groups, np.repeat(["train", "test"], [len(x), len(test[0])])

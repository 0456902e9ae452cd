"""Deals participants into splits that are alike in class, age, sex and site."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from workflow_lib.augmentation.provenance import LeakError, digest
from workflow_lib.augmentation.settings import LEAST, SplitSettings
from workflow_lib.data.settings import DataError

UNUSED, TEST, VALIDATION, TRAIN, SMALL = range(-1, 4)  # SMALL is part of the training set too
IMPORTED = {"": UNUSED, "test": TEST, "validation": VALIDATION, "train": TRAIN}
TRIES = 500


def read_people(folder: Path) -> pd.DataFrame:
    """participants.csv as text."""
    return completed(pd.read_csv(folder / "participants.csv", dtype=str, keep_default_na=False))


def completed(table: pd.DataFrame) -> pd.DataFrame:
    """`table` with a blank column for each optional one that it lacks."""
    optional = ["age", "sex", "site", "split", "positive"]
    return table.assign(**{name: "" for name in optional if name not in table})


@dataclass(frozen=True)
class Deal:
    """Each row's place in each fold of each repeat."""

    parts: np.ndarray  # (repeats, folds, n)
    y: np.ndarray  # (n,): index into `classes`; of two classes, 1 is the positive one
    groups: np.ndarray  # (n,): rows with equal numbers stay together
    classes: np.ndarray  # their names
    seeds: np.ndarray  # (repeats,)
    standardise: np.ndarray  # a flag
    covariates: np.ndarray  # (n, k): age, sex and site, where they are known and vary

    def save(self, folder: Path) -> None:
        np.savez_compressed(folder / "deal.npz", **vars(self))

    @classmethod
    def load(cls, folder: Path) -> "Deal":
        return cls(**np.load(folder / "deal.npz"))


def _covariates(people: pd.DataFrame, categories: list[str]) -> np.ndarray:
    """Standardised age, and the `categories` as 0/1 (n, k); an unknown age counts as the mean."""
    age = pd.to_numeric(people["age"])
    table = pd.get_dummies(people[categories], dtype=float).assign(age=age / (2 * age.std()))
    table = (table - table.mean()).fillna(0)
    return table.loc[:, table.std() > 0].to_numpy()


def balanced(people: pd.DataFrame, sizes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A part (n,) for each of `people`, with `sizes[p]` of them in part p.

    The parts take turns along a list that is sorted by site, so each site is shared out evenly.
    Of many such lists, the one whose parts are most alike in age and sex is taken.
    """
    parts = np.repeat(np.arange(len(sizes)), sizes)
    turns = np.concatenate([(np.arange(size) + rng.random()) / max(size, 1) for size in sizes])
    parts = parts[turns.argsort()]
    sites = np.unique(people["site"], return_inverse=True)[1]
    members = np.eye(len(sizes))[parts].T / np.sqrt(np.maximum(sizes, 1))[:, None]
    covariates, best, least = _covariates(people, ["sex"]), np.arange(len(people)), np.inf
    for _ in range(TRIES if covariates.any() else 1):
        order = (rng.permutation(sites.max() + 1)[sites] + rng.random(len(sites))).argsort()
        if (imbalance := np.square(members @ covariates[order]).sum()) < least:
            best, least = order, imbalance
    return parts[best.argsort()]


def even_sizes(count: int, parts: int, rng: np.random.Generator) -> np.ndarray:
    return rng.permutation(np.bincount(np.arange(count) % parts, minlength=parts))


def _groups(people: pd.DataFrame, x: np.ndarray) -> np.ndarray:
    """Rows belong together if they have the same participant or the same values.

    A `group` column has settled that already: in a coarse table, equal rows are not copies.
    """
    if "group" in people:
        return pd.factorize(people["group"])[0]
    owners = pd.factorize(people["participant"])[0]
    contents = pd.factorize(np.array([digest(sample) for sample in x]))[0] + len(x)
    links = coo_array((np.ones(len(x)), (owners, contents)), (2 * len(x), 2 * len(x)))
    return np.unique(connected_components(links, directed=False)[1][owners], return_inverse=True)[1]


def _check_imported(people: pd.DataFrame, groups: np.ndarray) -> None:
    splits = people["split"].where(people["split"] != "").groupby(groups).transform("nunique")
    if (shared := people.loc[splits > 1, "participant"].unique()).size:
        raise LeakError(
            f"the imported splits share participants or identical samples: {', '.join(shared[:10])}"
        )


def _folds(units: pd.DataFrame, settings: SplitSettings, rng: np.random.Generator) -> np.ndarray:
    """The parts (folds, m) of one class's participants."""
    m, given = len(units), units["given"].to_numpy()
    if (given == TEST).any():
        folds = given[None].copy()
    else:
        fold = balanced(units, even_sizes(m, settings.folds, rng), rng)
        folds = np.where(fold == np.arange(settings.folds)[:, None], TEST, TRAIN)

    def set_aside(parts: np.ndarray, count: int, part: int) -> None:
        rows = np.flatnonzero(parts == TRAIN)
        chosen = balanced(units.iloc[rows], np.array([len(rows) - count, count]), rng)
        parts[rows[chosen == 1]] = part

    for parts in folds:
        if not (parts == VALIDATION).any() and (left := (parts == TRAIN).sum()) > 2:
            set_aside(
                parts, np.clip(round(settings.validation_share * left), 1, left - 2), VALIDATION
            )
        if settings.small and settings.small < (parts == TRAIN).sum():
            set_aside(parts, settings.small, SMALL)
    return folds


def deal(people: pd.DataFrame, x: np.ndarray, settings: SplitSettings, seeds: list[int]) -> Deal:
    """A held-out test set is the same in every repeat; cross-validation is dealt anew."""
    ranked = people.sort_values(["positive", "label"]).drop_duplicates("label")["label"]
    y, groups = pd.Index(ranked).get_indexer(people["label"]), _groups(people, x)
    _check_imported(people, groups)
    rows = people.assign(y=y, group=groups, given=people["split"].map(IMPORTED))
    # A participant with several labels is dealt with the rarest of them.
    rarest = rows.iloc[np.bincount(y)[y].argsort(kind="stable")]
    units = rarest.drop_duplicates("group").set_index("group").sort_index()
    units["given"] = rows["given"].groupby(groups).max().astype(int)
    imported = (units["given"] != UNUSED).any()
    if imported and not (units["given"] == TEST).groupby(units["y"]).any().all():
        raise DataError("the imported splits need a test set with every class")
    sizes = units["y"].value_counts()
    if len(ranked) < 2:
        raise DataError(f"every sample has the label {ranked.iloc[0]!r}; two classes are needed")
    if sizes.min() < (least := max(LEAST, settings.folds)):
        raise DataError(
            f"class {ranked.iloc[sizes.idxmin()]!r} has {sizes.min()} distinct participants, but "
            f"{least} are needed to train, validate and test; leave the class out, or merge it"
        )
    held_out = settings.protocol == "held-out" or (
        settings.protocol == "auto" and sizes.min() >= 3 * settings.test_per_class
    )
    if held_out and not imported:
        if sizes.min() < settings.test_per_class + LEAST - 1:
            raise DataError(f"a class has {sizes.min()} participants; lower splits.test_per_class")
        rng = np.random.default_rng([seeds[0], 1])
        for _, own in units.groupby("y"):
            counts = np.array([len(own) - settings.test_per_class, settings.test_per_class])
            units.loc[own.index, "given"] = np.where(balanced(own, counts, rng), TEST, TRAIN)

    def repeat(seed: int) -> np.ndarray:
        rng = np.random.default_rng(seed)
        classes = [(own.index, _folds(own, settings, rng)) for _, own in units.groupby("y")]
        parts = np.empty((len(classes[0][1]), len(units)), np.int8)
        for members, folds in classes:
            parts[:, members] = folds
        return parts[:, groups]

    fixed = repeat(seeds[0]) if (held_out or imported) and not settings.redeal else None
    parts = np.stack([repeat(seed) if fixed is None else fixed for seed in seeds])
    for index, name in enumerate(ranked):
        own = parts[..., y == index]
        if (own == VALIDATION).sum(-1).min() < 1 or (own >= TRAIN).sum(-1).min() < 2:
            raise DataError(f"too few of class {name!r} are left for training and validation")
    by_sex = int(people.groupby("sex")["label"].nunique().max() == 1)  # then it is no covariate
    covariates, standardise = (
        _covariates(people, ["sex", "site"][by_sex:]),
        np.array(settings.standardise),
    )
    return Deal(parts, y, groups, ranked.to_numpy(str), np.array(seeds), standardise, covariates)

"""The tables and figures of a comparison on one cohort. None names a participant."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from workflow_lib.augmentation.cohorts.dealing import SMALL, TEST, TRAIN, VALIDATION
from workflow_lib.augmentation.cohorts.search import read_search, winners
from workflow_lib.augmentation.memorisation import COPY_RATIO
from workflow_lib.augmentation.selection import where
from workflow_lib.augmentation.settings import (
    BASELINE,
    LECTURE_RHVAE,
    SHUFFLED,
    NetworkSettings,
)
from workflow_lib.evaluation.rows import read_rows
from workflow_lib.report.figures import COLOURS, panels
from workflow_lib.report.tables import SPREAD, over_repeats
from workflow_lib.report.writer import SectionWriter
from workflow_lib.studies.mri.findings import add_findings, describe_level
from workflow_lib.studies.mri.results import BALANCED, PLACE, Results, Trial, describe_arm

# For each population that is the source's: a trial, its name and an arm -> the mean and SD there.
Published = Mapping[str, Callable[[Trial, str, str], tuple[float, float]]]
INTERVALS = (
    "The 95% intervals cover the luck of the scored sample and that of training; they "
    "are not adjusted for the number of comparisons."
)


def report_comparison(
    section: SectionWriter, results: Results, prefix: str = "", published: Published | None = None
) -> None:
    """Everything about one cohort. `prefix` keeps the files of several cohorts apart."""
    name, classes = results.comparison.name, results.deal.classes
    sides = (
        f" Sensitivity is the accuracy on “{classes[1]}”, and specificity that on “{classes[0]}”."
        if len(classes) == 2
        else ""
    )
    add_findings(section, results)
    section.table(f"{prefix}splits", _splits(results), f"{name}: {_protocol(results)}")
    trials = list(filter(results.has_scores, results.trials))
    for number, trial in enumerate(trials, 1):
        section.table(
            f"{prefix}scores_{number}",
            _scores(results, trial, published),
            f"{name}: the {trial[0]} on the {trial[1]} training set. Percent, mean ± SD over "
            "repeats; counts are added samples a class. Reading off the best line overstates a gain."
            + sides,
        )
    section.figure(
        f"{prefix}gains",
        _gain_figure(results),
        f"{name}: points gained over {results.describe_reference()}, with each method's count "
        f"chosen in each fold on validation data. {INTERVALS}",
        headline=True,
    )
    section.table(
        f"{prefix}gains",
        _gains(results),
        f"{name}: each arm's balanced accuracy, and its gains in points, with their intervals. An "
        "arm helps if the interval of its gain lies above zero, and hurts if it lies below.",
    )
    if trials and len(strata := _strata(results, last := trials[-1])):
        section.table(
            f"{prefix}strata",
            strata,
            f"{name}: balanced accuracy in percent by sex and site, for the {last[0]} on the "
            f"{last[1]} training set. Groups with fewer than five scored of a class are left out.",
        )
    if results.comparison.search:
        section.table(
            f"{prefix}search",
            _search(results),
            f"{name}: the networks that the random search chose, on training and validation data.",
        )
    _generators(section, results, prefix)


def _protocol(results: Results) -> str:
    repeats, folds, _ = results.deal.parts.shape
    kind = (
        f"{folds}-fold cross-validation, dealt anew in each repeat ({repeats} in all). The table "
        "shows the first fold."
        if folds > 1
        else f"one held-out test set, the same in each repeat ({repeats} in all)."
    )
    search = ", the search" if results.comparison.search else ""
    return f"{kind} Generators{search} and the choice of counts never see a test set."


def _splits(results: Results) -> pd.DataFrame:
    parts, people, lines = results.deal.parts[0, 0], results.people, []
    splits = {"training": parts >= TRAIN, "small training": parts == SMALL}
    splits |= {"validation": parts == VALIDATION, "test": parts == TEST}
    for split, rows in splits.items():
        for label, own in people[rows].groupby("label"):
            age, sex = pd.to_numeric(own["age"]), own.loc[own["sex"] != "", "sex"]
            lines.append(
                {"split": split, "class": label, "samples": len(own)}
                | {results.unit: own["participant"].nunique()}
                | {
                    "age": age.mean(),
                    f"age{SPREAD}": age.std(),
                    "% female": 100 * (sex == "F").mean(),
                }
                | {"sites": own.loc[own["site"] != "", "site"].nunique() or None}
            )
    return pd.DataFrame(lines).dropna(axis=1, how="all")


def _scores(results: Results, trial: Trial, published: Published | None) -> pd.DataFrame:
    scores = where(results.scores, {"classifier": trial[0], "training set": trial[1]})
    arms = scores[["method", "real", "count"]].itertuples(index=False)
    scores = scores.assign(arm=[describe_arm(*arm) for arm in arms])
    tables: list[pd.DataFrame] = []
    for population in results.populations:
        own = where(scores, {"scored on": population.name})
        table = over_repeats(own, ["arm"], list(population.measures())).set_index("arm")
        if published and population.name in published:
            pairs = [published[population.name](trial, population.name, arm) for arm in table.index]
            table[["lecture", f"lecture{SPREAD}"]] = pairs
        tables.append(table.add_prefix("external " if tables else ""))
    return pd.concat(tables, axis=1).reset_index()


def _gains(results: Results) -> pd.DataFrame:
    lines = []
    for (*place, method, real), own in results.gains.groupby(
        [*PLACE, "method", "real"], sort=False
    ):
        first = own.iloc[0]
        gained = bool(first["reading"] and first["repeats"])
        lines.append(
            dict(zip(PLACE, place, strict=True))
            | {"arm": describe_arm(method, real), BALANCED: describe_level(first)}
            | {
                "gain" if m == BALANCED else f"gain in {m}": str(gain) if gained else ""
                for m, gain in zip(own["measure"], own["gain"], strict=True)
            }
            | {"verdict": first["reading"]}
        )
    table = pd.DataFrame(lines)
    return table.drop(columns=[name for name in PLACE if table[name].nunique() == 1])


def _gain_figure(results: Results) -> Figure:
    table = where(results.gains, {"measure": BALANCED})
    table = table[(table["reading"] != "") & (table["method"] != SHUFFLED)]
    table = table.assign(arm=list(map(describe_arm, table["method"], table["real"])))
    arms, columns = list(table["arm"].unique()), min(4, len(results.trials))
    shape = len(results.populations) * -(-len(results.trials) // columns), columns
    figure, axes = panels(
        *shape, 2.7 + 1.5 / columns, 0.9 + 0.3 * len(arms), sharey=True, sharex=True
    )
    ordered = table.sort_values("scored on", ascending=False, kind="stable")
    for panel, (place, own) in zip(axes.flat, ordered.groupby(PLACE, sort=False), strict=False):
        panel.axvline(0, color="black", linewidth=0.7)
        for line in own[own["repeats"] > 0].itertuples():
            height, colour = arms.index(line.arm), COLOURS[0 if line.method == LECTURE_RHVAE else 7]
            panel.plot([line.gain.low, line.gain.high], [height, height], color=colour)
            panel.plot(line.gain.mean, height, "o", color=colour)
        title = f"{place[0]}\n{place[1]} training set" + ", external" * (place[2] == "external")
        panel.set_title(title, parse_math=False)
    axes[0, 0].set_yticks(range(len(arms)), arms)
    axes[0, 0].set_ylim(len(arms) - 0.5, -0.6)
    figure.supxlabel("points of balanced accuracy gained over real samples alone", size="medium")
    return figure


def _strata(results: Results, trial: Trial) -> pd.DataFrame:
    population = results.populations[0]
    people, lines = results.people[(results.deal.parts == TEST).any((0, 1))], []
    rights = {
        describe_arm(method, True): results.right(trial, population, method)
        for method in (BASELINE, LECTURE_RHVAE)
    }
    for column in ("sex", "site"):
        for value in sorted(set(people[column]) - {""}):
            inside = (people[column] == value).to_numpy()
            classes = [inside & (population.y == label) for label in np.unique(population.y)]
            if min(map(np.sum, classes)) >= 5:
                means = {
                    arm: np.mean([pd.Series(right[:, rows].mean(1)).mean() for rows in classes])
                    for arm, right in rights.items()
                }
                lines.append({"group": f"{column} {value}", "scored": int(inside.sum())} | means)
    return pd.DataFrame(lines)


def _search(results: Results) -> pd.DataFrame:
    lines = []
    best = winners(read_search(results.comparison.search))
    for text, own in best.groupby("settings", sort=False):
        network = NetworkSettings.model_validate_json(str(text))
        cnn = network.cnn
        lines.append(
            {"folds won": len(own), "validation score": own["score"].mean()}
            | {"widths": ", ".join(map(str, cnn.widths)), "convolutions": cnn.convolutions}
            | {"dense": ", ".join(map(str, cnn.dense)) or "none", "dropout": cnn.dropout}
            | {"learning rate": network.learning_rate, "weight decay": network.weight_decay}
        )
    return pd.DataFrame(lines).sort_values("folds won", ascending=False, kind="stable")


def _generators(section: SectionWriter, results: Results, prefix: str) -> None:
    rows = read_rows(
        [run.scores for run in results.comparison.runs] + results.comparison.generators
    )
    rows = rows[rows["classifier"].isna() & (rows["reason"] == "")]
    if len(rows):
        measures = ["relative distance", "copies", "epochs", "acceptance", "R-hat"]
        section.table(
            f"{prefix}generators",
            over_repeats(rows, ["training set", "method"], measures),
            f"{results.comparison.name}: memorisation and sampling, mean ± SD over repeats. Relative "
            "distance is the median distance to the nearest training sample of the class, over that "
            f"of unseen real samples. Copies is the share below {COPY_RATIO:.2f} on that scale; blur "
            "also shortens distances. R-hat is the worst over the chains. Synthetic samples are "
            "not anonymous.",
        )

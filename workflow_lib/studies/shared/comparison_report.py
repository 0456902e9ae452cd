"""The findings, tables and figures of a comparison on one cohort. None names a participant."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from workflow_lib.augmentation.dealing import (
    SMALL,
    TEST,
    TRAIN,
    UNUSED,
    VALIDATION,
    Deal,
    read_people,
)
from workflow_lib.augmentation.measures import BALANCED, Population
from workflow_lib.augmentation.results import (
    Results,
    arm_of,
    describe_arm,
)
from workflow_lib.augmentation.scoring import augmented, load_outcomes, unaugmented
from workflow_lib.augmentation.search import read_search, winners
from workflow_lib.augmentation.settings import NetworkSettings
from workflow_lib.evaluation.claims import MIN_REPEATS
from workflow_lib.evaluation.health import COPY_RATIO
from workflow_lib.evaluation.rows import read_rows
from workflow_lib.report.figures import COLOURS, literal, panels
from workflow_lib.report.privacy import FEWEST
from workflow_lib.report.tables import SPREAD, over_repeats
from workflow_lib.report.writer import SectionWriter
from workflow_lib.studies.shared.comparison import Comparison

PLACE = ["training set", "scored on"]
PARTS = {UNUSED: "unused", TEST: "test", VALIDATION: "validation", TRAIN: "train"}
PARTS |= {SMALL: "train (also small)"}
HEALTH = ["spread", "coverage", "copies", "relative distance", "active dimensions"]
# A classifier, a training set's size, a population and an arm -> the source's mean and SD.
Published = Callable[[str, str, str, str], tuple[float, float]]


class Compared:
    """A finished comparison: its `Results` by the training set's size and the scored population.

    `classes` renames the classes for the report. `unit` is the plural of what splits keep whole.
    """

    def __init__(
        self, jobs: Comparison, unit: str = "participants", classes: Mapping[str, str] | None = None
    ) -> None:
        self.jobs, self.name, self.unit = jobs, jobs.name, unit
        self.deal, self.people = Deal.load(jobs.deal), read_people(jobs.cohort)
        self.classes = [(classes or {}).get(name, name) for name in self.deal.classes.tolist()]
        populations = [Population.tested(self.deal)]
        if jobs.external:
            y = read_people(jobs.external)["positive"].astype(int).to_numpy()
            populations.append(Population.external(self.deal, y))
        self.results: dict[tuple[str, str], Results] = {}
        for size in sorted(jobs.scores):  # the full training set comes first
            if outcomes := [o for folder in jobs.scores[size] for o in load_outcomes(folder)]:
                rows = read_rows(jobs.generators[size] + jobs.scores[size])
                for population in populations:
                    title = self.name + " with the small training set" * (size == "small")
                    title += ", tested on the external cohort" * (population.name != "test")
                    results = Results(population, outcomes, rows, self.classes, unit, title=title)
                    self.results[size, population.name] = results

    def rows(self) -> pd.DataFrame:
        return read_rows(chain(*self.jobs.scores.values(), *self.jobs.generators.values()))

    def splits(self) -> pd.DataFrame:
        """Each sample's part, in a column for each repeat and fold."""
        parts = self.deal.parts
        places = np.ndindex(parts.shape[:2])
        table = pd.DataFrame({f"repeat {r + 1} fold {f + 1}": parts[r, f] for r, f in places})
        return table.map(PARTS.get)

    def probabilities(self, names: Sequence[str]) -> pd.DataFrame:
        """Of each test row, under its name and the classes' own names: not for sharing."""
        places = np.array(names)[(self.deal.parts == TEST).any((0, 1))]
        results = self.results["full", "test"]
        return replace(results, classes=self.deal.classes.tolist(), places=places).probabilities


def report_verdict(section: SectionWriter, compared: Compared) -> None:
    """The answer, then the advice."""
    for place, results in compared.results.items():
        section.finding(results.summary)
        if place == ("full", "test"):
            section.finding(results.advice)
    if set(compared.jobs.scores) - {size for size, _ in compared.results}:
        section.finding(
            f"{compared.name}: a training set gave no result; a class may have too few "
            f"{compared.unit} for it."
        )


def report_comparison(
    section: SectionWriter,
    compared: Compared,
    prefix: str = "",
    published: Published | None = None,
    slide: str = "",
) -> None:
    """The exhibits on one cohort. `prefix` keeps the files of several cohorts apart.

    `slide` names the source of a CNN's table, with places for the training set and the network.
    """
    if not compared.results:
        return
    name, classes, repeats = compared.name, compared.classes, len(compared.deal.parts)
    measure = next(iter(compared.results.values())).measure
    gains = pd.concat(
        pd.concat([results.headline, results.table]).assign(**dict(zip(PLACE, place, strict=True)))
        for place, results in compared.results.items()
    )
    rule = (
        "Low and high bound a gain's 95% interval, which covers the luck of the scored sample and "
        "of training. An arm helps if it lies above zero, and hurts if it lies below. The single "
        "arms' intervals are not adjusted for their number."
        if repeats >= MIN_REPEATS
        else f"An interval, and so a verdict, needs {MIN_REPEATS} repeats."
    )
    section.figure(
        f"{prefix}gains",
        _gain_figure(gains, measure),
        f"{name}: the {measure} of each classifier on real samples alone, and the points that "
        "each arm adds to it" + ", with 95% intervals." * (repeats >= MIN_REPEATS),
        headline=True,
    )
    refit = ", and trains them again with those rows" * bool(section.study.settings["refit"])
    sides = f" Sensitivity is the accuracy on “{classes[1]}”." * (len(classes) == 2)
    shown = gains[[*(p for p in PLACE if gains[p].nunique() > 1), *gains.columns.drop(PLACE)]]
    section.table(
        f"{prefix}gains",
        shown.round(2),
        f"{name}: scores in percent, and points of {measure} gained on the same classifier without "
        "added samples. The first two rows give the verdict: each fold takes the classifier, arm "
        f"and count that are best on its validation rows{refit}. {rule}{sides}",
    )
    section.table(f"{prefix}splits", _splits(compared), f"{name}: {_protocol(compared)}")
    trials = dict.fromkeys(
        (trial, size) for (size, _), own in compared.results.items() for trial, *_ in own.arms
    )
    networks = [(trial, size) for trial, size in trials if "CNN" in trial and not prefix]
    for number, (trial, size) in enumerate(sorted(networks, key=lambda n: n[1] == "full"), 1):
        train = "train-50" if size == "small" else "train-full"
        section.table(
            f"scores_{number}",
            _scores(compared, trial, size, published),
            f"{name}: the {trial} on the {size} training set, in percent"
            + ", mean ± SD over repeats" * (repeats > 1)
            + ". Counts are added samples a class. Reading off the best line overstates a gain.",
            source=slide.format(train, "baseline" if trial == "CNN" else "optimized"),
        )
    if (full := compared.results.get(("full", "test"))) and len(strata := _strata(compared, full)):
        section.table(
            f"{prefix}strata",
            strata,
            f"{name}: balanced accuracy in percent by sex and site, of the pipelines that are best "
            f"on validation. Groups with fewer than {FEWEST} scored of a class are left out.",
        )
    if compared.jobs.search:
        section.table(
            f"{prefix}search",
            _search(compared.jobs),
            f"{name}: the networks that the random search chose, on training and validation data.",
        )
    report_health(section, compared.rows(), "training set", prefix)


def report_health(section: SectionWriter, rows: pd.DataFrame, by: str, prefix: str = "") -> None:
    rows = rows[(rows["classifier"] == "") & (rows["reason"] == "")]
    if len(rows):
        table = over_repeats(rows, [by, "method"], [*HEALTH, "acceptance", "R-hat"])
        section.table(
            f"{prefix}generators",
            table.dropna(axis=1, how="all"),
            "The generators' health, as means over classes"
            + ", ± SD over repeats" * (rows["seed"].nunique() > 1)
            + ". New real samples would have a spread, coverage and relative distance (to the "
            f"nearest training sample) of about 1. Copies is the share below {COPY_RATIO:.2f} on "
            "that scale; blur also shortens distances. Synthetic samples are not anonymous.",
        )


def _protocol(compared: Compared) -> str:
    repeats, folds, _ = compared.deal.parts.shape
    kind = (
        f"{folds}-fold cross-validation, dealt anew in each repeat ({repeats} in all)."
        if folds > 1
        else f"one fixed test set, the same in each repeat ({repeats} in all)."
    )
    return (
        f"{kind} The table shows the first split; age and sex need {FEWEST} people. Nothing that "
        "is fitted or chosen sees a test set."
    )


def _splits(compared: Compared) -> pd.DataFrame:
    deal, lines = compared.deal, []
    parts = deal.parts[0, 0]
    splits = {"training": parts >= TRAIN, "small training": parts == SMALL}
    splits |= {"validation": parts == VALIDATION, "test": parts == TEST}
    for split, rows in splits.items():
        for label in np.unique(deal.y[rows]):
            own = compared.people[inside := rows & (deal.y == label)]
            line = {"split": split, "class": compared.classes[label], "samples": len(own)}
            line[compared.unit] = len(set(deal.groups[inside]))
            age, sex = pd.to_numeric(own["age"]).dropna(), own.loc[own["sex"] != "", "sex"]
            if len(age) >= FEWEST:
                line |= {"age": age.mean(), f"age{SPREAD}": age.std()}
            if len(sex) >= FEWEST:
                line["% female"] = 100 * (sex == "F").mean()
            lines.append(line | {"sites": own.loc[own["site"] != "", "site"].nunique() or None})
    return pd.DataFrame(lines).dropna(axis=1, how="all")


def _scores(compared: Compared, trial: str, size: str, published: Published | None) -> pd.DataFrame:
    """One of the lecture's tables: every count of every arm."""
    lines: dict[str, dict[str, float]] = {}
    for (own_size, name), results in compared.results.items():
        runs = (o.run for o in results.outcomes if (o.run.trial, own_size) == (trial, size))
        for arm in dict.fromkeys((run.arm.method, run.arm.real, run.arm.count) for run in runs):
            line, start = lines.setdefault(describe_arm(*arm), {}), "external " * (name != "test")
            for measure in results.population.measures:
                repeats = pd.Series(results.by_repeat(arm_of(trial, *arm), measure))
                line |= {start + measure: repeats.mean(), start + measure + SPREAD: repeats.std()}
            if published:
                theirs = published(trial, size, name, describe_arm(*arm))
                line[f"{start}lecture"], line[f"{start}lecture{SPREAD}"] = theirs
    return pd.DataFrame.from_dict(lines, "index").rename_axis("arm").reset_index()


def _gain_figure(gains: pd.DataFrame, measure: str) -> Figure:
    """A band of rows for each classifier: its own level on the left, its arms' gains on the right."""
    places = list(gains.groupby(PLACE, sort=False))
    classifiers = list(gains["classifier"].unique())
    arms = list(gains.loc[gains["verdict"] != "", "arm"].unique())
    height = 0.9 + len(classifiers) * max(0.3, 0.1 * len(arms))
    figure, axes = panels(len(places), 2, 4.2, height, sharey=True, sharex="col")
    marks = {}
    for (levels, panel), (place, lines) in zip(axes, places, strict=True):
        real = lines[lines["arm"] == "real"]
        heights = [classifiers.index(name) for name in real["classifier"]]
        levels.plot(real[measure], heights, "s", color="black")
        panel.axvline(0, color="black", linewidth=0.7)
        for classifier, own in lines[lines["verdict"] != ""].groupby("classifier"):
            shifts = 0.7 * (np.arange(len(own)) - (len(own) - 1) / 2) / len(own)
            for shift, line in zip(shifts, own.itertuples(), strict=True):
                number, at = arms.index(line.arm), classifiers.index(classifier) + shift
                colour = COLOURS[(number - 1) % len(COLOURS)] if number else "black"
                panel.plot([line.low, line.high], [at, at], color=colour)
                (marks[line.arm],) = panel.plot(line.gain, at, "Dos^v"[number % 5], color=colour)
        if len(places) > 1:
            levels.set_title(f"{place[0]} training set, {place[1]} cohort", loc="left")
        levels.grid(axis="y", alpha=0.3)
    axes[0, 0].set_yticks(range(len(classifiers)), list(map(literal, classifiers)))
    axes[0, 0].set_ylim(len(classifiers) - 0.5, -0.5)
    axes[-1, 0].set_xlabel(f"{measure} on real samples alone (%)")
    axes[-1, 1].set_xlabel(f"points of {measure} gained")
    shown = [arm for arm in arms if arm in marks]
    figure.legend(
        [marks[a] for a in shown], map(literal, shown), loc="outside lower center", ncols=3
    )
    return figure


def _strata(compared: Compared, results: Results) -> pd.DataFrame:
    population, lines = results.population, []
    people = compared.people[(compared.deal.parts == TEST).any((0, 1))]
    rights = {
        arm: pd.DataFrame(results.values(choice, BALANCED).sum(1)).mean().to_numpy()
        for arm, choice in (("real", unaugmented), ("augmented", augmented))
    }
    for column in ("sex", "site"):
        for value in sorted(set(people[column]) - {""}):
            inside = (people[column] == value).to_numpy()
            classes = [inside & (population.y == label) for label in np.unique(population.y)]
            if min(len(set(population.groups[rows])) for rows in classes) >= FEWEST:
                means = {
                    a: np.mean([r[rows].mean() for rows in classes]) for a, r in rights.items()
                }
                lines.append({"group": f"{column} {value}", "scored": int(inside.sum())} | means)
    return pd.DataFrame(lines)


def _search(jobs: Comparison) -> pd.DataFrame:
    lines = []
    for text, own in winners(read_search(jobs.search)).groupby("settings", sort=False):
        network = NetworkSettings.model_validate_json(str(text))
        cnn = network.cnn
        lines.append(
            {"folds won": len(own), "validation score": own["score"].mean()}
            | {"widths": ", ".join(map(str, cnn.widths)), "convolutions": cnn.convolutions}
            | {"dense": ", ".join(map(str, cnn.dense)) or "none", "dropout": cnn.dropout}
            | {"learning rate": network.learning_rate, "weight decay": network.weight_decay}
        )
    return pd.DataFrame(lines).sort_values("folds won", ascending=False, kind="stable")

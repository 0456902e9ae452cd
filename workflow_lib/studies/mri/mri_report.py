"""An MRI study's section: demographics, the comparison's exhibits, and the lecture's claims."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from workflow_lib.augmentation.cohorts.settings import LECTURE_COHORTS
from workflow_lib.augmentation.selection import where
from workflow_lib.augmentation.settings import BASELINE, FULL, LECTURE_RHVAE
from workflow_lib.evaluation.claims import StudyRun
from workflow_lib.mri.cohort import Cohort
from workflow_lib.report.tables import SPREAD
from workflow_lib.report.writer import SectionWriter, write_section
from workflow_lib.studies.mri.exhibits import INTERVALS, report_comparison
from workflow_lib.studies.mri.local_page import write_local
from workflow_lib.studies.mri.published import published
from workflow_lib.studies.mri.results import BALANCED, Comparison, Results, Trial, combined

IDENTIFIERS = {"test": r"(sub-)?(ADNI)?\d{3}_?S_?\d{4,5}", "external": r"(sub-)?AIBL\d+"}


def main(
    out: Path,
    study: StudyRun,
    comparison: Comparison,
    controls: Sequence[Comparison],
    predictions: Path | None,
) -> None:
    """`controls` are simulated cohorts without any disease."""
    results, nulls = Results(comparison), list(map(Results, controls))
    folders = {"test": comparison.cohort, "external": comparison.external}
    cohorts = {name: Cohort.load(folder) for name, folder in folders.items() if folder}
    theirs = [
        name
        for name, cohort in cohorts.items()
        if cohort.participants["participant"].str.fullmatch(IDENTIFIERS[name], case=False).all()
    ]
    with write_section(out, study, combined([r.rows() for r in (results, *nulls)])) as section:
        if cohorts["test"].simulated:
            section.finding("These scans are simulated: they test the method, not the lecture.")
        for cohort in cohorts.values():
            if left := len(cohort.quality) - len(cohort.participants):
                section.finding(
                    f"{cohort.title}: {left} of {len(cohort.quality)} scans are left out; the "
                    "local page says why."
                )
        section.table(
            "demographics",
            pd.concat(map(_demographics, cohorts.values())).dropna(axis=1, how="all"),
            "Participants after quality control. Age and MMSE are mean ± SD.",
        )
        lecture = dict.fromkeys(theirs, published) if "test" in theirs else None
        report_comparison(section, results, published=lecture)
        for null in nulls:
            _control(section, results, null)
        if "test" in theirs and study.about.claims:
            _claims(section, results, theirs)
            for name in theirs:
                share = len(cohorts[name].participants) / sum(LECTURE_COHORTS[name][1:])
                section.claim(f"size {name}", [share] * len(comparison.seeds))
        write_local(section.local(), results, cohorts, predictions)


def _demographics(cohort: Cohort) -> pd.DataFrame:
    lines = []
    for (_, label), own in cohort.participants.groupby(["positive", "label"]):
        line = {"cohort": cohort.title, "class": label, "participants": len(own)}
        for column, name in (("age", "age"), ("mmse", "MMSE")):
            line |= {name: own[column].mean(), name + SPREAD: own[column].std()}
        sexes = [(own["sex"] == sex).sum() for sex in "MF"]
        ratings = [f"{cdr:g}: {n}" for cdr, n in own["cdr"].value_counts().sort_index().items()]
        line["sex M/F"] = "/".join(map(str, sexes)) if any(sexes) else None
        lines.append(line | {"CDR": ", ".join(ratings) or None})
    return pd.DataFrame(lines)


def _control(section: SectionWriter, results: Results, null: Results) -> None:
    """Is the simulated disease found where it is, and only there?"""
    trial = next(iter(null.trials))  # the baseline classifier; a user's own come after it
    place = {"classifier": trial[0], "training set": trial[1], "scored on": "test"}
    lines = pd.concat(
        where(r.gains, place | {"measure": BALANCED, "real": True}).assign(cohort=r.comparison.name)
        for r in (results, null)
    )
    lines = lines[lines["method"].isin([BASELINE, LECTURE_RHVAE])]
    lines["effect"] = np.where(lines["low"] > 50, "found", "not found")
    section.table(
        "control",
        lines[["cohort", "method", "level", "low", "high", "effect"]].rename(
            columns={"level": BALANCED}
        ),
        f"The {trial[0]} on the same simulated people with and without atrophy. The effect is "
        f"found if the interval lies above chance. {INTERVALS}",
    )
    parts = [
        f"{line.effect} in {line.cohort} ({line.level:.1f}%, {line.low:.1f} to {line.high:.1f})"
        for line in where(lines, {"method": BASELINE}).itertuples()
    ]
    section.finding(f"A difference between the classes is {', and '.join(parts)}.")


def _claims(section: SectionWriter, results: Results, theirs: Sequence[str]) -> None:
    populations = {p.name: p for p in results.populations if p.name in theirs}

    def scores(trial: Trial, name: str, method: str, real: bool = True) -> np.ndarray:
        right = results.right(trial, populations[name], method, real)
        return populations[name].by_repeat(right, np.arange(2))

    def judge(key: str, values: np.ndarray) -> None:
        if key in section.claims and np.isfinite(values).any():
            section.claim(key, values)

    for trial in results.trials:
        for name in populations:
            reduced, full = (scores(trial, name, method) for method in (BASELINE, FULL))
            better = full if full.mean() > reduced.mean() else reduced
            judge(f"{' '.join(trial)} {name}", scores(trial, name, LECTURE_RHVAE) - better)
    baseline, optimised = ("baseline CNN", "full"), ("optimised CNN", "full")
    if baseline in results.trials:
        real = scores(baseline, "test", BASELINE)
        judge("alone", scores(baseline, "test", LECTURE_RHVAE, real=False) - real)
        if optimised in results.trials:
            judge("search", scores(optimised, "test", BASELINE) - real)
    likeness = {"method": LECTURE_RHVAE, "training set": "full", "measure": "relative distance"}
    judge("likeness", where(results.rows(), likeness)["value"].to_numpy())

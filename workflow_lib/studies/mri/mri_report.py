"""An MRI study's section: demographics, the comparison's exhibits, and the lecture's claims."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from workflow_lib.augmentation.measures import BALANCED
from workflow_lib.augmentation.results import arm_of
from workflow_lib.augmentation.scoring import unaugmented
from workflow_lib.augmentation.settings import BASELINE, FULL, LECTURE_COHORTS, LECTURE_RHVAE
from workflow_lib.evaluation.claims import StudyRun
from workflow_lib.mri.cohort import Cohort
from workflow_lib.report.privacy import FEWEST, HIDDEN
from workflow_lib.report.tables import SPREAD
from workflow_lib.report.writer import SectionWriter, write_section
from workflow_lib.studies.mri.local_page import write_local
from workflow_lib.studies.mri.published import published
from workflow_lib.studies.shared.comparison import OPTIMISED, Comparison
from workflow_lib.studies.shared.comparison_report import (
    Compared,
    report_comparison,
    report_verdict,
)

SLIDE = 'Lecture, "Results on {} with {} CNN"'
IDENTIFIERS = {"test": r"(sub-)?(ADNI)?\d{3}_?S_?\d{4,5}", "external": r"(sub-)?AIBL\d+"}


def main(
    out: Path,
    study: StudyRun,
    comparison: Comparison,
    controls: Sequence[Comparison],
    predictions: Path | None,
) -> None:
    """`controls` are simulated cohorts without any disease."""
    compared, nulls = Compared(comparison), list(map(Compared, controls))
    folders = {"test": comparison.cohort, "external": comparison.external}
    cohorts = {name: Cohort.load(folder) for name, folder in folders.items() if folder}
    theirs = [
        name
        for name, cohort in cohorts.items()
        if cohort.participants["participant"].str.fullmatch(IDENTIFIERS[name], case=False).all()
    ]
    with write_section(out, study, pd.concat(c.rows() for c in (compared, *nulls))) as section:
        report_verdict(section, compared)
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
            "Participants after quality control. Age and MMSE are mean ± SD. "
            f"What rests on fewer than {FEWEST} people is not shown.",
            source='Lecture, "Datasets and classification task"' * bool(study.about.claims),
        )

        def lecture(classifier: str, size: str, population: str, arm: str) -> tuple[float, float]:
            return published(classifier, size, population, arm if population in theirs else "")

        slide = SLIDE * bool(study.about.claims)
        report_comparison(section, compared, "", lecture if "test" in theirs else None, slide)
        for null in nulls:
            _control(section, compared, null)
        if "test" in theirs and study.about.claims:
            _claims(section, compared, theirs)
            for name in theirs:
                share = len(cohorts[name].participants) / sum(LECTURE_COHORTS[name][1:])
                section.claim(f"size {name}", [share] * len(compared.deal.seeds))
        write_local(section.local(), compared, cohorts, predictions)


def _demographics(cohort: Cohort) -> pd.DataFrame:
    def counts(values: pd.Series) -> str | None:
        """One small count hides all the others, from which it could be worked out."""
        sizes = values.value_counts().sort_index()
        if len(sizes) and sizes.min() < FEWEST:
            return f"a count is {HIDDEN}"
        return ", ".join(f"{level}: {size}" for level, size in sizes.items()) or None

    lines = []
    for (_, label), own in cohort.participants.groupby(["positive", "label"]):
        line = {"cohort": cohort.title, "class": label, "participants": len(own)}
        for column, name in (("age", "age"), ("mmse", "MMSE")):
            if own[column].count() >= FEWEST:
                line |= {name: own[column].mean(), name + SPREAD: own[column].std()}
        ratings = own["cdr"].dropna().map("{:g}".format)
        lines.append(line | {"sex": counts(own["sex"][own["sex"] != ""]), "CDR": counts(ratings)})
    return pd.DataFrame(lines)


def _control(section: SectionWriter, compared: Compared, null: Compared) -> None:
    """Is the simulated disease found where it is, and only there?"""
    levels = {c.name: c.results["full", "test"].level(unaugmented) for c in (compared, null)}
    table = pd.DataFrame(
        {"cohort": name, "AUC": level.mean, "low": level.low, "high": min(level.high, 100)}
        | {"effect": "found" if level.low > 50 else "not found"}
        for name, level in levels.items()
    )
    section.table(
        "control",
        table,
        "The best pipeline on real scans, for the same simulated people with and without atrophy. "
        "The effect is found if the AUC's 95% interval lies above chance.",
    )
    parts = [f"{t.effect} in “{t.cohort}” (AUC {t.AUC:.0f}%)" for t in table.itertuples()]
    section.finding(f"A difference between the classes is {', and '.join(parts)}.")


def _claims(section: SectionWriter, compared: Compared, theirs: Sequence[str]) -> None:
    """The lecture's claims rest on its own sampler, and a collapsed generator settles none."""
    for (size, population), results in compared.results.items():
        if population not in theirs:
            continue
        limit = "the generator collapsed" if LECTURE_RHVAE in results.collapsed else None
        measured = {}
        for trial, network in (("CNN", "baseline"), (OPTIMISED, "optimised")):
            real, full, added = (
                results.by_repeat(arm_of(trial, method), BALANCED)
                for method in (BASELINE, FULL, LECTURE_RHVAE)
            )
            better = full if full.mean() > real.mean() else real
            measured[f"{network} CNN {size} {population}"] = added - better
        if (size, population) == ("full", "test"):
            real = results.by_repeat(arm_of("CNN", BASELINE), BALANCED)
            alone = results.by_repeat(arm_of("CNN", LECTURE_RHVAE, real=False), BALANCED)
            searched = results.by_repeat(arm_of(OPTIMISED, BASELINE), BALANCED)
            own = results.rows.query("method == @LECTURE_RHVAE and measure == 'relative distance'")
            measured |= {"alone": alone - real, "search": searched - real, "likeness": own["value"]}
        for key, values in measured.items():
            if np.isfinite(values).any():
                section.claim(key, values, limit=None if key == "search" else limit)

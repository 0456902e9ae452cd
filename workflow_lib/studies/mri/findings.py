"""The verdicts of a comparison on one cohort, in words."""

import numpy as np
import pandas as pd

from workflow_lib.augmentation.selection import where
from workflow_lib.augmentation.settings import BASELINE, LECTURE_RHVAE, REPEATED, SHUFFLED
from workflow_lib.evaluation.claims import MIN_REPEATS
from workflow_lib.report.writer import SectionWriter
from workflow_lib.studies.mri.results import BALANCED, PLACE, Results


def describe_level(line: pd.Series) -> str:
    """The score in a line of `Results.gains`, with its interval."""
    if np.isnan(line["level"]):
        return "failed"
    return f"{line['level']:.1f}% ({line['low']:.1f} to {line['high']:.1f})"


def add_findings(section: SectionWriter, results: Results) -> None:
    name, table = results.comparison.name, where(results.gains, {"measure": BALANCED})
    chance = 100 / len(results.deal.classes)
    for (classifier, size, population), own in table.groupby(PLACE, sort=False):
        external = ", external cohort" if population != "test" else ""
        section.finding(
            f"{name}, {classifier}, {size} training set{external}: {_verdict(own, chance)}"
        )
    if len(shuffled := where(table, {"method": SHUFFLED}).dropna(subset="level")):
        above = (shuffled["low"] > chance).sum()
        section.finding(
            f"{name}: with shuffled labels the balanced accuracy is {shuffled['level'].mean():.1f}% "
            f"(chance: {chance:.0f}%), and its interval lies above chance in {above} of "
            f"{len(shuffled)} trials."
            + (" Check the data for a leak." if above > len(shuffled) / 2 else "")
        )
    if {run.size for run in results.comparison.runs} - {size for _, size in results.trials}:
        section.finding(f"{name}: a class has too few {results.unit} for a small training set.")


def _verdict(lines: pd.DataFrame, chance: float) -> str:
    """On one classifier, training set and population."""
    real = where(lines, {"method": BASELINE}).iloc[0]
    if np.isnan(real["level"]):
        return "the classifier gave no result on real samples alone."
    text = (
        f"real samples alone give a balanced accuracy of {describe_level(real)}, which is "
        f"{'above' if real['low'] > chance else 'not shown to be above'} chance."
    )
    for _, repeated in where(lines, {"method": REPEATED}).iterrows():
        text += f" Gains are measured from those samples repeated: {describe_level(repeated)}."
    for line in (
        where(lines, {"method": LECTURE_RHVAE, "real": True}).query("repeats > 0").itertuples()
    ):
        text += f" Adding RHVAE samples: {line.reading}, {line.gain} points"
        text += f"; a verdict needs {MIN_REPEATS} repeats." if line.repeats < MIN_REPEATS else "."
    others = lines[~lines["method"].isin([BASELINE, LECTURE_RHVAE])]
    helping = where(others, {"real": True, "reading": "helps"}).itertuples()
    return text + "".join(f" Also a gain from {line.method}: {line.gain}." for line in helping)

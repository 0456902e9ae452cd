"""Published results, and the rule that turns measurements into a verdict on each."""

import math
from typing import Literal

from workflow_lib.settings import Context, Scale, Settings

Verdict = Literal["reproduced", "not reproduced", "inconclusive", "not run"]
METRIC_PAPER = "Arvanitidis, Georgiev and Schölkopf"
LECTURE = "Allassonnière's lecture"
MIN_REPEATS = 3
RULE = (
    "Each claim is stated as a range for one measured quantity. It is reproduced if the 95% "
    "interval over repeats lies inside that range, and not reproduced if it lies outside; a ratio "
    "is averaged on a log scale. It is "
    f"inconclusive if the interval straddles a limit, with fewer than {MIN_REPEATS} repeats, below "
    "the reference scale, with changed settings, after a job that gave no result, or on data "
    "other than the source's."
)


class Claim(Settings):
    """A result that a source states, as a range for a quantity that a study measures."""

    text: str
    source: str
    published: str
    quantity: str  # what is measured once in each repeat
    above: float | None = None
    below: float | None = None
    ratio: bool = False  # a positive ratio, whose logarithms are averaged
    evidence: str = ""  # the name of the study's table or figure that shows it
    needs: str = ""  # the data or settings that it takes, if a stock run lacks them

    def describe_range(self) -> str:
        limits = (("above", self.above), ("below", self.below))
        return " and ".join(f"{side} {limit:g}" for side, limit in limits if limit is not None)

    def judge(self, low: float, high: float) -> Verdict:
        """The verdict from the interval alone."""
        above = -math.inf if self.above is None else self.above
        below = math.inf if self.below is None else self.below
        if above < low and high < below:
            return "reproduced"
        return "not reproduced" if high <= above or low >= below else "inconclusive"


class ClaimRow(Settings):
    """A row of claims.csv."""

    claim: str
    source: str
    published: str
    measured: str
    scale: Scale | Literal[""]
    verdict: Verdict
    stand_in: Verdict | Literal[""] = ""  # the verdict on data that stand in for the source's
    to_settle: str = ""  # what an open claim lacks

    @classmethod
    def of(cls, claim: Claim) -> "ClaimRow":
        """The row of a claim that was not run."""
        stated = {"claim": claim.text, "source": claim.source, "published": claim.published}
        lacks = claim.needs or "a run of its study at the reference scale"
        return cls(**stated, measured="", scale="", verdict="not run", to_settle=lacks)


class About(Settings):
    """A study, whatever its settings."""

    name: str
    title: str
    description: str
    question: str = ""  # in one plain sentence; the first finding answers it
    featured: bool = False  # its answer is among the report's main findings
    own: bool = False  # it is about the user's own data
    claims: dict[str, Claim] = {}


class Failure(Settings):
    """A job in which a method diverged or crashed."""

    job: str  # its rule and label
    reason: str
    context: Context = {}


class StudyRun(Settings):
    """How a study was run, for its report and its verdicts."""

    about: About
    scale: Scale
    settings: dict[str, object]  # by dotted key
    reductions: dict[str, object]  # the `paper` scale's value, where it differs
    limits: list[str]  # why this run cannot settle the claims; empty if it can
    data: list[str]  # titles, credits and checksums
    failures: list[Failure] = []  # what its results lack

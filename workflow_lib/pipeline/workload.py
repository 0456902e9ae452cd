"""What jobs ask of a scheduler beyond their rules' own figures."""

from collections import Counter, defaultdict
from collections.abc import Collection

from workflow_lib.pipeline.jobs import PlannedJob

SHORT = 10  # minutes: on a cluster such jobs share a submission
LONG = 240  # minutes: a retry asks for more time up to this, as queues have limits


def grown(first: int, attempt: int, most: float = float("inf")) -> float:
    """A resource that doubles with each retry, up to `most`."""
    return max(first, min(first * 2 ** (attempt - 1), most))


def groupable(jobs: Collection[PlannedJob]) -> set[str]:
    """Rules with several jobs, none of which needs a job of its own rule, however indirectly.

    Any jobs of such a rule can share a submission without waiting for themselves.
    """
    rules = {job.folder: job.rule for job in jobs}
    needs: dict[str, set[str]] = defaultdict(set)
    for job in jobs:
        needs[job.rule].update(rules[folder] for folder in job.upstream)
    for middle in list(needs):  # transitive closure
        for needed in needs.values():
            if middle in needed:
                needed |= needs[middle]
    counts = Counter(rules.values())
    return {rule for rule, count in counts.items() if count > 1 and rule not in needs[rule]}

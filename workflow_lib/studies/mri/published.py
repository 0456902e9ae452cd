"""The lecture's four MRI tables: balanced accuracy in percent and its SD, on ADNI and on AIBL."""

import math

from workflow_lib.augmentation.results import describe_arm
from workflow_lib.augmentation.settings import BASELINE, FULL, LECTURE_COUNTS, LECTURE_RHVAE

_ARMS = [describe_arm(BASELINE, True), describe_arm(FULL, True)] + [
    describe_arm(LECTURE_RHVAE, True, count) for count in LECTURE_COUNTS
]
# fmt: off
_TABLES = {
    ("CNN", "small"): {
        "test": ((66.3, 2.4), (67.9, 2.3), (69.4, 1.6), (70.5, 2.1), (71.2, 1.6), (72.6, 1.6),
                 (74.1, 2.2), (74.0, 2.7)),
        "external": ((67.2, 4.1), (66.5, 3.0), (68.5, 2.5), (70.6, 3.1), (72.8, 2.2), (73.6, 3.0),
                     (76.1, 3.6), (74.9, 3.2)),
    },
    ("CNN", "full"): {
        "test": ((77.7, 2.5), (80.6, 1.1), (82.2, 2.4), (84.4, 1.8), (85.9, 1.6), (85.8, 1.7),
                 (85.7, 2.1), (86.3, 1.8)),
        "external": ((78.4, 2.4), (80.4, 2.6), (82.9, 2.5), (83.7, 2.3), (83.8, 2.2), (84.4, 1.8),
                     (84.2, 2.2), (85.1, 1.9)),
    },
    ("optimised CNN", "small"): {
        "test": ((75.5, 2.7), (72.1, 3.1), (75.6, 2.5), (77.8, 2.3), (76.9, 2.4), (77.8, 1.9),
                 (76.9, 2.5), (78.0, 2.1)),
        "external": ((75.6, 4.1), (71.2, 5.1), (76.0, 4.2), (80.9, 3.2), (80.0, 3.6), (81.2, 3.7),
                     (80.9, 2.7), (81.9, 2.2)),
    },
    ("optimised CNN", "full"): {
        "test": ((85.5, 2.4), (85.7, 2.5), (86.0, 1.8), (86.5, 1.9), (87.2, 1.7), (85.8, 2.6),
                 (86.4, 1.3), (86.7, 1.8)),
        "external": ((81.9, 3.2), (84.4, 1.7), (83.2, 2.4), (83.7, 2.0), (84.0, 2.0), (83.6, 3.2),
                     (83.5, 2.2), (84.3, 1.8)),
    },
}
# fmt: on


def published(classifier: str, size: str, population: str, arm: str) -> tuple[float, float]:
    """NaN for a line that the lecture lacks."""
    if (classifier, size) not in _TABLES or arm not in _ARMS:
        return math.nan, math.nan
    return _TABLES[classifier, size][population][_ARMS.index(arm)]

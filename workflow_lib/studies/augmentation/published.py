"""The lecture's two tables ("Robustness Across Data Sets"): test accuracy in percent, and its SD."""

from workflow_lib.augmentation.settings import BASELINE, BASIC, LECTURE_RHVAE, VAE

COLUMNS = ("MNIST", "MNIST unbalanced", "EMNIST unbalanced", "Fashion")
# By whether real samples are used, method and count. The lecture calls its RHVAE "Ours".
_TABLES = {
    (True, BASELINE, 0): ((89.9, 0.6), (81.5, 0.7), (82.6, 1.4), (76.0, 1.5)),
    (True, BASIC, 5): ((92.8, 0.4), (86.5, 0.9), (85.6, 1.3), (77.5, 2.0)),
    (True, BASIC, 10): ((88.2, 2.2), (82.0, 2.4), (85.7, 0.3), (79.2, 0.6)),
    (True, BASIC, 15): ((92.8, 0.7), (85.8, 3.4), (86.6, 0.8), (80.0, 0.5)),
    (True, VAE, 200): ((88.5, 0.9), (84.0, 2.0), (81.7, 3.0), (78.6, 0.4)),
    (True, VAE, 2000): ((92.2, 1.6), (88.0, 2.2), (86.0, 0.2), (79.3, 1.1)),
    (True, LECTURE_RHVAE, 200): ((91.0, 1.0), (84.1, 2.0), (85.1, 1.1), (77.0, 0.8)),
    (True, LECTURE_RHVAE, 500): ((92.3, 1.1), (87.7, 0.9), (85.1, 1.1), (78.5, 0.9)),
    (True, LECTURE_RHVAE, 1000): ((93.2, 0.8), (89.7, 0.8), (87.0, 1.0), (80.2, 0.8)),
    (True, LECTURE_RHVAE, 2000): ((94.3, 0.8), (89.1, 1.9), (87.6, 0.8), (78.1, 1.8)),
    (False, VAE, 200): ((69.9, 1.5), (64.6, 1.8), (65.7, 2.6), (73.9, 3.0)),
    (False, VAE, 2000): ((86.5, 2.2), (79.6, 3.8), (78.8, 3.0), (76.7, 1.6)),
    (False, LECTURE_RHVAE, 200): ((87.2, 1.1), (79.5, 1.6), (77.0, 1.6), (77.0, 0.8)),
    (False, LECTURE_RHVAE, 500): ((89.1, 1.3), (80.4, 2.1), (80.2, 2.0), (78.5, 0.8)),
    (False, LECTURE_RHVAE, 1000): ((90.1, 1.4), (86.2, 1.8), (82.6, 1.3), (79.3, 0.6)),
    (False, LECTURE_RHVAE, 2000): ((92.6, 1.1), (87.5, 1.3), (86.0, 1.0), (78.3, 0.9)),
}


def published(column: str, real: bool, method: str, count: int) -> tuple[float, float]:
    """The mean and SD in the lecture; NaN for an arm that it lacks."""
    line = _TABLES.get((real, method, count))
    return line[COLUMNS.index(column)] if line else (float("nan"), float("nan"))

"""One module a study: its settings and the jobs it composes. Imports nothing heavy."""

from typing import Any

from workflow_lib.studies import (
    augmentation,
    augmentation_robustness,
    clustering,
    geodesics,
    rhvae,
    rhvae_speed,
    solvers,
)
from workflow_lib.studies.base import Study

# In the order of the report.
STUDIES: dict[str, Study[Any]] = {
    module.STUDY.about.name: module.STUDY
    for module in (
        geodesics,
        solvers,
        rhvae,
        augmentation,
        augmentation_robustness,
        clustering,
        rhvae_speed,
    )
}

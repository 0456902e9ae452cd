"""One module a study: its settings and the jobs it composes. Imports nothing heavy."""

from typing import Any

from workflow_lib.studies import (
    augmentation,
    augmentation_robustness,
    clustering,
    cortex,
    family,
    family_speed,
    geodesics,
    ica,
    ica_digits,
    ica_groups,
    land,
    molecules,
    mri,
    mri_depression,
    mri_oasis,
    own_augmentation,
    own_geometry,
    priors,
    rhvae,
    rhvae_speed,
    solvers,
    speed,
    speed_gpu,
    surfaces,
)
from workflow_lib.studies.base import Study

# In the order of the report.
STUDIES: dict[str, Study[Any]] = {
    module.STUDY.about.name: module.STUDY
    for module in (
        geodesics,
        solvers,
        priors,
        surfaces,
        land,
        cortex,
        molecules,
        ica,
        ica_digits,
        ica_groups,
        family,
        rhvae,
        augmentation,
        augmentation_robustness,
        clustering,
        mri,
        mri_oasis,
        mri_depression,
        own_geometry,
        own_augmentation,
        speed,
        speed_gpu,
        rhvae_speed,
        family_speed,
    )
}

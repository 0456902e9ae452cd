"""The MRI study on OASIS-1's coronal slices."""

from workflow_lib.evaluation.claims import About
from workflow_lib.studies.mri.mri_plan import INPUTS, MRISettings, plan, scales_with
from workflow_lib.studies.shared.study import Study

STUDY = Study(
    About(
        name="mri_oasis",
        title="Augmentation of OASIS-1 slices: dementia against controls",
        question="Do synthetic slices help to find dementia in OASIS-1?",
        description=(
            "The MRI study on one real coronal slice through the hippocampus a participant, with "
            "CDR above 0 against CDR 0. These are not the lecture's data, so no claim is judged."
        ),
    ),
    MRISettings,
    scales_with({"cohort": {"name": "oasis1"}}, reference={"repeats": 10}),
    plan,
    by_default=False,
    inputs=INPUTS,
    report="mri",
)

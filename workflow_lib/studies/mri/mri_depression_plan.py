"""The MRI study on OpenNeuro's ds002748, from raw BIDS."""

from workflow_lib.evaluation.claims import About
from workflow_lib.studies.mri.mri_plan import INPUTS, MRISettings, plan, scales_with
from workflow_lib.studies.shared.study import Study

STUDY = Study(
    About(
        name="mri_depression",
        title="Augmentation of real volumes: depression against controls",
        question="Do synthetic scans help to find depression in real volumes?",
        description=(
            "The MRI study on 72 real T1 volumes, from raw BIDS through registration and quality "
            "control. Depression leaves little trace in such scans, so chance accuracy is expected."
        ),
    ),
    MRISettings,
    scales_with({"cohort": {"name": "ds002748"}, "splits": {"small": None}}),
    plan,
    by_default=False,
    inputs=INPUTS,
    report="mri",
)

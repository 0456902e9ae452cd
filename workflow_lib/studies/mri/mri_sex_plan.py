"""The MRI study's positive control: a real effect in real volumes."""

from workflow_lib.evaluation.claims import About
from workflow_lib.studies.mri.mri_plan import INPUTS, MRISettings, plan, scales_with
from workflow_lib.studies.shared.study import Study

_SEX = {"name": "ds002748", "columns": {"label": "gender"}, "positive": ["m"], "negative": ["f"]}

STUDY = Study(
    About(
        name="mri_sex",
        title="Augmentation of real volumes: men against women",
        question="Where real volumes hold a real effect, do synthetic scans help to find it?",
        description=(
            "The MRI study on the 72 volumes of ds002748, with sex as the class. Sex shows in such "
            "scans, so a sound pipeline must find it."
        ),
    ),
    MRISettings,
    scales_with({"cohort": _SEX | {"title": "ds002748, sex"}, "splits": {"small": None}}),
    plan,
    by_default=False,
    inputs=INPUTS,
    report="mri",
)

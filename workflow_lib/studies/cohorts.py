"""The jobs that turn a cohort's files into arrays."""

from workflow_lib.mri.settings import CohortSettings, PreprocessingSettings
from workflow_lib.pipeline.jobs import Job
from workflow_lib.studies.base import Setup

TEMPLATE_CREDIT = (
    "ICBM152 template: Fonov et al. 2009 and 2011, copyright 1993–2009 Louis Collins, McConnell "
    "Brain Imaging Centre, Montreal Neurological Institute, McGill University"
)


def cohort_job(setup: Setup, cohort: CohortSettings, preprocessing: PreprocessingSettings) -> Job:
    """The job whose folder `workflow_lib.mri.cohort.Cohort.load` reads."""
    title = f"Simulated cohort, atrophy {cohort.simulation.atrophy:g}"
    setup.data[f"{title}: no real participants. {TEMPLATE_CREDIT}."] = None
    return Job(
        "simulate_cohort",
        "simulated",
        title=title,
        simulation=cohort.simulation,
        sizes=preprocessing.sizes(),
    )

from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk

from workflow_lib.mri import registration
from workflow_lib.mri.affine_fit import coarsened
from workflow_lib.mri.cohort import Cohort
from workflow_lib.mri.images import Volume, default_template, load_image
from workflow_lib.mri.settings import CohortSettings, PreprocessingSettings
from workflow_lib.pipeline.config import Config
from workflow_lib.pipeline.jobs import Plan
from workflow_lib.pipeline.launch import launch
from workflow_lib.pipeline.stages import Stages
from workflow_lib.planning import SCRIPTS
from workflow_lib.studies.shared.cohorts import cohort_job
from workflow_lib.studies.shared.study import Setup

sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)


@pytest.fixture(scope="session")
def brain():
    """The template at 4 mm."""
    return coarsened(Volume.of(load_image(default_template())), 4)


@pytest.fixture(scope="session")
def template(brain):
    return nib.Nifti1Image(brain.data, brain.affine)


@pytest.fixture
def quick_n4(monkeypatch):
    monkeypatch.setattr(registration, "BIAS_ITERATIONS", [2])


@pytest.fixture(scope="session")
def person(brain):
    """A brain of its own for each seed, on the template's grid."""

    def make(seed):
        texture = np.random.default_rng(seed).normal(1, 0.15, brain.data.shape)
        return nib.Nifti1Image((brain.data * texture).astype(np.float32), brain.affine)

    return make


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Write text or an image under the test's folder, which is the working directory."""
    monkeypatch.chdir(tmp_path)

    def save(name, content=""):
        (path := Path(name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content) if isinstance(content, str) else nib.save(content, path)
        return path

    return save


@pytest.fixture
def plan(write):
    """A cohort's jobs in an order in which they can run; the cohort's own is the last."""

    def make(cohort, data_dir=None, **preprocessing):
        jobs = Plan(Stages(SCRIPTS))
        settings = CohortSettings.model_validate(cohort), PreprocessingSettings(**preprocessing)
        jobs.add(cohort_job(Setup(Config(data_dir=data_dir)), *settings))
        return list(jobs.jobs.values())

    return make


@pytest.fixture
def build(plan):
    """Run a cohort's jobs in this process; returns the cohort and its folder."""

    def run(cohort, **options):
        for job in plan(cohort, **options):
            if not Path(job.folder).exists():
                launch(job.script, job.arguments, job.folder)
        return Cohort.load(job.folder), Path(job.folder)

    return run

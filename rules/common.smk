# Checks the config and plans every job. A rule's {job} wildcard is a name in that plan.
import shlex
import shutil
import sys

from snakemake.exceptions import WorkflowError
from snakemake.settings.types import DeploymentMethod

from workflow_lib.pipeline.checksums import remembered
from workflow_lib.pipeline.config import ConfigError
from workflow_lib.pipeline.workflow import plan_workflow

ROOT = Path(workflow.current_basedir).parent
SCRIPTS = ROOT / "scripts"

try:
    with remembered(Path(".snakemake/checksums.json")):
        WORKFLOW = plan_workflow(config, SCRIPTS, runs_here=workflow.local_exec)
except ConfigError as error:
    raise WorkflowError(str(error)) from None

CONDA = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method
PYTHON = "python" if CONDA else sys.executable
LAUNCH = ["env", f"PYTHONPATH={ROOT}", PYTHON, "-m", "workflow_lib.pipeline.launch"]
RUN = "{params.command} 2>&1 | tee {log:q}"
ENV = "../envs/latentbench.yaml"

ALONE = 1000  # all of the `machine` resource in profiles/default
DEVICE = WORKFLOW.config.device
GPU = int(DEVICE == "cuda" or (DEVICE == "auto" and shutil.which("nvidia-smi") is not None))


wildcard_constraints:
    job="[^/]+",


def planned_inputs(wildcards):
    job = WORKFLOW.jobs[wildcards.job]
    # A file's checksum is part of the job's name, so its date does not matter.
    return job.upstream + [ancient(path) for path in job.files]


def command(job, output=True):
    script = str(SCRIPTS / f"{job.rule}.py")
    words = [*LAUNCH, script, "-", *([job.folder] if output else [])]
    return f"{shlex.join(words)} <<< {shlex.quote(job.arguments)}"


def planned_command(wildcards):
    return command(WORKFLOW.jobs[wildcards.job])

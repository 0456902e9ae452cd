# Checks the config and plans every job. A rule's {job} wildcard is a name in that plan.
import shlex
import sys

from snakemake.exceptions import WorkflowError
from snakemake.settings.types import DeploymentMethod

from workflow_lib.pipeline.checksums import remembered
from workflow_lib.pipeline.config import ConfigError
from workflow_lib.pipeline.environment import job_variables, library_path
from workflow_lib.pipeline.gpus import find_cards
from workflow_lib.pipeline.workflow import plan_workflow

ROOT = Path(workflow.current_basedir).parent
SCRIPTS = ROOT / "scripts"
ENV = "../envs/latentbench.yaml"
CONDA = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method
# The executor is not known yet, but a cluster's always has --jobs.
CLUSTER = workflow.resource_settings.nodes is not None or workflow.remote_exec

try:
    with remembered(Path(".snakemake/checksums.json")):
        WORKFLOW = plan_workflow(
            config, SCRIPTS, runs_here=not CLUSTER, environment=SCRIPTS / ENV if CONDA else None
        )
except ConfigError as error:
    raise WorkflowError(str(error)) from None
if workflow.is_main_process:
    for warning in WORKFLOW.warnings:
        logger.warning(warning)

PYTHON = "python" if CONDA else sys.executable
LIBRARY = library_path(isolated=CONDA)
RUN = "{params.command} 2>&1 | tee {log:q}"

ALONE = 1000  # all of the `machine` resource; see workload.smk
DEVICE = WORKFLOW.config.device
CARDS = [] if DEVICE == "cpu" else find_cards()
GPU = int(DEVICE == "cuda" or bool(CARDS))


wildcard_constraints:
    job="[^/]+",


def planned(wildcards):
    if wildcards.job not in WORKFLOW.jobs:
        raise WorkflowError(
            f"{wildcards.job} is not in the plan: the config, code or data have changed since it "
            "was asked for, or this machine has other versions of the packages"
        )
    return WORKFLOW.jobs[wildcards.job]


def planned_inputs(wildcards):
    job = planned(wildcards)
    # A file's checksum is part of the job's name, so its date does not matter.
    return job.upstream + [ancient(path) for path in job.files]


def command(job, output=True, threads=1, gpu=0):
    # On a cluster the scheduler has chosen the card.
    variables = job_variables(LIBRARY, threads, gpu, [] if workflow.remote_exec else CARDS)
    launch = [PYTHON, "-P", "-m", "workflow_lib.pipeline.launch", str(SCRIPTS / f"{job.rule}.py")]
    words = ["env", *variables, *launch, "-", *([job.folder] if output else [])]
    return f"{shlex.join(words)} <<< {shlex.quote(job.arguments)}"


def planned_command(wildcards, threads, resources):
    return command(planned(wildcards), threads=threads, gpu=resources.get("gpu", 0))

# Checks the config and plans every job. A rule's {job} wildcard is a name in that plan.
import shlex
import sys

from snakemake.exceptions import WorkflowError
from snakemake.settings.types import DeploymentMethod

from workflow_lib.pipeline.checksums import remembered
from workflow_lib.pipeline.config import ConfigError
from workflow_lib.pipeline.environment import ROOT, job_variables, library_path
from workflow_lib.pipeline.gpus import find_cards
from workflow_lib.pipeline.workload import LONG, SHORT, groupable, growing
from workflow_lib.planning import plan_workflow

ENV = ROOT / "envs" / "latentbench.yaml"
CONDA = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method
# The executor is not known yet, but a cluster's always has --jobs.
CLUSTER = workflow.resource_settings.nodes is not None or workflow.remote_exec

try:
    with remembered(Path(".snakemake/checksums.json")):
        WORKFLOW = plan_workflow(config, runs_here=not CLUSTER, environment=ENV if CONDA else None)
except ConfigError as error:
    raise WorkflowError(str(error)) from None
if workflow.is_main_process:
    for warning in WORKFLOW.warnings:
        logger.warning(warning)

PYTHON = "python" if CONDA else sys.executable
LIBRARY = library_path(isolated=CONDA)
RUN = "{params.command} 2>&1 | tee {log:q}"

ALONE = 1000  # all of the `machine` resource
DEVICE = WORKFLOW.config.device
CARDS = [] if DEVICE == "cpu" else find_cards()
GPU = int(DEVICE == "cuda" or bool(CARDS))
GROUPABLE = groupable(WORKFLOW.jobs.values()) if CLUSTER else set()

# These limit one machine, not a whole cluster. --resources overrides them.
for name, amount in {"machine": ALONE, "gpu": max(len(CARDS), 1)}.items():
    if name not in workflow.global_resources:
        workflow.register_resource(name, amount)


resource_scopes:
    machine="local",
    gpu="local",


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


def awaited(wildcards, earlier):
    """A job waits for all jobs of the rule `earlier`, but a new one does not make it run again."""
    if earlier is None or Path(planned(wildcards).folder).exists():
        return []
    return [job.folder for job in WORKFLOW.jobs.values() if job.rule == earlier]


def command(job, output=True, threads=1, gpu=0):
    # On a cluster the scheduler has chosen the card.
    variables = job_variables(LIBRARY, threads, gpu, [] if workflow.remote_exec else CARDS)
    launch = [PYTHON, "-P", "-m", "workflow_lib.pipeline.launch", job.script]
    words = ["env", *variables, *launch, "-", *([job.folder] if output else [])]
    return f"{shlex.join(words)} <<< {shlex.quote(job.arguments)}"


def planned_command(wildcards, threads, resources):
    return command(planned(wildcards), threads=threads, gpu=resources.get("gpu", 0))


def stage(
    name, mem_mb=2000, runtime=10, threads=1, gpu=False, alone=False, local=False, after=None
):
    """Define the rule `name`, whose jobs each call the script `name`.py and fill one folder.

    `gpu`: it takes a card, if the run has any. `alone`: it is timed, so nothing runs beside it.
    `local`: it stays on a cluster's login node. `after`: a rule whose jobs all come first.
    """
    asks = {"machine": ALONE if alone else 1} | ({"gpu": GPU} if gpu else {})
    if alone and CLUSTER:
        asks["slurm_extra"] = "--exclusive"
    short = name in GROUPABLE and runtime <= SHORT and not (alone or asks.get("gpu"))
    if short:
        workflow.parent_groupids[f"short_{name}"] = "short"

    rule:
        name:
            name
        input:
            planned_inputs,
            lambda wildcards: awaited(wildcards, after),
        output:
            directory(f"results/store/{name}/{{job}}"),
        log:
            f"results/logs/{name}/{{job}}.log",
        group:
            f"short_{name}" if short else None
        localrule: local
        conda:
            ENV
        threads: threads
        resources:
            **asks,
            mem_mb=growing(mem_mb),
            runtime=growing(runtime, LONG),
        params:
            command=planned_command,
        shell:
            RUN

# Checks the config, plans every job, and defines `stage`, from which each rule is made.
import atexit
import json
import re
import shlex
import shutil
import sys
import time

from snakemake.exceptions import WorkflowError
from snakemake.settings.types import DeploymentMethod

from workflow_lib.pipeline import warm
from workflow_lib.pipeline.checksums import MEMORY, remembered
from workflow_lib.pipeline.config import ConfigError
from workflow_lib.pipeline.environment import CONDA_FILE, job_variables, library_path
from workflow_lib.pipeline.gpus import find_cards, unusable
from workflow_lib.pipeline.progress import announce
from workflow_lib.pipeline.publication import stale
from workflow_lib.pipeline.usage import Usage
from workflow_lib.pipeline.workload import LONG, SHORT, groupable, grown
from workflow_lib.planning import STUDIES, plan_workflow

ENV = CONDA_FILE
CONDA = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method
# The executor is not known yet, but a cluster's always has --jobs.
CLUSTER = workflow.resource_settings.nodes is not None or workflow.remote_exec


def planning(call, *arguments):
    """Call the planner; a mistake in the config gets a message, and no traceback."""
    try:
        with remembered(MEMORY):
            return call(*arguments)
    except ConfigError as error:
        raise WorkflowError(str(error)) from None


WORKFLOW = planning(plan_workflow, config, not CLUSTER, ENV if CONDA else None)
WARNINGS = []
DEVICE = WORKFLOW.config.device
CARDS = [] if DEVICE == "cpu" else find_cards()
if CARDS and DEVICE == "auto" and not (CLUSTER or CONDA) and (reason := unusable()):
    WARNINGS, CARDS = [reason], []

GPU = int(DEVICE == "cuda" or bool(CARDS))
USAGE = Usage(WORKFLOW.config, bool(GPU))
GROUPABLE = groupable(WORKFLOW.jobs.values()) if CLUSTER else set()
ALONE = 1000  # all of the `machine` resource
PYTHON = "python" if CONDA else sys.executable
LIBRARY = library_path(isolated=CONDA)
RUN = "{params.command} 2>&1 | tee {log:q}"
STARTED = []  # the jobs of this run, each with whether it runs alone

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
    """A rule's {job} wildcard is a name in the plan."""
    if not (job := WORKFLOW.jobs.get(wildcards.job) or planning(WORKFLOW.find, wildcards.job)):
        raise WorkflowError(
            f"{wildcards.job} is not in the plan: the config, code or data have changed since it "
            "was asked for, or this machine has other versions of the packages"
        )
    return job


def planned_inputs(wildcards, after=None):
    """A job also waits for the rule `after`, though a new job of that does not make it run again."""
    job = planned(wildcards)
    waits = after and not Path(job.folder).exists()
    first = [one.folder for one in WORKFLOW.jobs.values() if one.rule == after] if waits else []
    # All that a job rests on is part of its name, so dates do not matter unless a rerun is forced.
    forced = workflow.dag_settings.forcerun or workflow.dag_settings.forceall
    jobs = [path if forced or not Path(path).exists() else ancient(path) for path in job.upstream]
    return jobs + first + [ancient(path) for path in job.files]


def publication(study=None):
    """The folder of the job that puts one study, or else the selected ones, into results/."""
    names = [study] if study else WORKFLOW.selected
    job = (
        planning(WORKFLOW.publish, names, "publish_study", study) if study else WORKFLOW.publication
    )
    if workflow.is_main_process and stale(job.folder, names):
        shutil.rmtree(job.folder)
    return job.folder


def publication_of(wildcards):
    """What a published file needs. Snakemake goes by dates, so a new file marks one as outdated."""
    owners = [name for name in STUDIES if Path(wildcards.file).name.startswith(f"{name}_")]
    if Path(folder := publication(max(owners, key=len, default=None))).exists():
        return [ancient(folder)]
    (now := MEMORY.with_name("now")).write_text(str(time.time()))
    return [folder, str(now)]


def publishable():
    """A pattern for the paths under results/ that a run may write, less the user's inputs there."""
    inputs = json.loads(WORKFLOW.publication.arguments)["inputs"]
    taken = "".join(f"(?!{re.escape(path.removeprefix('./results/'))}$)" for path in inputs)
    page = r"report\.html|claims\.csv|run\.json"
    return f"{taken}({page}|(tables|figures)/({'|'.join(STUDIES)})_[^/]+)"


def command(job, output=True, threads=1, gpu=0, alone=False):
    # On a cluster the scheduler has chosen the card.
    variables = job_variables(LIBRARY, threads, gpu, [] if workflow.remote_exec else CARDS)
    entry = warm.LAUNCHER if gpu or alone or threads > 1 else warm.__name__
    words = ["env", *map("=".join, variables.items()), PYTHON, "-P", "-m", entry, job.script, "-"]
    request = f"{job.arguments}\n{json.dumps(job.files)}"
    return f"{shlex.join(words + [job.folder] * output)} <<< {shlex.quote(request)}"


def stage(
    name, mem_mb=2000, runtime=10, threads=1, gpu=False, alone=False, local=False, after=None
):
    """Define the rule `name`, whose jobs each call the script `name`.py and fill one folder.

    `mem_mb` and `runtime` (minutes) hold for a job that has no record of what it needed.
    `gpu`: it takes a card, if the run has any. `alone`: it is timed, so nothing runs beside it.
    `local`: it stays on a cluster's login node. `after`: a rule whose jobs all come first.
    """
    asks = {"machine": ALONE if alone else 1} | ({"gpu": GPU} if gpu else {})
    if alone and CLUSTER:
        asks["slurm_extra"] = "--exclusive"
    if gpu and GPU and WORKFLOW.config.gpu_partition:
        asks["slurm_partition"] = WORKFLOW.config.gpu_partition
    if short := name in GROUPABLE and runtime <= SHORT and not (alone or local or asks.get("gpu")):
        workflow.parent_groupids[f"short_{name}"] = "short"
    folder = directory(f"results/store/{name}/{{job}}")
    if name == "summarise":
        folder = report(
            folder, patterns=["tables/{name}.csv", "figures/{name}.png"], category="{job}"
        )

    rule:
        name:
            name
        input:
            lambda wildcards: planned_inputs(wildcards, after),
        output:
            folder,
        log:
            f"results/logs/{name}/{{job}}.log",
        benchmark:
            f"results/benchmarks/{name}/{{job}}.tsv"
        group:
            f"short_{name}" if short else None
        localrule: local
        conda:
            ENV
        threads: threads
        resources:
            **asks,
            mem_mb=lambda wildcards, attempt: grown(
                USAGE.mem_mb(planned(wildcards)) or mem_mb, attempt
            ),
            runtime=lambda wildcards, attempt: grown(
                USAGE.runtime(planned(wildcards)) or runtime, attempt, LONG
            ),
        params:
            command=lambda wildcards, threads, resources: command(
                planned(wildcards), True, threads, resources.get("gpu", 0), alone
            ),
        shell:
            RUN


def begin(running=True):
    """Tell the terminal what will run, and warm up if there are jobs enough to gain by it."""
    by_folder = {job.folder: job for job in WORKFLOW.jobs.values()}
    for job in workflow.dag.needrun_jobs(exclude_finished=False):
        if job.output and (ours := by_folder.get(str(job.output[0]))):
            STARTED.append((ours, job.resources.get("machine") == ALONE))
    WARNINGS.extend(WORKFLOW.warnings())  # only now are all the targets planned
    print(*WARNINGS, sep="\n", end="\n" * bool(WARNINGS), file=sys.stderr)
    announce(STARTED, USAGE, None if CLUSTER else workflow.cores, WARNINGS, not running)
    if running and len(STARTED) > 3 and sys.platform == "linux" and not (CLUSTER or CONDA):
        warm.start_server(job_variables(LIBRARY, 1, 0, []))


if workflow.output_settings.dryrun:
    atexit.register(lambda: workflow.dag is None or begin(running=False))


onstart:
    # Under its limit on submissions, Snakemake wakes once a second for each job that has finished.
    if not CLUSTER:
        workflow.scheduler.job_rate_limiter = None
    begin()


onsuccess:
    USAGE.add(job for job, _ in STARTED)


onerror:
    USAGE.add(job for job, _ in STARTED)

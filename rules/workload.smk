# Scheduling for all the rules above, so it is included last. docs/cluster.md describes it.
from workflow_lib.pipeline.workload import LONG, SHORT, groupable, growing

# These limit one machine, not a whole cluster. --resources overrides them.
for name, amount in {"machine": ALONE, "gpu": max(len(CARDS), 1)}.items():
    if name not in workflow.global_resources:
        workflow.register_resource(name, amount)


resource_scopes:
    machine="local",
    gpu="local",


GROUPABLE = groupable(WORKFLOW.jobs.values()) if CLUSTER else set()

for stage in workflow.rules:
    if stage.shellcmd != RUN:  # a rule of a workflow that imports this one
        continue
    asks = stage.resources
    asks.setdefault("machine", 1)
    fixed = {key: ask.value for key, ask in asks.items() if not ask.is_evaluable()}
    if CLUSTER and fixed.get("machine") == ALONE:
        asks.setdefault("slurm_extra", "--exclusive")
    elif stage.name in GROUPABLE and fixed.get("runtime", LONG) <= SHORT and not fixed.get("gpu"):
        stage.group = f"short_{stage.name}"
        workflow.parent_groupids[f"short_{stage.name}"] = "short"
    if "mem_mb" in asks:
        asks["mem_mb"] = growing(asks["mem_mb"].evaluate)
    if "runtime" in asks:
        asks["runtime"] = growing(asks["runtime"].evaluate, LONG)

"""Runs one job of every GPU stage on the simulated card: `python simulate.py`, in a work folder.

The jobs that they need run on the CPU, unless the folder's store has them.
"""

import json
import os
import sys
from pathlib import Path

import fakecuda

fakecuda.install()

from workflow_lib.pipeline.launch import launch  # noqa: E402
from workflow_lib.planning import STUDIES, plan_workflow  # noqa: E402

STUDIES = [name for name, study in STUDIES.items() if study.by_default]
CONFIG = {
    "scale": "smoke",
    "device": "cpu",
    "studies": [*STUDIES, "own_geometry", "speed_gpu"],
    "settings": {"mri": {"search": {"draws": 1}}},
}
JOBS = {job.folder: job for job in plan_workflow(CONFIG).jobs.values()}


def ensure(folder):
    if not Path(folder).exists():
        for needed in JOBS[folder].upstream:
            ensure(needed)
        launch(JOBS[folder].script, JOBS[folder].arguments, folder)


on_gpu = [job for job in JOBS.values() if "device" in json.loads(job.arguments)]
for job in {job.rule: job for job in reversed(on_gpu)}.values():
    if sys.argv[1:] and job.rule not in sys.argv[1:]:
        continue
    for folder in job.upstream:
        ensure(folder)
    out = Path(os.environ["FAKECUDA_LOG"]).with_name(f"{job.rule}-0")
    launch(job.script, json.dumps(json.loads(job.arguments) | {"device": "cuda"}), str(out))
    print("ran", job.rule)

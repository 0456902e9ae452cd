"""Planning and a job's start-up, each in a process of its own."""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from workflow_lib.data.splits import Samples, Splits
from workflow_lib.pipeline.environment import ROOT
from workflow_lib.studies.speed.cases import Build, Case, Clocked, Inputs, Peer

JOBS_A_REPEAT = 5  # of the study that is planned, roughly
PLAIN_SNAKEFILE = """
rule all:
    input: expand("last/{{job}}", job=range({pairs}))
rule last:
    input: "first/{{job}}"
    output: "last/{{job}}"
    shell: "true"
rule first:
    output: "first/{{job}}"
    shell: "true"
"""
PLAIN_JOB = """
import json, runpy, sys, pydantic
main = pydantic.validate_call(runpy.run_path(sys.argv[1])["main"])
main(sys.argv[3], resume=sys.argv[3], **json.loads(sys.argv[2]))
"""


def _run(command: list[str], folder: Path) -> Clocked:
    """The command's CPU time, its output, and its peak of resident memory."""
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        log.seek(0)
        output = log.read()
    if process.returncode:
        raise RuntimeError(f"a timed process failed:\n{output[-2000:]}")
    peak = usage.ru_maxrss * (1e-6 if sys.platform == "darwin" else 1024e-6)
    return Clocked(usage.ru_utime + usage.ru_stime, output, peak)


def planning(inputs: Inputs) -> Case:
    """A dry run. The baseline has as many jobs, but checks no settings and hashes no code."""
    changes = {"repeats": max(1, inputs.size // JOBS_A_REPEAT)}
    config = {"scale": "smoke", "studies": ["rhvae"], "settings": {"rhvae": changes}}
    (inputs.scratch / "config.json").write_text(json.dumps(config), encoding="utf-8")
    options = ["--dry-run", "--cores", "1"]
    ours = [sys.executable, "-m", "snakemake", "-s", str(ROOT / "Snakefile"), *options]
    ours += ["--configfile", "config.json"]

    def jobs(output: str) -> int:
        return int(re.findall(r"\ntotal +(\d+)", output)[-1])

    pairs = jobs(_run(ours, inputs.scratch).value) // 2
    (inputs.scratch / "plain.smk").write_text(PLAIN_SNAKEFILE.format(pairs=pairs), encoding="utf-8")
    plain = [sys.executable, "-m", "snakemake", "-s", "plain.smk", *options]

    def missing(output: str) -> float:
        return max(0, 2 * pairs - jobs(output))

    peers = {"bare Snakemake": Peer(lambda: _run(plain, inputs.scratch))}
    return Case(lambda: _run(ours, inputs.scratch), peers, missing)


def start_up(inputs: Inputs) -> Case:
    """A `train` job with next to no work. The baseline calls the same script without the launcher."""
    samples = Samples(np.eye(4, dtype=np.float32), np.arange(4))
    Splits(samples, samples).save(inputs.scratch)
    values = {
        "data": ".",
        "members": [{"name": "VAE", "settings": {}}],
        "training": {"epochs": 2},
        "seeds": [0],
        "device": "cpu",
    }
    script, losses = str(ROOT / "scripts" / "train.py"), []

    def job(*entry: str) -> Clocked:
        out = tempfile.mkdtemp(dir=inputs.scratch)
        run = _run([sys.executable, *entry, script, json.dumps(values), out], inputs.scratch)
        losses.append(np.load(Path(out, "losses.npy")))
        return run

    return Case(
        lambda: job("-m", "workflow_lib.pipeline.launch"),
        {"bare Python": Peer(lambda: job("-c", PLAIN_JOB))},
        lambda _: np.ptp(losses, axis=0).max(),
    )


CASES: dict[str, Build] = {"planning": planning, "job start-up": start_up}

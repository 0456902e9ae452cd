"""profiles/slurm on a real one-node cluster: `make test-slurm`."""

import json
import os
import subprocess
import sys
from itertools import combinations
from pathlib import Path

import pandas as pd
import pytest

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.slurm


def submit(folder, snakefile, *arguments):
    command = [sys.executable, "-m", "snakemake", "-s", snakefile, "-d", folder]
    command += ["--profile", "profiles/slurm", "--slurm-status-command", "squeue"]
    command += ["--slurm-init-seconds-before-status-checks", "2", "--slurm-no-account"]
    command += ["--seconds-between-status-checks", "2", *arguments]
    variables = os.environ | {"PYTHONPATH": f"{ROOT}:{os.environ.get('PYTHONPATH', '')}"}
    subprocess.run(command, cwd=ROOT, env=variables, check=True, timeout=600)


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    folder = tmp_path_factory.mktemp("probes")
    # This host has no GPU, like most login nodes.
    options = ("--config", "device=cuda", "studies=[clustering]")
    submit(folder, ROOT / "tests" / "probes" / "Snakefile", *options)
    return {
        path.parent.name.rsplit("-", 1)[0]: json.loads(path.read_text())
        for path in folder.glob("results/store/*/*/seen.json")
    }


def overlap(a, b):
    return a["began"] < b["ended"] and b["began"] < a["ended"]


def test_a_job_gets_its_rules_memory_time_and_threads(seen):
    job = seen["threaded"]["slurm"]
    assert (job["MinMemoryNode"], job["TimeLimit"], job["NumCPUs"]) == ("500M", "00:05:00", "2")
    assert seen["threaded"]["threads"] == {"torch": 2, "BLAS": 2, "ITK": 2}


def test_a_retry_gets_twice_as_much(seen):
    job = seen["flaky"]["slurm"]
    assert (job["MinMemoryNode"], job["TimeLimit"]) == ("1000M", "00:10:00")


def test_a_timing_job_has_the_node_to_itself_and_one_thread(seen):
    timed = seen["timed"]
    assert (timed["slurm"]["OverSubscribe"], timed["slurm"]["NumCPUs"]) == ("NO", "8")
    assert set(timed["threads"].values()) == {1}
    assert [name for name, job in seen.items() if "slurm" in job and overlap(job, timed)] == [
        "timed"
    ]


def test_gpu_jobs_get_a_card_each(seen):
    jobs = [seen[f"gpu{index}"] for index in range(3)]
    assert {job["CUDA_VISIBLE_DEVICES"] for job in jobs} <= {"0", "1"}
    for a, b in combinations(jobs, 2):
        assert not overlap(a, b) or a["CUDA_VISIBLE_DEVICES"] != b["CUDA_VISIBLE_DEVICES"]
    assert seen["short0"]["CUDA_VISIBLE_DEVICES"] == ""


def test_short_jobs_share_a_submission_and_downloads_stay_here(seen):
    assert len({seen[f"short{index}"]["slurm"]["JobId"] for index in range(3)}) == 1
    assert "slurm" not in seen["fetch"]


def test_a_study_gives_the_numbers_of_a_local_run(tmp_path, snakemake):
    options = ("--config", "scale=smoke", "studies=[clustering]", "device=cpu")
    options += ("settings={clustering: {repeats: 2}}",)
    submit(tmp_path / "cluster", ROOT / "Snakefile", *options)
    snakemake(tmp_path / "local", *options)
    there, here = (
        pd.read_csv(tmp_path / place / "results" / "tables" / "clustering_rows.csv")
        for place in ("cluster", "local")
    )
    assert set(there["seed"]) == {0, 1} and there.equals(here)

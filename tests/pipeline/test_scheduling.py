"""Cards, threads, timing jobs and retries, with the real rule files around toy scripts."""

import json
import os
import subprocess
import sys
from itertools import combinations
from pathlib import Path

import pytest

from workflow_lib.pipeline.environment import job_variables
from workflow_lib.pipeline.gpus import find_cards
from workflow_lib.pipeline.jobs import PlannedJob
from workflow_lib.pipeline.workload import groupable

ROOT = Path(__file__).parents[2]


@pytest.fixture
def two_cards(tmp_path, monkeypatch):
    (tool := tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho GPU-a; echo GPU-b\n")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return tool


def test_the_users_choice_of_cards_holds(two_cards, monkeypatch):
    assert find_cards() == ["GPU-a", "GPU-b"]
    for chosen, cards in (("3,1", ["3", "1"]), ("", []), ("-1", [])):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", chosen)
        assert find_cards() == cards
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    two_cards.write_text("#!/bin/sh\necho NVIDIA-SMI has failed; exit 9\n")
    assert find_cards() == []


def overlap(a, b):
    return a["began"] < b["ended"] and b["began"] < a["ended"]


def test_local_jobs_keep_to_their_cards_and_threads(tmp_path, snakemake, two_cards):
    snakefile = ROOT / "tests" / "probes" / "Snakefile"
    snakemake(
        tmp_path,
        "-s",
        snakefile,
        "--cores",
        "4",
        "--retries",
        "1",
        "--resources",
        "gpu=2",
        "--config",
        "seed=0",
    )
    seen = {
        path.parent.name.rsplit("-", 1)[0]: json.loads(path.read_text())
        for path in tmp_path.glob("results/store/*/*/seen.json")
    }
    on_gpu = [seen[f"gpu{index}"] for index in range(3)]
    assert {job["CUDA_VISIBLE_DEVICES"] for job in on_gpu} == {"GPU-a", "GPU-b"}
    for a, b in combinations(on_gpu, 2):
        assert not overlap(a, b) or a["CUDA_VISIBLE_DEVICES"] != b["CUDA_VISIBLE_DEVICES"]
    assert seen["short0"]["CUDA_VISIBLE_DEVICES"] == ""
    assert [name for name, job in seen.items() if overlap(job, seen["timed"])] == ["timed"]
    assert seen["threaded"]["threads"] == {"torch": 2, "BLAS": 2, "ITK": 2}
    assert seen["timed"]["threads"] == {"torch": 1, "BLAS": 1, "ITK": 1}


def test_two_runs_do_not_share_a_card(two_cards):
    code = (
        "import os\nfrom workflow_lib.pipeline.gpus import own_card\n"
        "with own_card(['a']):\n    print(os.environ['CUDA_VISIBLE_DEVICES'], flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([sys.executable, "-c", code], cwd=ROOT, text=True, **pipes) as first:
        assert first.stdout.readline() == "a\n"
        with subprocess.Popen([sys.executable, "-c", code], cwd=ROOT, text=True, **pipes) as second:
            assert "waiting for a GPU" in second.stdout.readline()
            first.kill()
            assert second.communicate("\n")[0] == "a\n"


def test_a_rule_that_needs_itself_is_not_grouped():
    chain = [("a", "1", []), ("b", "2", ["1"]), ("a", "3", ["2"]), ("b", "4", [])]
    rest = [("c", "5", ["3"]), ("c", "6", ["4"]), ("d", "7", ["5", "6"])]
    assert groupable([PlannedJob(rule, "", *job, {}, "") for rule, *job in chain + rest]) == {"c"}


def test_the_users_allocator_settings_override_ours(monkeypatch):
    monkeypatch.setenv("GLIBC_TUNABLES", "glibc.malloc.hugetlb=0")
    variables = job_variables("", 1, 0, [])
    tunables = dict(word.split("=") for word in variables["GLIBC_TUNABLES"].split(":"))
    assert tunables["glibc.malloc.hugetlb"] == "0" and "glibc.malloc.trim_threshold" in tunables


def test_a_card_that_torch_cannot_use_is_named_and_holds_no_job_back(
    tmp_path, snakemake, two_cards, monkeypatch
):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "GPU-a")
    output = snakemake(tmp_path, "-n", "--config", "scale=smoke", "studies=[clustering]")
    assert "cannot use it" in output and "+cu126" in output and "gpu=1" not in output


def test_one_setting_routes_every_gpu_job(tmp_path, snakemake):
    options = ("-n", "--jobs", "9", "--default-resources", "slurm_partition=cpu", "--config")
    output = snakemake(tmp_path, *options, "scale=smoke", "device=cuda", "gpu_partition=big")
    asks = [line for line in output.splitlines() if "resources:" in line and "partition" in line]
    assert sum("gpu=1" in line for line in asks) > 10
    assert all(("gpu=1" in line) == ("slurm_partition=big" in line) for line in asks)


def test_a_forked_job_is_like_a_fresh_one_and_ends_with_its_client(tmp_path):
    (tmp_path / "job.py").write_text(
        "import os, time, numpy\ndef main(wait: int = 0):\n"
        "    print(os.getpid(), numpy.random.rand(), os.environ['WORD'], flush=True)\n"
        "    time.sleep(wait)\n    raise SystemExit('refused')\n"
    )
    code = """
import os, subprocess, sys
from workflow_lib.pipeline import warm
warm.start_server({"OMP_NUM_THREADS": "1"})
for word, wait in (("a", 0), ("b", 600)):
    job = subprocess.Popen([sys.executable, "-m", warm.__name__, "job.py", f'{{"wait": {wait}}}'],
        env=os.environ | {"WORD": word}, stdout=subprocess.PIPE, text=True)
    line = job.stdout.readline().strip()
    job.kill() if wait else job.wait()
    print(line, job.wait(), repr(job.stdout.read()))  # the pipe closes only when the fork has ended
"""
    variables = os.environ | {"PYTHONPATH": str(ROOT)}
    done = subprocess.run(
        [sys.executable, "-c", code],
        cwd=tmp_path,
        env=variables,
        capture_output=True,
        text=True,
        timeout=300,
    )
    first, second = map(str.split, done.stdout.splitlines())
    assert first[2:] == ["a", "1", "''"] and second[2:] == ["b", "-9", "''"]
    assert first[1] != second[1] and done.stderr == "refused\n"

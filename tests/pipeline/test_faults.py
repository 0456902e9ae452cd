"""Kills, full disks, cut downloads, corrupt files and methods that fail."""

import hashlib
import json
import os
import signal
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import requests
import torch
from safetensors import SafetensorError

from workflow_lib.evaluation.claims import About, Claim, StudyRun
from workflow_lib.models.settings import ModelSettings
from workflow_lib.models.storage import load_codes, load_model, save_model
from workflow_lib.models.vae import VAE
from workflow_lib.pipeline.failures import Outcome
from workflow_lib.pipeline.launch import launch
from workflow_lib.report.section import Section

ROOT = Path(__file__).parents[2]
CLAIM = Claim(text="", source="", published="", quantity="x", above=0)
ABOUT = About(name="toy", title="Toy", description="", claims={"positive": CLAIM})
STUDY = StudyRun(about=ABOUT, scale="paper", settings={}, reductions={}, limits=[], data=[])
HEADER = """
import errno, os, resource, signal
from pathlib import Path
import numpy as np
from workflow_lib.evaluation.claims import StudyRun
from workflow_lib.methods import own_code
from workflow_lib.pipeline.failures import Survivors
"""
FIT = """
def main(out, x: float):
    np.save(out / "x.npy", x)
    if x < 0:
        raise FloatingPointError("it diverged")
"""
SCORE = """
def main(out, models: Survivors[Path], context):
    from workflow_lib.evaluation.rows import Rows
    rows = Rows(context)
    for model in models:
        rows.add("m", {"x": np.load(model / "x.npy")})
    rows.save(out)
"""
SUMMARISE = """
def main(out, study: StudyRun, runs: list[Path], shown: Path | None):
    from workflow_lib.evaluation.rows import read_rows
    from workflow_lib.report.writer import write_section
    rows = read_rows(runs)
    with write_section(out, study, rows) as section:
        section.finding(f"mean {rows['value'].mean()}")
        section.claim("positive", rows["value"])
"""


@pytest.fixture
def job(tmp_path, monkeypatch):
    """Run `code` as a job of `rule`; returns its folder."""
    monkeypatch.chdir(tmp_path)

    def run(rule, code, label="a", **arguments):
        Path(f"{rule}.py").write_text(HEADER + code)
        folder = f"results/store/{rule}/{label}-0123"
        launch(f"{rule}.py", json.dumps(arguments), folder)
        return folder

    return run


def scored(job, seed, *values):
    models = [job("fit", FIT, f"s{seed}m{index}", x=x) for index, x in enumerate(values)]
    return job("score", SCORE, f"s{seed}", models=models, context={"dataset": "d", "seed": seed})


def summary(job, runs, shown=None):
    folder = Path(job("summarise", SUMMARISE, study=STUDY.model_dump(), runs=runs, shown=shown))
    return Section.load(folder), pd.read_csv(folder / "tables" / "toy_rows.csv")


def test_a_diverged_job_becomes_a_row_and_forbids_a_verdict(job):
    runs = [scored(job, 0, 2, 2.1), scored(job, 1, -1, 1.9), scored(job, 2, -1)]
    assert [Outcome.load(Path(run)).failed for run in runs] == [False, False, True]
    assert not Path("results/store/fit/s2m0-0123/x.npy").exists()
    section, rows = summary(job, runs)
    assert section.findings == ["mean 2.0"]
    assert section.failures == ["fit s1m0: it diverged", "fit s2m0: it diverged"]
    assert rows.loc[rows["measure"] == "not run", "seed"].tolist() == [1, 2]
    assert section.claims[0].verdict == "inconclusive"  # the survivors alone would reproduce it


@pytest.mark.parametrize("values", [[-1], [-1, 3]])
def test_a_section_is_written_when_too_little_is_left(job, values):
    runs = [scored(job, seed, x) for seed, x in enumerate(values)]
    section, rows = summary(job, runs, shown=runs[0])
    assert "Too many jobs" in section.findings[0] and section.claims[0].verdict == "not run"
    assert section.failures == ["fit s0m0: it diverged"] and len(rows) == len(values)


def test_a_list_is_shortened_only_if_its_script_allows_it(job):
    models = [job("fit", FIT, str(x), x=x) for x in (1, -1)]
    folder = job("pair", "def main(out, models: list[Path]):\n    1 / 0", models=models)
    assert Outcome.load(Path(folder)).failed


@pytest.mark.parametrize(
    ("statement", "error"),
    [
        ("{}['bug']", KeyError),
        ("with own_code(Path('m.py')): Path('/dev/full').write_text('x')", OSError),
        ("with own_code(Path('m.py')): bytes(2**60)", MemoryError),
        ("with own_code(Path('m.py')): __import__('torch').empty(2**50)", RuntimeError),
        ("with own_code(Path('m.py')): raise KeyboardInterrupt", KeyboardInterrupt),
    ],
)
def test_a_fault_or_a_bug_is_no_outcome(job, statement, error):
    with pytest.raises(error):
        job("step", f"def main(out):\n    (out / 'half').touch()\n    {statement}")
    assert not list(Path("results/store/step").iterdir())


@pytest.mark.parametrize(
    ("fault", "status"),
    [
        ("os.kill(os.getpid(), signal.SIGKILL)", -signal.SIGKILL),
        ("resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))", 1),
    ],
)
def test_a_cut_write_leaves_nothing_that_a_rerun_trusts(job, fault, status):
    code = (
        "def main(out):\n    np.save(out / 'a', 1)\n    {}\n    np.save(out / 'b', np.ones(9999))"
    )
    Path("step.py").write_text(HEADER + code.format(fault))
    folder = Path("results/store/step/a-0123")
    command = [sys.executable, "-m", "workflow_lib.pipeline.launch", "step.py", "{}", folder]
    cut = subprocess.run(command, env=os.environ | {"PYTHONPATH": str(ROOT)}, capture_output=True)
    assert cut.returncode == status and not folder.exists()
    job("step", code.format("pass"))
    assert list(folder.parent.iterdir()) == [folder] and (folder / "b.npy").stat().st_size > 79_000


def test_a_corrupt_file_is_named_and_blames_no_method(job):
    model = job("fit", FIT, x=1)
    Path(model, "x.npy").write_bytes(b"")
    code = "def main(out, model: Path):\n    with own_code(model): np.load(model / 'x.npy')"
    with pytest.raises(SystemExit, match=f"{model}/x.npy is missing or corrupt; delete {model} "):
        job("use", code, model=model)


def test_loading_a_model_runs_no_code_from_it(tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    save_model(VAE(ModelSettings(latent_dim=2), (3,), 0), tmp_path)
    torch.save(Trap(), tmp_path / "model.safetensors")
    np.savez(tmp_path / "codes.npz", codes=np.array([Trap()]), labels=[0])
    for load in (load_model, load_codes):
        with pytest.raises((ValueError, SafetensorError)):
            load(tmp_path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("announced", "md5", "error"),
    [
        (True, None, requests.RequestException),
        (False, hashlib.md5(b"x" * 2000).hexdigest(), ValueError),
    ],
)
def test_a_cut_download_leaves_nothing(tmp_path, monkeypatch, announced, md5, error):
    sizes = [2000, 1000]

    class Server(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            if announced:
                self.send_header("Content-Length", "2000")
            self.end_headers()
            self.wfile.write(b"x" * sizes.pop())

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Server) as server:
        threading.Thread(
            target=lambda: [server.handle_request() for _ in "ab"], daemon=True
        ).start()
        file = {"name": "f", "url": f"http://127.0.0.1:{server.server_port}/f", "md5": md5}
        call = (str(ROOT / "scripts/download.py"), json.dumps({"file": file}), str(tmp_path / "f"))
        with pytest.raises(error):
            launch(*call)
        assert not list(tmp_path.iterdir())
        launch(*call)
    assert (tmp_path / "f" / "file").read_bytes() == b"x" * 2000

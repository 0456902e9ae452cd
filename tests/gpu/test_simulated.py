"""Every GPU stage keeps to a card's rules, on a simulated one that does the CPU's arithmetic."""

import os
import re
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
PLANTED = """
import fakecuda, torch
fakecuda.install()
from workflow_lib.models.settings import ModelSettings, TrainingSettings
from workflow_lib.models.trainer import train
from workflow_lib.models.vae import VAE

infer = VAE.infer
def faulty(self, x):
    x.sum().item()  # waits for the host, which a graph cannot
    return infer(self, x + torch.zeros(3))  # a tensor that stayed on the CPU
VAE.infer = faulty
model = VAE(ModelSettings(hidden=(4,)), (3,), 0)
train(model, torch.rand(8, 3).cuda(), TrainingSettings(epochs=4, batch_size=8), 0)
"""


def simulate(folder, *arguments):
    """The program's output, and the rules that it broke."""
    (log := folder / "log").touch()
    variables = {"FAKECUDA_LOG": str(log), "PYTHONPATH": f"{HERE}:{ROOT}", "OMP_NUM_THREADS": "1"}
    done = subprocess.run(
        [sys.executable, *arguments],
        cwd=folder,
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout, re.findall(r"(?m)^(?:ERROR|CAPTURE).*", log.read_text())


def test_every_gpu_stage_runs_and_breaks_no_rule(tmp_path):
    output, broken = simulate(tmp_path, HERE / "simulate.py")
    rules = "".join(file.read_text() for file in (ROOT / "rules").iterdir())
    assert set(re.findall(r"(?m)^ran (\w+)", output)) == set(
        re.findall(r'stage\("(\w+)".*gpu=True', rules)
    )
    assert not broken and not list(tmp_path.glob("*/failures.json"))


def test_planted_faults_are_found(tmp_path):
    broken = "\n".join(simulate(tmp_path, "-c", PLANTED)[1])
    assert "CAPTURE sync item" in broken and "mixes devices" in broken

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

ROOT = Path(__file__).parents[1]
torch.set_num_threads(1)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def snakemake():
    """Run the workflow in `folder`; returns its output, and checks the exit status."""

    def run(folder, *arguments, root=ROOT, succeeds=True):
        command = [sys.executable, "-m", "snakemake", "-s", root / "Snakefile", "-d", folder]
        result = subprocess.run(
            [*command, "--cores", "2", *arguments],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            cwd=root,
            env=os.environ | {"PYTHONPATH": str(root)},
        )
        assert (result.returncode == 0) == succeeds, result.stdout[-4000:]
        return result.stdout

    return run

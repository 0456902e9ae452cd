"""Record when a job ran, and what it was given."""

import json
import os
import subprocess
import time
from pathlib import Path


def main(out: Path, seconds: float = 0, threads: bool = False, fails_once: bool = False):
    if fails_once and not Path("failed once").exists():
        Path("failed once").touch()
        raise MemoryError
    seen = {"began": time.time(), "CUDA_VISIBLE_DEVICES": os.environ.get("CUDA_VISIBLE_DEVICES")}
    if threads:
        import SimpleITK
        import threadpoolctl
        import torch

        seen["threads"] = {
            "torch": torch.get_num_threads(),
            "BLAS": max(pool["num_threads"] for pool in threadpoolctl.threadpool_info()),
            "ITK": SimpleITK.ProcessObject.GetGlobalDefaultNumberOfThreads(),
        }
    if "SLURM_JOB_ID" in os.environ:
        query = ["scontrol", "show", "job", os.environ["SLURM_JOB_ID"]]
        words = subprocess.check_output(query, text=True).split()
        seen["slurm"] = dict(word.split("=", 1) for word in words if "=" in word)
    time.sleep(seconds)
    (out / "seen.json").write_text(json.dumps(seen | {"ended": time.time()}))

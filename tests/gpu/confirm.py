"""`make test-gpu`: all that a card must confirm, offline. Writes results/gpu.json, to commit."""

import json
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

from workflow_lib.cli.running import snakemake_command
from workflow_lib.pipeline.environment import ROOT
from workflow_lib.planning import STUDIES
from workflow_lib.runtime import describe_device, describe_versions, resolve_device

OFFLINE = [name for name, study in STUDIES.items() if study.by_default or study.about.own]
TIMINGS = r"seconds|\bms\b|µs|MB"


def call(command):
    done = subprocess.run(
        command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    return {
        "passed": not done.returncode,
        "end": done.stdout.splitlines()[-30 if done.returncode else -1 :],
    }


def run(folder, device, scale, studies):
    config = [f"device={device}", f"scale={scale}", f"studies=[{','.join(studies)}]"]
    return call(snakemake_command(["-d", str(folder), "--keep-going", "--config", *config]))


def compare(here, there):
    """Training is chaotic and bfloat16 is coarse, so gaps are recorded, and only rows must match."""
    if not (here.exists() and there.exists()):
        return {"passed": False}
    ours, theirs = (pd.read_csv(file) for file in (here, there))
    if not ours[["method", "measure"]].equals(theirs[["method", "measure"]]):
        return {
            "passed": False,
            "only on the card": sorted(set(theirs.measure) - set(ours.measure)),
        }
    gaps = (ours.value - theirs.value).abs() / np.maximum(ours.value.abs(), theirs.value.abs())
    gaps = gaps[~ours.measure.str.contains(TIMINGS)].fillna(0)
    return {
        "passed": bool(ours.value.isna().equals(theirs.value.isna()) and gaps.median() < 0.05),
        "median relative gap": gaps.median(),
        "largest gaps": gaps.groupby(ours.measure).max().nlargest(3).to_dict(),
    }


def main(device="cuda"):
    began, card = time.monotonic(), describe_device(resolve_device(device))
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor() as pool:
        cpu, gpu = (Path(scratch, name) for name in ("cpu", "gpu"))
        parts = {
            "tests": pool.submit(
                call, [sys.executable, "-m", "pytest", "-q", "tests/gpu/test_card.py"]
            ),
            "smoke on the CPU": pool.submit(run, cpu, "cpu", "smoke", OFFLINE),
            "smoke on the card": pool.submit(run, gpu, device, "smoke", OFFLINE),
        }
        checks = {name: part.result() for name, part in parts.items()}
        for name in OFFLINE:
            checks[name] = compare(*(f / f"results/tables/{name}_rows.csv" for f in (cpu, gpu)))
        checks["speed_gpu"] = run(gpu, device, "reference", ["speed_gpu"])  # last, as it is timed
        tables = sorted(gpu.glob("results/tables/speed_gpu_*.md"))
        speed = {table.stem: table.read_text().splitlines() for table in tables}
    record = {
        "commit": subprocess.getoutput("git rev-parse --short HEAD 2>&-"),
        "machine": f"{card}; {describe_versions()}",
        "seconds": round(time.monotonic() - began),
        "checks": checks,
        "speed": speed,
    }
    (ROOT / "results" / "gpu.json").write_text(
        json.dumps(record, indent=1, ensure_ascii=False) + "\n"
    )
    failed = [name for name, check in checks.items() if not check["passed"]]
    print(f"Wrote results/gpu.json. Failed: {', '.join(failed) or 'nothing'}.")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())

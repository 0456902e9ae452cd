"""Copy the studies' main results to results/reference/, with what made them."""

import json
import shlex
import subprocess
from pathlib import Path
from typing import Any

from workflow_lib.pipeline.environment import ROOT
from workflow_lib.pipeline.failures import behind
from workflow_lib.pipeline.jobs import RESULTS
from workflow_lib.pipeline.publication import made_at
from workflow_lib.pipeline.usage import OWN
from workflow_lib.report.record import Published
from workflow_lib.report.reference import export
from workflow_lib.report.section import Section


def main(sections: list[Path], config: dict[str, Any], code: dict[str, tuple[str, str]]) -> None:
    """`code` has each rule's script, and the hash of that."""
    commit = subprocess.getoutput(f"git -C {shlex.quote(str(ROOT))} rev-parse --short HEAD 2>&-")
    for section in sections:
        jobs = behind(section)
        used = [json.loads((job / OWN).read_bytes()) for job in (section, *jobs)]
        scripts = sorted({code[job.parent.name] for job in jobs})
        origin = {
            "commit": commit,
            "CPU seconds": round(sum(one["cpu_time"] for one in used)),
            "peak MB": round(max(one["max_rss"] for one in used)),
            "code": {script: digest[:12] for script, digest in scripts},
        }
        study = Published(Section.load(section), section, made_at(section), config)
        export(study, origin, Path(RESULTS, "reference"))

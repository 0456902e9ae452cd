"""`latentbench stale`: which reference results today's code might no longer give."""

import json
from collections.abc import Iterator

from workflow_lib.pipeline.config import Config, ConfigError, validated
from workflow_lib.pipeline.stages import Stages
from workflow_lib.planning import REFERENCES, SCRIPTS, STUDIES
from workflow_lib.settings import flattened, shareable


def states() -> Iterator[tuple[str, str]]:
    """For each study, "current", or what differs from the code and settings that it recorded."""
    stages = Stages(SCRIPTS)
    for name, study in STUDIES.items():
        if not (file := REFERENCES / name / "run.json").exists():
            yield name, "no reference"
            continue
        record = json.loads(file.read_bytes())
        if "origin" not in record:
            yield name, "stale: it does not record its code"
            continue
        changed = [
            script
            for script, digest in record["origin"]["code"].items()
            if script not in stages.paths or not stages.hash(script).startswith(digest)
        ]
        try:
            now = flattened(shareable(study.configure(validated(Config, record["config"]))))
        except ConfigError:
            now = {}
        changed += ["its settings"] * (now != record["studies"][name]["settings"])
        yield name, f"stale: {', '.join(changed)} changed" if changed else "current"

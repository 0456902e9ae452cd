"""Copy the studies' main results to results/reference/."""

from pathlib import Path
from typing import Any

from workflow_lib.pipeline.jobs import RESULTS
from workflow_lib.report.reference import export


def main(sections: list[Path], config: dict[str, Any]) -> None:
    for section in sections:
        export(section, config, Path(RESULTS, "reference"))

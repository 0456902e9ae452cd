"""Gather the studies' sections into results/."""

import shutil
from pathlib import Path
from typing import Any

from workflow_lib.evaluation.claims import About
from workflow_lib.pipeline.jobs import RESULTS, STORE
from workflow_lib.report.page import publish


def main(
    out: Path, sections: list[Path], skipped: list[About], config: dict[str, Any], template: Path
) -> None:
    for earlier in Path(STORE, "publish").glob("all-*"):  # no longer what results/ holds
        shutil.rmtree(earlier)
    publish(Path(RESULTS), sections, skipped, config, template)

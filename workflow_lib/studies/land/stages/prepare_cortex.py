"""Read the cortex cells into splits of their most variable genes."""

import json
from pathlib import Path

from workflow_lib.data.cortex import read_cortex
from workflow_lib.data.sources import DOWNLOADED


def main(out: Path, table: Path, genes: int, log_counts: bool) -> None:
    splits, names = read_cortex(table / DOWNLOADED if table.is_dir() else table, genes, log_counts)
    splits.save(out)
    (out / "types.json").write_text(json.dumps(names), encoding="utf-8")

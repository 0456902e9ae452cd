"""`latentbench clean`: prune the store of what the present config no longer uses."""

import shutil
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from snakemake.cli import parse_config
from snakemake.common.configfile import load_configfile

from workflow_lib.pipeline.checksums import MEMORY, SEAL, remembered, sealed
from workflow_lib.pipeline.config import ConfigError
from workflow_lib.pipeline.environment import CONDA_FILE
from workflow_lib.pipeline.failures import behind
from workflow_lib.pipeline.jobs import RESULTS, STORE
from workflow_lib.pipeline.publication import MODELS, Ledger
from workflow_lib.planning import plan_workflow
from workflow_lib.settings import merged


def read_config(files: Iterable[Path], changes: list[str]) -> dict[str, Any]:
    """The config as Snakemake would put it together."""
    values: dict[str, Any] = {}
    for part in (*(load_configfile(str(file)) for file in files), parse_config(changes)):
        values = merged(values, part)
    return values


def unused(values: Mapping[str, Any]) -> list[Path]:
    """Stored jobs outside the plan, and the remains of killed ones. Users' own files stay."""
    with remembered(MEMORY):
        plans = [plan_workflow(values, False, conda) for conda in (None, CONDA_FILE)]
    jobs = [job for plan in plans for job in plan.jobs.values()]
    used = {Path(job.folder).resolve() for job in jobs}
    used |= {folder.with_name(f".resume-{folder.name}") for folder in used}
    used |= {
        folder for job in jobs for file in job.files for folder in Path(file).resolve().parents
    }
    used |= {Path(file).resolve() for job in jobs for file in job.files}

    def only_ours(folder: Path) -> bool:
        if folder.name.startswith((".partial-", ".resume-")):
            return True
        ours = {*sealed(folder), folder / SEAL, folder / ".snakemake_timestamp"}
        return (folder / SEAL).exists() and all(f in ours or f.is_dir() for f in folder.rglob("*"))

    stored = sorted(Path(STORE).glob("*/*/"))
    return [folder for folder in stored if folder.resolve() not in used and only_ours(folder)]


def clean_store(values: Mapping[str, Any], delete: bool, everything: bool) -> None:
    if delete and any(Path(".snakemake", "locks").glob("*")):
        sys.exit("a run is at work here; after a killed one, use `latentbench run --unlock`")
    try:
        folders = unused(values)
    except ConfigError as error:
        sys.exit(str(error))
    for name, entry in () if everything else Ledger.load().studies.items():
        if spared := {entry.section, *behind(entry.section)}.intersection(folders):
            print(
                f"Keeping {len(spared)} unused jobs behind the report's {name}; --all takes them too."
            )
            folders = [folder for folder in folders if folder not in spared]
    total = 0.0
    for folder in folders:
        total += (size := sum(file.lstat().st_size for file in folder.rglob("*")) / 1e6)
        print(f"{size:8.1f} MB  {folder}")
    summary = f"{len(folders)} unused jobs, {total:,.0f} MB"
    if not delete:
        print(summary + ". `latentbench clean --delete` removes them." * bool(folders))
        return
    for folder in folders:
        shutil.rmtree(folder)
        for kind, suffix in (("logs", ".log"), ("benchmarks", ".tsv")):
            Path(RESULTS, kind, folder.parent.name, folder.name + suffix).unlink(missing_ok=True)
    gone = {folder.resolve() for folder in folders}
    for link in MODELS.glob("*/*/*"):
        if link.is_symlink() and link.resolve() in gone:
            link.unlink()
    print(f"Removed {summary}. The report, tables and figures stay.")

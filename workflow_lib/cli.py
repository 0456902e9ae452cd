"""The `latentbench` command: it finds the workflow's files and hands over to Snakemake."""

import argparse
import os
import re
import shutil
import sys
from importlib import metadata
from pathlib import Path

from workflow_lib.pipeline.environment import ROOT
from workflow_lib.planning import STUDIES
from workflow_lib.studies.shared.describing import describe

SNAKEFILE = ROOT / "Snakefile"
CONFIG, PROFILE = Path("config.yaml"), Path("profiles/slurm/config.yaml")


def init() -> None:
    """Write a commented config.yaml and a SLURM profile here; files that exist are kept."""
    for path in (CONFIG, PROFILE):
        if path.exists():
            print(f"kept {path}, which exists")
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(ROOT / path, path)
        print(f"wrote {path}")
    print("next: latentbench run --config scale=smoke")


def snakemake_command(options: list[str]) -> list[str]:
    """Snakemake's command line: this folder's config and all cores, unless `options` differ."""
    defaults = ["--configfile", str(CONFIG)] if CONFIG.exists() else []
    chosen = any(re.match(r"-[cje]|--(cores|jobs|profile|executor)(=|$)", word) for word in options)
    if not (chosen or "SNAKEMAKE_PROFILE" in os.environ):
        defaults += ["--cores", "all"]
    return [sys.executable, "-P", "-m", "snakemake", *defaults, "-s", str(SNAKEFILE), *options]


def main() -> None:
    if sys.argv[1:2] == ["run"]:
        os.execv(sys.executable, snakemake_command(sys.argv[2:]))
    parser = argparse.ArgumentParser(
        prog="latentbench", description="Benchmarks of latent geometry."
    )
    parser.add_argument("--version", action="version", version=metadata.version("latentbench"))
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("init", help=init.__doc__)
    commands.add_parser("run", help="Run the workflow here; all options go to Snakemake.")
    listing = commands.add_parser("settings", help="List the studies, or one study's settings.")
    listing.add_argument("study", nargs="?", choices=list(STUDIES))
    arguments = parser.parse_args()
    if arguments.command == "init":
        init()
    elif arguments.study:
        print(*describe(STUDIES[arguments.study]), sep="\n")
    else:
        print(*(f"{name}: {study.about.title}" for name, study in STUDIES.items()), sep="\n")

"""The `latentbench` command. Each subcommand imports only what it needs."""

import argparse
import json
import os
import shutil
import sys
from importlib import metadata
from pathlib import Path

from workflow_lib.pipeline.environment import ROOT

SNAKEFILE = ROOT / "Snakefile"
CONFIG, PROFILE = Path("config.yaml"), Path("profiles/slurm/config.yaml")
SCHEMA = Path("config.schema.json")


def init(arguments: argparse.Namespace) -> None:
    """Write a commented config.yaml, its schema and a SLURM profile; files that exist are kept."""
    for path in (CONFIG, SCHEMA, PROFILE):
        if path.exists():
            print(f"kept {path}, which exists")
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(ROOT / path, path)
        print(f"wrote {path}")
    print("next: latentbench run --config scale=smoke")


def settings(arguments: argparse.Namespace) -> None:
    """List the studies, or one study's settings."""
    from workflow_lib.cli.describing import settings_of
    from workflow_lib.pipeline.config import unknown
    from workflow_lib.planning import STUDIES

    if arguments.study is None:
        print(*(f"{name}: {study.about.title}" for name, study in STUDIES.items()), sep="\n")
    elif arguments.study in STUDIES:
        for key, meaning, value in settings_of(STUDIES[arguments.study]):
            print(f"{key}: {meaning}\n    {value}")
    else:
        sys.exit(unknown("study", arguments.study, STUDIES))


def schema(arguments: argparse.Namespace) -> None:
    """Print the config's JSON schema, which gives editors completion."""
    from workflow_lib.cli.describing import config_schema

    print(json.dumps(config_schema(), ensure_ascii=False, separators=(",", ":")))


def clean(arguments: argparse.Namespace) -> None:
    """List the stored jobs that the present config no longer uses; --delete removes them."""
    from workflow_lib.cli.cleaning import clean_store, read_config

    files = [file.absolute() for file in arguments.configfile or [CONFIG] * CONFIG.exists()]
    os.chdir(arguments.directory)
    clean_store(
        read_config([ROOT / CONFIG, *files], arguments.config), arguments.delete, arguments.all
    )


def stale(arguments: argparse.Namespace) -> None:
    """Say which reference results come from other code or settings than today's."""
    from workflow_lib.cli.references import states

    for name, state in states():
        print(f"{name}: {state}")


def main() -> None:
    if sys.argv[1:2] == ["run"]:
        from workflow_lib.cli.running import run

        sys.exit(run(sys.argv[2:]))
    parser = argparse.ArgumentParser(
        prog="latentbench", description="Benchmarks of latent geometry."
    )
    parser.add_argument("--version", action="version", version=metadata.version("latentbench"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    commands.add_parser("run", help="Run the studies here, and write results/report.html.")
    for action in (init, settings, clean, schema, stale):
        command = commands.add_parser(
            action.__name__, help=action.__doc__, description=action.__doc__
        )
        command.set_defaults(action=action)
    commands.choices["settings"].add_argument("study", nargs="?")
    command = commands.choices["clean"]
    command.add_argument("--delete", action="store_true", help="remove what is listed")
    command.add_argument("--all", action="store_true", help="also the jobs behind the report")
    command.add_argument("-d", "--directory", default=".", metavar="FOLDER", help="as for run")
    command.add_argument("--config", nargs="+", default=[], metavar="KEY=VALUE", help="as for run")
    command.add_argument("--configfile", nargs="+", type=Path, metavar="FILE", help="as for run")
    arguments = parser.parse_args()
    try:
        arguments.action(arguments)
    except OSError as error:
        sys.exit(f"{error.filename or Path.cwd()}: {error.strerror}")

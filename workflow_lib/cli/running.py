"""`latentbench run`: Snakemake behind a short account of what it does."""

import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from workflow_lib.cli import CONFIG, SNAKEFILE
from workflow_lib.cli.terminal import Terminal
from workflow_lib.pipeline.config import unknown
from workflow_lib.pipeline.progress import LISTENER, Agenda

SHOW = "--show-snakemake"
# With these options, Snakemake's own output is what was asked for.
VERBOSE = re.compile(rf"({SHOW}|-p|--printshellcmds|--verbose|--debug.*)$")
POLLING = 0.25  # seconds
HELP = f"""\
usage: latentbench run [TARGET ...] [--config KEY=VALUE ...] [options]

Runs the studies of config.yaml, and writes results/report.html. Finished jobs are never repeated.

targets:
  (none)                   the configured studies
  STUDY                    one study; `latentbench settings` lists them
  results/tables/FILE      a table or figure by its path, with the study that makes it

options:
  --config KEY=VALUE ...   change the config for this run; give targets before it
      scale=smoke          a check; laptop is a first look, reference and paper settle claims
      studies=[a,b]        the studies to run
      device=cpu           or cuda, or auto
      data_dir=FOLDER      where the full data sets lie; else they are downloaded
  --configfile FILE        read FILE in place of config.yaml
  --cores N                use N cores (default: all)
  --directory FOLDER       put results/ there
  --profile profiles/slurm run on a cluster
  --dry-run                list the jobs and their expected time, and run none
  {SHOW}         print Snakemake's own output, which is always in .snakemake/log/

Any other option goes to Snakemake: see `python -m snakemake --help`.

examples:
  latentbench run --config scale=smoke
  latentbench run geodesics --config scale=reference"""


def snakemake_command(options: list[str]) -> list[str]:
    """Snakemake's command line: this folder's config and all cores, unless `options` differ."""
    defaults = ["--configfile", str(CONFIG)] if CONFIG.exists() else []
    chosen = any(re.match(r"-[cje]|--(cores|jobs|profile|executor)(=|$)", word) for word in options)
    if not (chosen or "SNAKEMAKE_PROFILE" in os.environ):
        defaults += ["--cores", "all"]
    return [sys.executable, "-P", "-m", "snakemake", *defaults, "-s", str(SNAKEFILE), *options]


def run(options: list[str]) -> int:
    """Returns the exit status."""
    if {"-h", "--help"} & set(options):
        print(HELP)
        return 0
    elsewhere = any(re.match(r"-d|--directory", word) for word in options)
    if not (elsewhere or os.access(".", os.W_OK)):
        sys.exit(f"{Path.cwd()} is read-only: run in another folder, or add --directory FOLDER")
    command = snakemake_command([word for word in options if word != SHOW])
    if any(map(VERBOSE.match, options)):
        os.execv(sys.executable, command)
    with tempfile.TemporaryDirectory() as scratch:
        agenda, output = Path(scratch, "agenda.json"), Path(scratch, "output")
        with output.open("w") as log:
            variables = os.environ | {LISTENER: str(agenda)}
            snakemake = subprocess.Popen(command, stdout=log, stderr=log, env=variables)
        # Snakemake gets a terminal's Ctrl-C itself, and needs time to stop its jobs.
        stopped = threading.Event()
        signal.signal(signal.SIGINT, lambda *_: stopped.set())
        signal.signal(signal.SIGTERM, lambda *_: snakemake.terminate())
        while snakemake.poll() is None and not agenda.exists():
            time.sleep(POLLING)
        if not agenda.exists():  # it ran no job: a mistake, or all is done
            return _explain(output.read_text(errors="replace"), snakemake.returncode)
        terminal = Terminal(Agenda.model_validate_json(agenda.read_bytes()))
        if terminal.agenda.dry:
            status = snakemake.wait()
            _explain(output.read_text(errors="replace"), status)
            if terminal.agenda.tasks and not status:
                terminal.before()
            return status
        terminal.before()
        with terminal.during() as update:
            while snakemake.poll() is None:
                update()
                time.sleep(POLLING)
        if stopped.is_set() and snakemake.returncode:
            terminal.say("Stopped. Finished jobs are kept, so running again goes on from here.")
        elif snakemake.returncode:
            terminal.failed(output.read_text(errors="replace"))
        else:
            terminal.after()
    return snakemake.returncode


def _explain(output: str, status: int) -> int:
    """Pass on what Snakemake said, less its routine lines."""
    if missing := re.search(r"No rule to produce (\S+)", output):
        from workflow_lib.planning import STUDIES

        sys.exit(unknown("study or file", missing[1], STUDIES))
    routine = (
        r"(Using workflow specific|Config file .* is extended|Assuming unres|host:|Building DAG"
        r'|WorkflowError in file|  File ".*common.smk"|\s*SNAKEMAKE\n=+(\n  .*)+).*\n'
    )
    output = re.sub(
        r"Nothing to be done.*", "Nothing to be done: the results are up to date.", output
    )
    print(re.sub(f"(?m)^{routine}", "", output), end="", file=sys.stderr if status else sys.stdout)
    return status

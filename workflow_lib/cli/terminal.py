"""What the terminal shows before, during and after a run."""

import re
import textwrap
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn
from rich.table import Column

from workflow_lib.pipeline.jobs import RESULTS, final_name
from workflow_lib.pipeline.progress import Agenda, Task
from workflow_lib.pipeline.publication import KEPT, Ledger
from workflow_lib.report.section import Section
from workflow_lib.runtime import duration

QUIET = 30  # seconds between plain lines, where there is no terminal
FINDINGS = 6  # shown in all, but at least one a study
LOG_LINES = 12
PRIOR = 30  # seconds of work for which the records count as much as the pace so far


class Terminal:
    def __init__(self, agenda: Agenda) -> None:
        self.agenda, self.began = agenda, time.monotonic()
        self.console = Console(markup=False, highlight=False, emoji=False)
        # With --forceall, a folder from an earlier run is no sign of progress.
        self._earlier = {task.folder: _born(task) for task in agenda.tasks}

    def say(self, text: str, style: str = "", indent: str = "") -> None:
        text = re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)  # users' text moves no cursor
        lines = textwrap.wrap(
            text,
            min(self.console.width, 100),
            initial_indent=indent,
            subsequent_indent=indent,
            break_long_words=False,
            break_on_hyphens=False,
        )
        self.console.print("\n".join(lines), style=style, soft_wrap=True)

    def before(self) -> None:
        agenda = self.agenda
        for warning in agenda.warnings:
            self.say(warning, "yellow")
        count, unknown = len(agenda.tasks), sum(task.seconds is None for task in agenda.tasks)
        studies = f" for {', '.join(agenda.studies)}" if agenda.studies else ""
        verb = "A run would have" if agenda.dry else "Running"
        self.say(f"{verb} {count} job{'s' * (count != 1)}{studies}.", "bold")
        cores = agenda.cores
        where = f"on {cores} core{'s' * (cores > 1)}" if cores else "of work, plus the queue"
        estimate = f"{duration(agenda.seconds(agenda.tasks))} {where}"
        if not unknown:
            self.say(f"From recorded times, about {estimate}.")
        elif unknown < count:
            self.say(f"At least {estimate}; {unknown} of the jobs have no recorded time.")
        else:
            self.say("These jobs have no recorded time yet.")

    @contextmanager
    def during(self) -> Iterator[Callable[[], None]]:
        """Yields a function that brings the display up to date."""
        columns = (
            BarColumn(20),
            TextColumn(
                "{task.description}", markup=False, table_column=Column(no_wrap=True, ratio=1)
            ),
        )
        plain = not self.console.is_interactive
        display = Progress(
            *columns,
            console=self.console,
            transient=True,
            auto_refresh=False,
            expand=True,
            disable=plain,
        )
        bar, said = display.add_task("", total=1), self.began
        waiting, starts = list(self.agenda.tasks), dict[Path, float]()

        def update() -> None:
            nonlocal said
            now = time.monotonic()
            waiting[:] = [t for t in waiting if _born(t) in (None, self._earlier[t.folder])]
            running = _running(waiting)
            ages = {task.folder: now - starts.setdefault(task.folder, now) for task in running}
            share, text = self.status(waiting, ages, now - self.began)
            text += f" · {', '.join(task.name for task in running[:2])}" * bool(running)
            display.update(bar, completed=share, description=text, refresh=not plain)
            if plain and now - said >= QUIET:
                said = now
                self.console.print(text, soft_wrap=True)

        if plain:
            yield update
        else:
            with display:
                yield update

    def status(
        self, waiting: list[Task], ages: dict[Path, float], spent: float
    ) -> tuple[float, str]:
        """The share of the work that is done, and a line with the time left at the pace so far."""
        count = len(self.agenda.tasks)
        text = f"{count - len(waiting)} of {count} jobs done"
        if any(task.seconds is None for task in waiting):
            return 1 - len(waiting) / count, f"{text} in {duration(spent)}"
        rests = (
            t.model_copy(update={"seconds": max(s - ages.get(t.folder, 0), s / 10)})
            for t in waiting
            if (s := t.seconds)
        )
        whole, left = self.agenda.seconds(self.agenda.tasks), self.agenda.seconds(rests)
        left *= (spent + PRIOR) / (max(whole - left, 0) + PRIOR)
        return spent / max(spent + left, 1e-9), f"{text}, about {duration(left)} left"

    def after(self) -> None:
        self.say(f"Done in {duration(time.monotonic() - self.began)}.", "bold")
        if not (studies := self.agenda.studies):
            return
        with chdir(self.agenda.folder):
            sections, notes = [Section.load(KEPT / name) for name in studies], Ledger.load().notes
        for section in sections:
            self.say("")
            self.say(section.study.about.title, "bold")
            for finding in section.findings[: max(1, FINDINGS // len(sections))]:
                self.say(finding, indent="  ")
            if section.failures:
                self.say(f"Not run: {'; '.join(section.failures)}", "yellow", "  ")
        self.say("")
        for note in notes:
            self.say(note, "yellow")
        if small := {s.study.scale for s in sections if s.claims} & {"smoke", "laptop"}:
            self.say(f"The {min(small)} scale settles no published claim; scale=reference does.")
        self.console.print(
            f"Report: {self.agenda.folder / RESULTS / 'report.html'}", soft_wrap=True
        )

    def failed(self, output: str) -> None:
        """Show the end of each failed job's log or, without one, of Snakemake's `output`."""
        names = dict.fromkeys(re.findall(r"log: (.+?) \(check log file", output))
        logs = [log for name in names if (log := self.agenda.folder / name).exists()]
        for log in logs[:3]:
            self.say(f"A job failed. The end of {log.relative_to(self.agenda.folder)}:", "bold red")
            self._tail(log.read_text(errors="replace"))
        if not logs:
            self._tail(output)
        self.say("Finished jobs are kept, so running again goes on from here.")

    def _tail(self, text: str) -> None:
        for line in text.splitlines()[-LOG_LINES:]:
            self.console.print(f"  {line}", soft_wrap=True)


def _born(task: Task) -> int | None:
    try:
        return (task.folder / "arguments.json").stat().st_mtime_ns
    except FileNotFoundError:
        return None


def _running(tasks: list[Task]) -> list[Task]:
    rules = {task.folder.parent for task in tasks}
    partial = {final_name(out) for rule in rules for out in rule.glob(".partial-*")}
    return [task for task in tasks if task.folder in partial]

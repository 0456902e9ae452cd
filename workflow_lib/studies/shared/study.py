"""What a study is: settings, their values at each scale, and the jobs they lead to."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from workflow_lib.data.sources import SOURCES, Source
from workflow_lib.evaluation import claims
from workflow_lib.evaluation.claims import About, StudyRun
from workflow_lib.methods import Kind
from workflow_lib.pipeline.checksums import checksum
from workflow_lib.pipeline.config import Config, ConfigError, validated
from workflow_lib.pipeline.jobs import Job
from workflow_lib.settings import Scale, Settings, flattened, merged, shareable

S = TypeVar("S", bound=Settings)
METRIC_PAPER, LECTURE = claims.METRIC_PAPER, claims.LECTURE


class Setup:
    """A study's view of the run: the config, and the data sets that it asks for."""

    def __init__(self, config: Config) -> None:
        self.device, self.config = config.device, config
        self.data: dict[str, None] = {}  # an ordered set of descriptions
        self.limits: dict[str, None] = {}  # likewise, of reasons for no verdict

    def seeds(self, repeats: int) -> range:
        return range(self.config.seed, self.config.seed + repeats)

    def methods(self, kind: Kind, built_in: Iterable[str] = ()) -> dict[str, Path]:
        """The files of the user's own methods of one kind, by name; no name may be `built_in`."""
        files = {name: own.file for name, own in self.config.methods.items() if own.kind == kind}
        for name in files.keys() & built_in:
            raise ConfigError(f"config: methods.{name}: a built-in {kind} has that name")
        for name, file in files.items():
            self.data[f"Your {kind} “{name}”. MD5: {file.name} {checksum(file)}."] = None
        return files

    def files(self, source: str, entry: Source | None = None) -> dict[str, Job | Path]:
        """A data set's files by part: paths under `data_dir` if that is set, else downloads.

        A data set with a reader of its own is not in SOURCES, and gives its `entry`.
        """
        entry, folder = entry or SOURCES[source], self.config.data_dir
        files: dict[str, Job | Path] = {}
        sums = []
        home, remotes = folder and folder / (entry.folder or source), entry.files
        repacked = home and all((home / remote.name).is_file() for remote in remotes.values())
        if entry.archive and not repacked:
            remotes = {"archive": entry.archive}
        for part, remote in remotes.items():
            if home is None:
                files[part], md5 = Job("download", f"{source}-{part}", file=remote), remote.md5
            elif (path := home / remote.name).is_file():
                files[part], md5 = path, checksum(path)
            else:
                raise ConfigError(
                    f"config: data_dir: {path} is missing; fetch it from {remote.url}, "
                    "or leave data_dir unset to download it"
                )
            sums.append(f"{remote.name} {md5 or 'not stated'}")
            if remote.md5 and md5 != remote.md5:
                self.limits[f"{source}/{remote.name} is not the published file"] = None
        self.data[
            f"{entry.title}. {entry.credit}." + (f" MD5: {', '.join(sums)}." if sums else "")
        ] = None
        return files

    def prepared(self, source: str, classes: Sequence[int] | None = None) -> Job:
        """The job that reads a data set into splits."""
        return Job("prepare", source, source=source, files=self.files(source), classes=classes)


@dataclass(frozen=True)
class Study(Generic[S]):
    """`settings` defaults to the sources' sizes; `scales` holds each smaller scale's changes.

    `plan` returns the arguments of `main` in `<name>_report.py`, or in the `report` of another
    study, which makes the study's section. A study that needs a download at the `laptop` scale is
    not run `by_default`.
    `inputs` are the top-level settings that only say where the data are or what to export: like
    `repeats`, changing them still allows verdicts.
    """

    about: About
    settings: type[S]
    scales: Mapping[Scale, Mapping[str, Any]]
    plan: Callable[[S, Setup], dict[str, Any]]
    by_default: bool = True
    inputs: tuple[str, ...] = ()
    report: str | None = None

    def at(self, scale: Scale, changes: Mapping[str, Any] | None = None) -> S:
        values = merged(self.settings().model_dump(), self.scales.get(scale, {}))
        return validated(
            self.settings, merged(values, changes or {}), f"settings.{self.about.name}."
        )

    def configure(self, config: Config) -> S:
        return self.at(config.scale, config.settings.get(self.about.name))

    def summary(self, settings: S, config: Config) -> Job:
        setup = Setup(config)
        arguments = self.plan(settings, setup)
        used, scale, paper = (
            flattened(shareable(values))
            for values in (settings, self.at(config.scale), self.at("paper"))
        )
        limits = list(setup.limits)
        if config.scale not in ("reference", "paper"):
            limits.insert(0, f"the {config.scale} scale is too small")
        fixed = [key for key in used if key.split(".")[0] not in ("repeats", *self.inputs)]
        fixed = [key for key in fixed if not key.endswith(".optimiser")]  # a verdict names it
        if changed := [key for key in fixed if used[key] != scale.get(key)]:
            limits.append(f"settings were changed ({', '.join(changed)})")
        reductions = {key: value for key, value in paper.items() if used.get(key) != value}
        if used.get("repeats", 0) > reductions.get("repeats", math.inf):
            del reductions["repeats"]
        run = StudyRun(
            about=self.about,
            scale=config.scale,
            settings=used,
            reductions=reductions,
            limits=limits,
            data=list(setup.data),
        )
        name = self.about.name
        script = f"{self.report or name}_report"
        return Job("summarise", f"{name}-{config.scale}", script, study=run, **arguments)

"""The studies, and the way from a config to every job of the workflow."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from workflow_lib.pipeline.checksums import checksum
from workflow_lib.pipeline.config import Config, ConfigError, unknown, validated
from workflow_lib.pipeline.environment import PACKAGE, ROOT
from workflow_lib.pipeline.jobs import RESULTS, STORE, Job, Plan, PlannedJob
from workflow_lib.pipeline.stages import Stages
from workflow_lib.runtime import resolve_device
from workflow_lib.settings import shareable
from workflow_lib.studies.shared.study import Study

ASSETS = PACKAGE / "report" / "assets"
REFERENCES = ROOT / RESULTS / "reference"
# The report's order. A study that is not named here comes last.
ORDER = """geodesics solvers priors surfaces land cortex molecules ica ica_digits ica_groups family
rhvae augmentation augmentation_robustness augmentation_verdict clustering mri mri_oasis
mri_depression mri_sex own_geometry own_panel
own_augmentation speed speed_gpu rhvae_speed family_speed""".split()  # noqa: SIM905


def _find_studies() -> dict[str, Study[Any]]:
    files = sorted(PACKAGE.glob("studies/*/*_plan.py"))
    modules = (import_module(f"workflow_lib.studies.{f.parent.name}.{f.stem}") for f in files)
    found = {module.STUDY.about.name: module.STUDY for module in modules}
    return {name: found[name] for name in [*ORDER, *found]}


STUDIES = _find_studies()
SCRIPTS = [
    *ROOT.glob("scripts/*.py"),
    *PACKAGE.glob("studies/*/stages/[!_]*.py"),
    *PACKAGE.glob("studies/*/*_report.py"),
]


class Workflow:
    """What the rules need to know. The `selected` studies are planned at once, others on demand."""

    def __init__(self, config: Config, stages: Stages) -> None:
        self.config, self._plan = config, Plan(stages)
        self.jobs = self._plan.jobs
        self.selected = config.studies or [name for name, s in STUDIES.items() if s.by_default]
        self._settings = {name: study.configure(config) for name, study in STUDIES.items()}
        self._sections: dict[str, Job] = {}
        self.publication = self.publish(self.selected, "publish", "all")
        sections = list(self._sections.values())
        scripts = {job.rule: Path(job.script).stem for job in self.jobs.values()}
        code = {rule: (script, stages.hash(script)) for rule, script in sorted(scripts.items())}
        record = self._record(self.selected)
        self.reference = self._plan.add(
            Job("reference", "all", sections=sections, config=record, code=code)
        )

    def section(self, name: str) -> PlannedJob:
        """The job that writes a study's section."""
        if name not in self._sections:
            self._sections[name] = STUDIES[name].summary(self._settings[name], self.config)
        return self._plan.add(self._sections[name])

    def publish(self, names: Sequence[str], rule: str, label: str) -> PlannedJob:
        """The job that puts these studies into results/."""
        for name in names:
            self.section(name)
        results = Path(RESULTS).resolve()
        jobs = (job for job in self.jobs.values() if not job.rule.startswith("publish"))
        files = {Path(file).resolve() for job in jobs for file in job.files}
        files |= {path.expanduser().resolve() for path in _paths([self.config, self._settings])}
        job = Job(
            rule,
            label,
            "publish",
            sections={name: self._sections[name] for name in names},
            catalogue=[study.about for study in STUDIES.values()],
            references={
                file.parent.name: file.parent for file in sorted(REFERENCES.glob("*/run.json"))
            },
            config=self._record(names),
            inputs=sorted(
                f"./{RESULTS}/{file.relative_to(results)}"
                for file in files
                if file.is_relative_to(results)
            ),
            assets=ASSETS,
        )
        return self._plan.add(job)

    def find(self, name: str) -> PlannedJob | None:
        """A job by name. A cluster's worker may be given one of a study outside the selection."""
        for study in STUDIES:
            if name not in self.jobs:
                with suppress(ConfigError):
                    self.section(study)
        return self.jobs.get(name)

    def warnings(self) -> list[str]:
        """One for each of the user's own data sets and methods that no planned job reads."""
        files = {Path(file) for job in self.jobs.values() for file in job.files}
        own = {f"datasets.{name}": data.path for name, data in self.config.datasets.items()}
        own |= {f"methods.{name}": method.file for name, method in self.config.methods.items()}
        return [
            f"config: {key} is not used by any study in `studies`"
            for key, path in own.items()
            if not any(file.is_relative_to(path.expanduser()) for file in files)
        ]

    def _record(self, names: Sequence[str]) -> dict[str, Any]:
        """The config for a shared report, without what only describes this machine."""
        return shareable(self.config.model_dump(exclude={"data_dir", "gpu_partition"})) | {
            "studies": list(names),
            "settings": _restricted(shareable(self._settings), self.config.settings),
        }


def plan_workflow(
    values: Mapping[str, Any], runs_here: bool = True, environment: Path | None = None
) -> Workflow:
    """Check the config `values` and plan the studies.

    `runs_here` is false on a cluster. `environment` is a conda file, if jobs run in one.
    """
    config = validated(Config, values)
    for key, names in (("studies", config.studies or ()), ("settings", config.settings)):
        for name in set(names) - set(STUDIES):
            raise ConfigError(f"config: {key}: {unknown('study', name, STUDIES)}")
    if runs_here and config.device == "cuda":
        try:
            resolve_device(config.device)
        except RuntimeError as error:
            raise ConfigError(f"config: {error}") from None
    for folder in map(Path, (RESULTS, STORE)):
        check_writable(folder)
    return Workflow(config, Stages(SCRIPTS, checksum(environment) if environment else ""))


def check_writable(folder: Path) -> None:
    if folder.exists() and not os.access(folder, os.W_OK):
        raise ConfigError(
            f"{folder.absolute()} is read-only: allow writing there, or run in another folder "
            "with --directory FOLDER"
        )


def _paths(value: Any) -> Iterator[Path]:
    """Every path that settings name."""
    if isinstance(value, Path):
        yield value
    elif isinstance(value, BaseModel | Mapping | list | tuple):
        for item in value if isinstance(value, list | tuple) else dict(value).values():
            yield from _paths(item)


def _restricted(values: Any, given: Any) -> Any:
    """The checked `values` of the keys that the user has `given`."""
    if isinstance(values, Mapping) and isinstance(given, Mapping):
        return {key: _restricted(values[key], given[key]) for key in given if key in values}
    return values

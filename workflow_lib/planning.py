"""From a config to every job of the workflow."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from workflow_lib.pipeline.checksums import checksum
from workflow_lib.pipeline.config import Config, ConfigError, unknown, validated
from workflow_lib.pipeline.environment import PACKAGE, ROOT
from workflow_lib.pipeline.jobs import Job, Plan, PlannedJob
from workflow_lib.pipeline.stages import Stages
from workflow_lib.runtime import resolve_device
from workflow_lib.settings import shareable
from workflow_lib.studies.shared.study import Study

TEMPLATE = PACKAGE / "report" / "page.html"
# The report's order. A study that is not named here comes last.
ORDER = """geodesics solvers priors surfaces land cortex molecules ica ica_digits ica_groups family
rhvae augmentation augmentation_robustness clustering mri mri_oasis mri_depression own_geometry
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


@dataclass(frozen=True)
class Workflow:
    """What the rules need to know."""

    config: Config
    jobs: dict[str, PlannedJob]
    publication: PlannedJob
    reference: PlannedJob
    warnings: list[str]


def plan_workflow(
    values: Mapping[str, Any],
    runs_here: bool = True,
    environment: Path | None = None,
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

    settings = {name: study.configure(config) for name, study in STUDIES.items()}
    selected = config.studies or [name for name, study in STUDIES.items() if study.by_default]
    sections = [STUDIES[name].summary(settings[name], config) for name in selected]
    skipped = [study.about for name, study in STUDIES.items() if name not in selected]
    # Where the data lie changes no result, and a shared report should not show local paths.
    record = shareable(config.model_dump(exclude={"data_dir"})) | {
        "studies": selected,
        "settings": _restricted(shareable(settings), config.settings),
    }
    plan = Plan(Stages(SCRIPTS, checksum(environment) if environment else ""))
    publication = plan.add(
        Job("publish", "all", sections=sections, skipped=skipped, config=record, template=TEMPLATE)
    )
    reference = plan.add(Job("reference", "all", sections=sections, config=record))
    return Workflow(config, plan.jobs, publication, reference, _unused(config, plan))


def _unused(config: Config, plan: Plan) -> list[str]:
    """A warning for each of the user's own data sets and methods that no job reads."""
    files = {Path(file) for job in plan.jobs.values() for file in job.files}
    own = {f"datasets.{name}": data.path for name, data in config.datasets.items()}
    own |= {f"methods.{name}": method.file for name, method in config.methods.items()}
    return [
        f"config: {key} is not used by any study in `studies`"
        for key, path in own.items()
        if not any(file.is_relative_to(path.expanduser()) for file in files)
    ]


def _restricted(values: Any, given: Any) -> Any:
    """The checked `values` of the keys that the user has `given`."""
    if isinstance(values, Mapping) and isinstance(given, Mapping):
        return {key: _restricted(values[key], given[key]) for key in given if key in values}
    return values

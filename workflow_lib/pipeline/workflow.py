"""From a config to every job of the workflow."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workflow_lib.pipeline.checksums import checksum
from workflow_lib.pipeline.config import Config, ConfigError, unknown, validated
from workflow_lib.pipeline.fingerprint import Fingerprints
from workflow_lib.pipeline.jobs import Job, Plan, PlannedJob
from workflow_lib.runtime import resolve_device
from workflow_lib.settings import shareable
from workflow_lib.studies import STUDIES

TEMPLATE = Path(__file__).parents[1] / "report" / "page.html"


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
    scripts: Path,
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
    code, packages = Fingerprints(scripts), checksum(environment) if environment else ""
    plan = Plan(lambda rule: code.of(rule) + packages, code.imported_by)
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

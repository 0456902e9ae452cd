"""The jobs that turn a cohort's files into arrays: one check, a job a scan, and one to gather."""

import hashlib
from pathlib import Path
from typing import Any

from workflow_lib.data.settings import DataError
from workflow_lib.mri.layouts import Found, Listing, find_scans
from workflow_lib.mri.records import common_reasons
from workflow_lib.mri.selection import files_of, read_overrides, select
from workflow_lib.mri.settings import CohortSettings, PreprocessingSettings
from workflow_lib.pipeline.config import ConfigError
from workflow_lib.pipeline.jobs import Job
from workflow_lib.studies.shared.study import Setup

TEMPLATE_CREDIT = (
    "ICBM152 template: Fonov et al. 2009 and 2011, copyright 1993–2009 Louis Collins, McConnell "
    "Brain Imaging Centre, Montreal Neurological Institute, McGill University."
)
CREDITS = {
    "oasis1": (
        "Marcus et al. 2007, doi:10.1162/jocn.2007.19.9.1498; slices from "
        "github.com/enemy537/Multi-ModalCNN. Data were provided by OASIS-1: Cross-Sectional: "
        "Principal Investigators: D. Marcus, R. Buckner, J. Csernansky, J. Morris; P50 AG05681, "
        "P01 AG03991, P01 AG026276, R01 AG021910, P20 MH071616, U24 RR021382."
    ),
    "ds002748": "Bezmaternykh et al. 2021, doi:10.1155/2021/8846097; OpenNeuro ds002748, CC0.",
}
TEMPLATE_SHA256 = {  # as Clinica states it
    "mni_icbm152_t1_tal_nlin_sym_09c.nii": (
        "93359ab97c1c027376397612a9b6c30e95406c15bf8695bd4a8efcb2064eaa34"
    )
}


def cohort_job(setup: Setup, cohort: CohortSettings, preprocessing: PreprocessingSettings) -> Job:
    """The job whose folder `workflow_lib.mri.cohort.Cohort.load` reads."""
    try:
        if cohort.path is None and cohort.name == "simulated":
            return _simulated_cohort(setup, cohort, preprocessing)
        return _real_cohort(setup, cohort, preprocessing)
    except DataError as error:
        raise ConfigError(f"config: cohort: {error}") from None


def _simulated_cohort(
    setup: Setup, cohort: CohortSettings, preprocessing: PreprocessingSettings
) -> Job:
    if unused := cohort.changed() - {"title", "simulation", "overrides", "skip_problems"}:
        raise DataError(
            f"the simulated cohort takes no `{min(unused)}`; set `path` to use your scans"
        )
    read_overrides(cohort.overrides)  # a bad table is refused before any job
    title = cohort.title or f"Simulated cohort, atrophy {cohort.simulation.atrophy:g}"
    setup.data[f"{title}: no real participants. {TEMPLATE_CREDIT}"] = None
    return Job(
        "simulate_cohort",
        "simulated",
        title=title,
        simulation=cohort.simulation,
        sizes=preprocessing.sizes(),
        overrides=cohort.overrides,
    )


def _real_cohort(setup: Setup, cohort: CohortSettings, preprocessing: PreprocessingSettings) -> Job:
    if cohort.path is not None:
        name, listing = "own", find_scans(cohort.path, cohort)
    else:
        name, (cohort, listing) = cohort.name, _built_in(cohort, setup.config.data_dir)
    selection = select(listing, cohort, complete=name != "oasis1")
    records = [record for record, _ in selection]
    if all(record.reason and not record.problem for record in records):
        raise DataError(f"no scan is left: {common_reasons(records)}")
    files = {
        row: files_of(scan.path)
        for row, (record, scan) in enumerate(selection)
        if scan.path and not record.reason
    }

    title, kind, sizes = cohort.title or "Your cohort", listing.kind, preprocessing.sizes()
    setup.data[f"{title}. {CREDITS.get(name, '')}".strip()] = None
    space: dict[str, Path | None] = {"template": None, "mask": None}
    if kind != "slices":
        space = _verified_template(preprocessing)
        if preprocessing.template is None:
            setup.data[TEMPLATE_CREDIT] = None
    shared = {"kind": kind, "skip_problems": cohort.skip_problems, **space}
    check = Job(
        "check_scans",
        name,
        records=records,
        files=files,
        crop=sizes.crop,
        notes=listing.notes,
        **shared,
    )
    # A scan's job depends on no label and on no other scan, so a cohort can change cheaply.
    # rules/scans.smk holds it back until the check has passed.
    scans = {
        row: paths[0]
        if kind == "slices"
        else Job(
            "preprocess_scan", "scan", files=paths, sizes=sizes, registered=kind != "raw", **space
        )
        for row, paths in files.items()
    }
    thresholds = (preprocessing.exclude_below, preprocessing.review_below)
    return Job(
        "gather_cohort",
        name,
        title=title,
        check=check,
        scans=scans,
        sizes=sizes,
        thresholds=thresholds,
        **shared,
    )


def _verified_template(settings: PreprocessingSettings) -> dict[str, Path | None]:
    for path in filter(None, (settings.template, settings.mask)):
        if not path.is_file():
            raise ConfigError(f"config: preprocessing: there is no file {path}")
    if template := settings.template:
        stated = settings.template_sha256 or TEMPLATE_SHA256.get(template.name)
        if (
            stated
            and (found := hashlib.sha256(template.read_bytes()).hexdigest()) != stated.lower()
        ):
            raise ConfigError(
                f"config: preprocessing: {template} is damaged, or another file: its SHA-256 is "
                f"{found}, not {stated}. Fetch it again, or set template_sha256"
            )
    return {"template": template, "mask": settings.mask}


def _completed(cohort: CohortSettings, known: dict[str, Any]) -> CohortSettings:
    """A public cohort's `known` settings, under those that the user gave: another label, say."""
    given = {name: getattr(cohort, name) for name in cohort.changed() - {"columns"}}
    if cohort.columns.label:  # the known title names the usual classes
        known = known | {"title": f"{cohort.name}, by {cohort.columns.label}"}
    return cohort.model_copy(update=known | given)


def _built_in(cohort: CohortSettings, data_dir: Path | None) -> tuple[CohortSettings, Listing]:
    """The settings that describe a public cohort, and its scans."""
    folder = "oasis1" if cohort.name == "oasis1" else "ds002748-2mm"
    if data_dir is None or not (root := data_dir / folder).is_dir():
        raise DataError(
            f"{cohort.name} is not downloaded for you: set data_dir to a folder that holds "
            f"{folder}/, as docs/scans.md describes"
        )
    if cohort.name == "ds002748":
        known = {
            "title": "OpenNeuro ds002748: depression against control",
            "positive": ("depression", "depr"),
            "negative": ("control",),
        }
        cohort = _completed(cohort, known)
        return cohort, find_scans(root, cohort)
    paths = sorted(root.glob(f"slices/OAS1_*_MR1_{cohort.view[0]}.jpg"))
    if not paths:
        raise DataError(f"{root} has no slices/OAS1_<number>_MR1_{cohort.view[0]}.jpg")
    oasis = {
        "title": f"OASIS-1, {cohort.view} slices: dementia (CDR above 0) against control",
        "labels": (root / "oasis_cross-sectional.csv",),
        "columns": cohort.columns.model_copy(update={"label": cohort.columns.label or "CDR"}),
        "positive": ("dementia", "0.5", "1", "2", "3"),
        "negative": ("control", "0"),
    }
    scans = [Found(path.stem[:-2], "", f"slices/{path.name}", path) for path in paths]
    return _completed(cohort, oasis), Listing("slices", scans)

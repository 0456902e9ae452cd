"""The guard on an external test cohort."""

from pathlib import Path

from workflow_lib.augmentation.dealing import read_people
from workflow_lib.augmentation.folds import mapped
from workflow_lib.augmentation.provenance import LeakError
from workflow_lib.data.settings import DataError
from workflow_lib.mri.duplicates import shared_scans
from workflow_lib.mri.tables import participant_key


def check_external(cohort: Path, external: Path, same_names: bool) -> None:
    """Refuse a cohort that shares a scan with the main one, or unless `same_names` an identifier."""
    ours, theirs = read_people(cohort), read_people(external)
    if mapped(cohort).shape[1:] != mapped(external).shape[1:]:
        raise DataError(
            "the external cohort must hold volumes if the main one does, or else slices"
        )
    if theirs["positive"].nunique() < 2:
        raise DataError("the external cohort needs both patients and controls")
    if pairs := shared_scans(mapped(cohort), mapped(external)):
        named = [f"{ours['participant'][a]} = {theirs['participant'][b]}" for a, b in pairs[:10]]
        raise LeakError(f"the external cohort repeats {len(pairs)} scans: {', '.join(named)}")
    known = set(map(participant_key, ours["participant"]))
    if not same_names and (
        shared := sorted(known.intersection(map(participant_key, theirs["participant"])))
    ):
        raise LeakError(
            f"{len(shared)} participants are in both cohorts: {', '.join(shared[:10])}. Remove "
            "them from one; if they are different people, set same_names"
        )

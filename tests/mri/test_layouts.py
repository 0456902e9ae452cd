"""Which scan and label each participant gets. All identifiers are made up."""

from itertools import pairwise

import pytest

from workflow_lib.data.settings import DataError
from workflow_lib.mri.layouts import find_scans
from workflow_lib.mri.selection import select
from workflow_lib.mri.settings import CohortSettings
from workflow_lib.mri.tables import participant_key, session_key

SPACE = "space-MNI152NLin2009cSym"


def records(**settings):
    cohort = CohortSettings(**settings)
    return [record for record, _ in select(find_scans(cohort.path, cohort), cohort)]


def used(**settings):
    return {record.participant: record for record in records(**settings) if not record.reason}


def problems(**settings):
    return {record.participant: record.reason for record in records(**settings) if record.problem}


@pytest.fixture
def adni(write):
    """Clinica's BIDS: a converter from CN to AD, a patient with two runs, and one with MCI."""
    visits = {
        "sub-ADNI999S9001": {"ses-M000": "CN", "ses-M012": "CN", "ses-M108": "AD"},
        "sub-ADNI999S9002": {"ses-M06": "AD", "ses-M108": "AD"},
        "sub-ADNI999S9003": {"ses-M000": "MCI", "ses-M012": "AD"},
    }
    rows = "".join(f"{name}\t{sex}\t999\tEMCI\n" for name, sex in zip(visits, "FMF", strict=True))
    write("adni/participants.tsv", f"participant_id\tsex\tsite\tdiagnosis_sc\n{rows}")
    for name, labels in visits.items():
        rows = "".join(f"{visit}\t71.5\t{label}\tn/a\t28\n" for visit, label in labels.items())
        write(
            f"adni/{name}/{name}_sessions.tsv",
            f"session_id\tage\tdiagnosis\tcdr_global\tMMSE\n{rows}",
        )
        for visit in labels:
            for run in ["_run-10", "_run-2"] if name.endswith("2") else [""]:
                write(f"adni/{name}/{visit}/anat/{name}_{visit}{run}_T1w.nii.gz")
            write(f"adni/{name}/{visit}/anat/{name}_{visit}_FLAIR.nii.gz")
    return "adni"


def test_the_earliest_visit_and_first_run_are_used_by_a_recorded_rule(adni):
    first, second = used(path=adni).values()
    assert (first.session, first.label, first.positive) == ("ses-M000", "CN", 0)
    assert (first.age, first.sex, first.site, first.mmse, first.cdr) == (71.5, "F", "999", 28, None)
    assert second.file.endswith("ses-M06_run-2_T1w.nii.gz") and second.positive == 1
    reasons = {record.file.rsplit("/")[-1][14:]: record.reason for record in records(path=adni)}
    assert len(reasons) == 9 and not problems(path=adni)
    assert "first file of a visit" in reasons["02_ses-M06_run-10_T1w.nii.gz"]
    assert "earliest visit" in reasons["01_ses-M012_T1w.nii.gz"]
    assert reasons["03_ses-M000_T1w.nii.gz"] == "the label MCI is ignored"


def test_a_named_visit_and_stable_labels(adni):
    assert [record.label for record in used(path=adni, session="m108").values()] == ["AD", "AD"]
    assert list(used(path=adni, stable=True)) == ["sub-ADNI999S9002"]


def test_adnimerge_joins_whatever_the_spelling_and_paths_stay(adni, write):
    merge = write(
        "ADNIMERGE.csv",
        '"RID","PTID","VISCODE","DX_bl","AGE","PTGENDER","DX"\n'
        '9001,"999_S_9001","bl","CN",70,"Female","Dementia"\n'
        '9002,"999_S_9002","bl","AD",80,"Male","Dementia"\n'
        '9002,"999_S_9002","m006","AD",80,"Male","CN"\n'
        '9004,"999_S_9004","bl","CN",60,"Male","CN"\n',
    )
    found = used(path=adni, labels=merge)
    assert [(r.session, r.label, r.sex) for r in found.values()] == [
        ("ses-M000", "AD", "F"),
        ("ses-M06", "CN", "M"),
    ]
    assert not problems(path=adni, labels=merge)  # it lists people who were not downloaded


def test_aibl_codes(write):
    for rid in (7, 12, 13):
        write(f"aibl/sub-AIBL{rid}/ses-M00/anat/sub-AIBL{rid}_ses-M00_T1w.nii")
    table = write(
        "dx.csv", "RID,VISCODE,DXCURREN,PTGENDER,MMS\n7,bl,1,2,-4\n12,bl,3.0,1,19\n13,bl,-4,1,20"
    )
    found = used(path="aibl", labels=table, positive=["AD", 3], negative=["CN", 1], ignore=2)
    assert [(r.label, r.sex, r.mmse) for r in found.values()] == [
        ("CN", "F", None),
        ("AD", "M", 19),
    ]


def test_keys_join_spellings_and_nothing_else():
    assert len({session_key(name) for name in ("ses-M00", "ses-M000", "bl", "m0")}) == 1
    assert session_key("ses-M48") == session_key("ses-M048")
    visits = ["bl", "ses-M06", "m048", "ses-M108"]
    assert all(session_key(a) < session_key(b) for a, b in pairwise(visits))
    assert session_key("ses-pre") < session_key("ses-post")
    assert participant_key("sub-007") == participant_key("7")
    assert len({participant_key(name) for name in ("1_12", "11_2", "112", "sub-1120")}) == 4


def test_caps_in_both_spellings_with_clinicadl_labels_and_splits(write):
    for name, visit, doubled in (("sub-A", "ses-M00", "_T1w"), ("sub-B", "ses-M000", "")):
        stem = f"caps/subjects/{name}/{visit}/t1_linear/{name}_{visit}{doubled}_{SPACE}"
        for end in (
            "_res-1x1x1_T1w.nii.gz",
            "_desc-Crop_res-1x1x1_T1w.nii.gz",
            "_res-1x1x1_affine.mat",
        ):
            write(stem + end)
    header = "participant_id\tsession_id"
    labels = [
        write("AD.tsv", f"{header}\tdiagnosis\nsub-A\tses-M000\tAD\n"),
        write("CN.tsv", f"{header}\tdiagnosis\nsub-B\tses-M00\tCN\n"),
    ]
    train = write("train_baseline.tsv", f"{header}\nsub-A\tses-M00\n")
    test = write("test_baseline.tsv", f"{header}\nsub-B\tses-M00\n")
    found = records(path="caps", labels=labels, splits={"train": train, "test": test})
    assert [(r.label, r.split, "desc-Crop" in r.file, r.reason) for r in found] == [
        ("AD", "train", True, ""),
        ("CN", "test", True, ""),
    ]
    later = write("later.tsv", f"{header}\nsub-A\tses-M24\nsub-Z\tses-M00\n")
    refused = problems(path="caps", labels=labels, splits={"train": train, "test": later})
    assert "several splits: test, train" in refused["sub-A"] and "missing" in refused["sub-Z"]
    absent = write("absent.tsv", f"{header}\tdiagnosis\nsub-A\tses-M12\tAD\n")
    assert "missing file" in problems(path="caps", labels=absent)["sub-A"]
    with pytest.raises(DataError, match="no table of labels"):
        records(path="caps")


def test_a_table_as_people_save_it(write):
    for name in "abc":
        write(f"own/scans/{name}.nii")
    table = write(
        "own/list.csv",
        "\ufeffMemory clinic\n\nPatient ID;Scan File;Status;Age;Gender;Split\n"
        "007;scans/a.nii; Mild AD ;71,5;female;Train\n;;;;;\n"
        "NA;scans\\b.nii;none;89+;M;val\n9;scans/c.nii;n/a;;;\n",
    )
    columns = {"participant": "patient id", "file": "Scan File", "label": "Status"}
    found = used(path=table, columns=columns, positive="mild ad", negative="none")
    assert [(name, r.positive, r.age, r.sex, r.split) for name, r in found.items()] == [
        ("007", 1, 71.5, "F", "train"),
        ("NA", 0, 89, "M", "validation"),
    ]
    with pytest.raises(DataError, match=r"columns\.label to one of .*'Status'"):
        records(path=table, columns=columns | {"label": "State"})


def test_overrides_pick_and_drop_scans(adni, write):
    run = "sub-ADNI999S9002/ses-M06/anat/sub-ADNI999S9002_ses-M06_run-2_T1w.nii.gz"
    table = write(
        "overrides.csv",
        "participant,session,file,decision,reason\n"
        f"999_S_9001,m12,,include,\n999_S_9002,,{run},Exclude,motion\nsub-typo,,,exclude,\n",
    )
    first, second = used(path=adni, overrides=table).values()
    assert (first.session, first.forced) == ("ses-M012", True) and "run-10" in second.file
    assert "overrides: motion" in [record.reason for record in records(path=adni, overrides=table)]
    assert problems(path=adni, overrides=table) == {"sub-typo": "this override fits no scan"}
    assert used(path=adni, overrides=write("none.csv", "participant,decision\n")) == used(path=adni)


def test_a_folder_without_scans_says_what_was_expected(write):
    write("dicoms/0001.dcm")
    with pytest.raises(DataError, match=r"no scans in the layout 'bids': sub-\*"):
        records(path="dicoms")

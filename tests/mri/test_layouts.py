"""Which scan and label each participant gets. All identifiers are made up."""

import json
from itertools import permutations

import pytest

from workflow_lib.data.settings import DataError
from workflow_lib.mri.layouts import find_scans
from workflow_lib.mri.selection import select
from workflow_lib.mri.settings import CohortSettings
from workflow_lib.mri.tables import participant_key
from workflow_lib.mri.visits import earliest, session_key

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
    assert "first run of a visit" in reasons["02_ses-M06_run-10_T1w.nii.gz"]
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
    assert session_key("Follow-up") == session_key("ses-followup") != session_key("followup2")
    assert session_key("1-12") != session_key("11-2")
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
    assert records(path="caps", labels=absent)[0].reason == "no label at this visit"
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


def test_numbers_and_labels_in_other_spellings(write):
    table = write("y.csv", "participant,label,age,MMSE\nA,\uff21\uff24,7.15E+01,\uff12\uff18\n")
    (record,) = records(path=cohort_of(write, ["A/"]), labels=table)
    assert (record.label, record.age, record.mmse) == ("AD", 71.5, 28)


def test_a_folder_without_scans_says_what_was_expected(write):
    write("dicoms/0001.dcm")
    with pytest.raises(DataError, match=r"no scans in the layout 'bids': sub-\*"):
        records(path="dicoms")


def cohort_of(write, files, labels=None):
    """A BIDS folder from names such as A/ses-1_ce-gad; everyone has AD unless `labels` says."""
    people = {}
    for file in files:
        name, _, rest = file.partition("/")
        folder = rest.split("_")[0] if rest.startswith("ses-") else ""
        write(f"bids/sub-{name}/{folder}/anat/sub-{name}_{rest}_T1w.nii".replace("__", "_"))
        people[name] = (labels or {}).get(name, "AD")
    rows = "".join(f"sub-{name}\t{label}\n" for name, label in people.items())
    write("bids/participants.tsv", f"participant_id\tdiagnosis\n{rows}")
    return "bids"


def first_of(visits, dates=None):
    keys = list(map(session_key, visits))
    return earliest(dict(zip(keys, dates or [""] * len(keys), strict=True)), {})


@pytest.mark.parametrize(
    "visits",
    [
        "test retest", "preop postop", "pre post followup", "screening followup", "sc m06 bl",
        "bl m048 M108", "baseline 01", "before after", "scan rescan", "V2 V10", "w2 m1 y1",
        "6months 1year", "initial fu1 fu2", "20191231 20200101", "2019-12-31 2020-01-01",
    ],
)  # fmt: skip
def test_names_that_say_which_visit_is_first(visits):
    for order in permutations(visits.split()):
        assert first_of(order) == session_key(visits.split()[0])


@pytest.mark.parametrize(
    "visits", ["A B", "on off", "3T 7T", "site1 site2", "31122019 01012020", "pre bl", "v1 m6"]
)
def test_names_that_do_not(visits):
    assert first_of(visits.split()) is None


@pytest.mark.parametrize(
    "dates, first",
    [
        (["2021-03-01T09:00:00", "2021-03-01T08:00:00Z"], "b"),
        (["01.02.2021", "13.01.2021"], "b"),
        (["3/4/2021", "5/6/2020"], "b"),  # whichever is the month
        (["01/02/2021", "02/01/2021"], None),
        (["2 Feb 2021", "30 Jan 2021"], "b"),
        (["120", "9"], "b"),
        (["2021-03-01", ""], None),
    ],
)
def test_dates_order_visits_unless_they_have_two_readings(dates, first):
    assert first_of("ab", dates) == first


def test_time_comes_before_names_and_the_user_is_asked_without_either(write):
    path = cohort_of(write, ["A/ses-retest", "A/ses-test", "B/ses-off", "B/ses-on"])
    with pytest.raises(DataError, match="'ses-off', 'ses-on' of sub-B came first: set `session`"):
        records(path=path)
    assert used(path=path, session="on")["sub-B"].session == "ses-on"
    write("bids/sub-B/sub-B_sessions.tsv", "session_id\tage\nses-off\t71\nses-on\t70.5\n")
    assert [r.session for r in used(path=path).values()] == ["ses-test", "ses-on"]
    for visit, day in (("test", 2), ("retest", 1)):
        row = f"anat/sub-A_ses-{visit}_T1w.nii\t2020-01-0{day}T10:00:00"
        write(f"bids/sub-A/ses-{visit}/sub-A_ses-{visit}_scans.tsv", f"filename\tacq_time\n{row}\n")
    assert used(path=path)["sub-A"].session == "ses-retest"


def test_a_scan_without_a_session_takes_the_first_visits_label(write):
    path = cohort_of(write, ["A/"])
    table = write("y.csv", "participant,visit,label,age\nA,followup,AD,72\nA,screening,CN,70\n")
    assert [(r.label, r.age) for r in records(path=path, labels=table)] == [("CN", 70)]
    table = write("y.csv", "participant,visit,label\nA,x,AD\nA,y,CN\n")
    assert "labels disagree" in problems(path=path, labels=table)["sub-A"]


@pytest.mark.parametrize(
    "plain, other",
    [
        ("", "ce-gad"), ("", "acq-spine"), ("", "rec-norm"), ("part-mag", "part-imag"),
        ("run-2", "acq-fast_run-1"), ("acq-z", "acq-a_ce-gad"), ("acq-z", "acq-z_rec-norm"),
        ("ses-2", "ses-1_ce-gad"), ("", "run-2"), ("echo-1", "echo-2"),
    ],
)  # fmt: skip
def test_the_plain_scan_is_used(write, plain, other):
    found = used(path=cohort_of(write, [f"A/{plain}", f"A/{other}"]))
    assert found["sub-A"].file.endswith(f"sub-A_{plain}_T1w.nii".replace("__", "_"))


def test_one_setting_picks_an_acquisition(write):
    path = cohort_of(write, ["A/acq-mprage", "A/acq-flash", "A/acq-mprage_ce-gad", "B/acq-flash"])
    with pytest.raises(DataError, match=r"sub-A has several kinds .* set `acquisition`"):
        records(path=path)
    for kind in ("acq-mprage", "MPRAGE"):
        assert [r.file[11:] for r in used(path=path, acquisition=kind).values()] == [
            "sub-A_acq-mprage_T1w.nii"
        ]
    assert "ce-gad" in used(path=path, acquisition="ce-gad")["sub-A"].file
    both = used(path=path, acquisition=["acq-mprage", "acq-flash"])
    assert "mprage_T1w" in both["sub-A"].file and "flash" in both["sub-B"].file


def test_a_table_of_files_is_not_read_by_alphabet_either(write):
    for name in ("t1.nii", "gad_t1.nii", "flair.nii", "t1_2.nii", "t1_10.nii"):
        write(name)

    def table(*files):
        return write("t.csv", "id,file,label\n" + "".join(f"A,{file},AD\n" for file in files))

    assert used(path=table("gad_t1.nii", "t1.nii"))["A"].file == "t1.nii"
    assert used(path=table("t1_10.nii", "t1_2.nii"))["A"].file == "t1_2.nii"
    with pytest.raises(DataError, match="several kinds"):
        records(path=table("flair.nii", "t1.nii"))
    assert used(path=table("flair.nii", "t1.nii"), acquisition="t1")["A"].file == "t1.nii"


def test_a_kind_of_scan_that_gives_the_class_away_stops_the_study(write):
    controls = dict.fromkeys("CD", "CN")
    path = cohort_of(write, ["A/acq-x", "B/acq-x", "C/acq-y", "D/acq-y"], controls)
    with pytest.raises(DataError, match="'acq-x' holds for 2 of 2 patients and 0 of 2 controls"):
        records(path=path)
    alike = {"path": path, "acquisition": ["acq-x", "acq-y"]}
    assert len(used(**alike)) == 4
    for name, tesla in (("A_acq-x", 2.89), ("B_acq-x", 3), ("C_acq-y", 1.5)):
        sidecar = json.dumps({"MagneticFieldStrength": tesla})
        write(f"bids/sub-{name[0]}/anat/sub-{name}_T1w.json", sidecar)
    with pytest.raises(DataError, match=r"'1.5t' holds for 0 of 2 patients and 1 of 2"):
        records(**alike)


def test_kinds_shared_by_the_classes_pass_but_a_lone_contrast_scan_does_not(write):
    files = [f"{i}/acq-{'xy'[i // 2 % 2]}" for i in range(1, 21)] + ["21/acq-x_ce-gad"]
    path = cohort_of(write, files, {str(i): "CN" for i in range(0, 21, 2)})
    assert len(used(path=path)) == 20 and "contrast agent" in problems(path=path)["sub-21"]


def test_adnis_smc_group_are_not_controls(write):
    path = cohort_of(write, ["ADNI999S9001/ses-M000", "ADNI999S9002/ses-sc"])
    rows = "999_S_9001,bl,SMC,CN\n999_S_9002,bl,CN,CN\n999_S_9002,m24,CN,Dementia\n"
    merge = write("ADNIMERGE.csv", f"PTID,VISCODE,DX_bl,DX\n{rows}")
    assert [(r.label, r.reason) for r in records(path=path, labels=merge)] == [
        ("", "the label SMC is ignored"),
        ("CN", ""),  # scanned at screening, diagnosed at baseline
    ]
    assert len(used(path=path, labels=merge, negative=["CN", "SMC"])) == 2
    assert [r.positive for r in records(path=path, labels=merge, positive="SMC")] == [1, 0]
    write("bids/participants.tsv", "participant_id\tdiagnosis_sc\nsub-ADNI999S9001\tSMC\n")
    visits = "bids/sub-ADNI999S9001/sub-ADNI999S9001_sessions.tsv"
    write(visits, "session_id\tdiagnosis\nses-M000\tCN\n")
    assert records(path=path)[0].reason == "the label SMC is ignored"


def test_a_scan_at_a_visit_without_a_diagnosis_is_left_out_and_stops_nothing(write):
    path = cohort_of(write, ["A/ses-M003"])
    write("bids/sub-A/sub-A_sessions.tsv", "session_id\tdiagnosis\nses-M000\tAD\nses-M003\tn/a\n")
    assert [(r.reason, r.problem) for r in records(path=path)] == [
        ("no label at this visit", False)
    ]

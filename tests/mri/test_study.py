"""The MRI study from CAPS folders with made-up ADNI and AIBL identifiers, in this process."""

import json
from collections import Counter
from contextlib import chdir
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

from workflow_lib.mri.grids import crop_affine
from workflow_lib.mri.settings import Simulation, Sizes
from workflow_lib.mri.simulation import simulated_scans
from workflow_lib.pipeline.config import Config
from workflow_lib.pipeline.launch import launch
from workflow_lib.planning import plan_workflow
from workflow_lib.studies.mri.mri_plan import STUDY

SIZES = Sizes(shape=(42, 52, 44))
ADNI, AIBL = (
    [f"sub-ADNI999S{9000 + i}" for i in range(20)],
    [f"sub-AIBL{9900 + i}" for i in range(4)],
)


def caps(folder, names, seed):
    scans = simulated_scans(Simulation(size=len(names), seed=seed), SIZES)
    for name, (scan,) in zip(names, scans, strict=True):
        (place := folder / "subjects" / name / "ses-M00" / "t1_linear").mkdir(parents=True)
        file = f"{name}_ses-M00_T1w_space-MNI152NLin2009cSym_desc-Crop_res-1x1x1_T1w.nii.gz"
        affine = crop_affine(SIZES.crop, SIZES.shape) @ nib.affines.from_matvec(np.eye(3), [-1] * 3)
        nib.save(nib.Nifti1Image(np.pad(scan, 1), affine), place / file)
    table = {"participant_id": names, "diagnosis": ["CN", "AD"] * (len(names) // 2)}
    table |= {"session_id": "ses-M00", "age": range(70, 70 + len(names)), "sex": "F", "MMSE": 28}
    pd.DataFrame(table).to_csv(folder / "labels.tsv", sep="\t", index=False)
    return {"path": folder, "labels": folder / "labels.tsv"}


def run(folder, **settings):
    config = {"scale": "smoke", "studies": ["mri"], "device": "cpu", "settings": {"mri": settings}}
    with chdir(folder):
        for job in plan_workflow(config).jobs.values():
            if job.rule != "reference" and not Path(job.folder).exists():
                launch(job.script, job.arguments, job.folder)
    return folder / "results"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    adni, aibl = caps(folder / "adni", ADNI, 0), caps(folder / "aibl", AIBL, 1)
    (folder / "broken.nii").write_text("no scan")
    settings = {
        "cohort": adni | {"title": "<b>ADNI</b>"},
        "external": aibl,
        "predict": [folder / "aibl" / "subjects" / AIBL[0], folder / "broken.nii"],
        "splits": {"test_per_class": 3, "small": 3},
        "search": {"draws": 2, "jobs": 1, "widest": 4, "most_convolutions": 1},
        "arms": {"published": [4], "full": True},
        "plain": ["logistic regression"],
        "preprocessing": {"keep_full": True, "full_shape": [12, 14, 12]},
        "full_dense": [3],
    }
    return folder, settings, run(folder, **settings)


def test_the_four_tables_stand_beside_the_lecture_s(study):
    tables = study[2] / "tables"
    real = [pd.read_csv(tables / f"mri_scores_{n}.csv").set_index("arm") for n in range(1, 5)]
    assert sorted(t.loc["real", "lecture"] for t in real) == [66.3, 75.5, 77.7, 85.5]
    assert real[0].loc["real, full resolution", "external lecture"] == 66.5
    assert real[0][["balanced accuracy", "external sensitivity"]].notna().all(axis=None)
    assert pd.read_csv(tables / "mri_demographics.csv")["participants"].tolist() == [10, 10, 2, 2]
    claims = pd.read_csv(study[2] / "claims.csv").query("source.str.contains('Results on train')")
    assert len(claims) == 9 and set(claims["verdict"]) == {"inconclusive"}


def test_gains_are_numbers_and_small_groups_are_not_described(study):
    gains = pd.read_csv(study[2] / "tables" / "mri_gains.csv")
    assert (gains[["AUC", "gain", "low", "high"]].dtypes == "float64").all()
    assert gains["low"].isna().all() and set(gains["verdict"].dropna()) == {"cannot tell"}
    assert {"age, sex and site", "logistic regression", "optimised CNN"} < set(gains["classifier"])
    for name, size in (("demographics", "participants"), ("splits", "samples")):
        table = pd.read_csv(study[2] / "tables" / f"mri_{name}.csv")
        assert (table["age"].isna() == (table[size] < 5)).all() and (table[size] < 5).any()


def test_only_the_local_folder_names_or_shows_participants(study):
    results = study[2]
    shared = [*results.glob("[!.]*.*"), *(results / "tables").iterdir()]
    text = "".join(path.read_text() for path in shared)
    assert not any(name[4:] in text for name in ADNI + AIBL) and str(study[0]) not in text
    assert "<b>ADNI" not in (results / "report.html").read_text()
    assert [path.name for path in (results / "figures").glob("*.png")] == ["mri_gains.png"]
    assert ADNI[0] in (results / "local" / "mri" / "splits.csv").read_text()
    assert (results / "local" / "mri" / "true_and_synthetic.png").exists()


def test_synthetic_scans_lie_where_the_real_ones_do(study):
    made = nib.load(study[2] / "local" / "mri" / "synthetic" / "00001.nii.gz")
    real = nib.load(next((study[0] / "adni").rglob("*.nii.gz")))

    def centre(image):
        weights = image.get_fdata()
        voxel = [np.average(axis, weights=weights) for axis in np.indices(image.shape)]
        return nib.affines.apply_affine(image.affine, voxel)

    np.testing.assert_allclose(centre(made), centre(real), atol=4)


def test_new_scans_get_a_class_or_a_reason(study):
    good, bad = pd.read_csv(study[2] / "local" / "mri" / "predictions.csv").to_dict("records")
    assert good["class"] == ("AD" if good["probability of AD"] > 0.5 else "CN")
    assert pd.isna(bad["class"]) and "broken.nii" in bad["reason"]


@pytest.mark.parametrize(
    ("names", "seed", "message"), [(AIBL, 0, "repeats 4 scans"), (ADNI[:4], 1, "in both cohorts")]
)
def test_an_external_cohort_that_overlaps_is_refused(study, tmp_path, names, seed, message):
    folder, settings, _ = study
    with pytest.raises(SystemExit, match=message):
        run(folder, **settings | {"external": caps(tmp_path, names, seed)})


def test_the_paper_scale_plans_the_lecture_s_grid():
    jobs = plan_workflow({"scale": "paper", "studies": ["mri"]}).jobs.values()
    arguments = [json.loads(job.arguments) for job in jobs if job.rule == "classify"]
    grid = Counter(
        (trial["name"], own["place"]["size"], arm["method"], arm["count"])
        for own in arguments
        if own["context"]["dataset"].endswith("1")
        for trial in own["trials"]
        for arm in trial["arms"] * (trial["classifier"] == "CNN")
        if arm["real"] and arm["method"] in ("baseline", "full resolution", "RHVAE published")
    )
    assert len(grid) == 4 * 8 and set(grid.values()) == {20}
    searches = [json.loads(job.arguments) for job in jobs if job.rule == "search_cnn"]
    assert sorted(draw for own in searches for draw in own["draws"]) == list(range(100))


def test_the_default_scale_is_a_demonstration_only_on_the_simulated_cohort(study):
    def settings(given):
        return STUDY.configure(Config(settings={"mri": given}))

    own = settings({"cohort": study[1]["cohort"]})
    assert (own.repeats, own.preprocessing.shape) == (3, (42, 52, 44))
    assert settings({}).repeats == 1 and settings({"repeats": 4}).repeats == 4

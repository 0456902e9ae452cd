"""Cohorts from files to arrays, through the jobs' own scripts."""

import hashlib
import html
import re
import subprocess
import sys
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import ndimage, stats

from workflow_lib.mri.cohort import Cohort
from workflow_lib.mri.duplicates import alike, shared_scans, signature
from workflow_lib.mri.preprocessing import model_input
from workflow_lib.pipeline.config import ConfigError

SMALL = {"shape": (21, 26, 22), "crop": {"origin": (-42, -52, -30), "size": (84, 104, 88)}}


@pytest.fixture
def space(write, template):
    return SMALL | {"template": write("template.nii.gz", template)}


def bids(write, scans, labels):
    for name, image in scans.items():
        write(f"bids/sub-{name}/anat/sub-{name}_T1w.nii.gz", image)
    rows = "".join(f"sub-{name}\t{label}\n" for name, label in labels.items())
    write("bids/participants.tsv", f"participant_id\tdiagnosis\n{rows}")
    return "bids"


def test_one_check_lists_every_problem_before_any_scan_is_registered(write, build, person, space):
    copy = person(0).as_reoriented([[2, -1], [0, 1], [1, -1]])
    copy = nib.Nifti1Image(7 * copy.get_fdata() + 3, copy.affine, dtype=np.int16)
    scans = {"good": person(0), "same": copy, "odd": person(1), "cut": person(2), "junk": "text"}
    scans["series"] = nib.Nifti1Image(np.ones((4, 4, 4, 3)), np.eye(4))
    path = bids(write, scans, dict.fromkeys([*scans, "gone"], "AD") | {"odd": "A.D."})
    cut = Path("bids/sub-cut/anat/sub-cut_T1w.nii.gz")
    cut.write_bytes(cut.read_bytes()[:-6])  # all voxels are there; only gzip's checksum is not
    with pytest.raises(SystemExit, match="6 problems") as stopped:
        build(path, **space)
    lines = {line.split()[0].strip(":"): line for line in str(stopped.value).splitlines()}
    expected = {
        "same": "the same scan as sub-good",
        "odd": "unknown label 'A.D.'",
        "cut": "unreadable",
        "junk": "unreadable",
        "series": "not one 3D volume",
        "gone": "missing file",
    }
    assert all(reason in lines[f"sub-{name}"] for name, reason in expected.items()), lines
    assert not Path("results/store/preprocess_scan").exists()
    cohort, _ = build({"path": path, "skip_problems": True, "registered": True}, **space)
    assert list(cohort.participants["participant"]) == ["sub-good"] and len(cohort.quality) == 7


def test_bad_scans_are_excluded_by_name_and_can_be_overruled(write, build, person, space, quick_n4):
    noise = np.random.default_rng(0).random(person(0).shape)
    scans = {"a": person(0), "b": person(1), "noise": nib.Nifti1Image(noise, person(0).affine)}
    scans["blank"] = nib.Nifti1Image(0 * noise, np.eye(4))
    path = bids(write, scans, dict.fromkeys(scans, "AD") | {"b": "CN"})
    cohort, folder = build(path, **space, keep_full=True, full_shape=(42, 52, 44))
    assert isinstance(cohort.x, np.memmap) and cohort.x.dtype == np.float32
    assert cohort.x.shape == (2, 21, 26, 22) and cohort.x_full.shape == (2, 42, 52, 44)
    assert all((x.min(), x.max()) == (0, 1) for x in (*cohort.x, *cohort.x_full))
    assert list(cohort.participants["positive"]) == [1, 0] and not cohort.simulated
    assert np.allclose(cohort.affine[:3], np.c_[4 * np.eye(3), [-40.5, -50.5, -28.5]])
    excluded = pd.read_csv(folder / "local" / "exclusions.csv")
    assert list(excluded["participant"]) == ["sub-noise", "sub-blank"]
    assert "score below" in excluded["reason"][0] and "blank" in excluded["reason"][1]
    page = (folder / "local" / "quality.html").read_text()
    assert re.findall(r"<b>(sub-\w+)", page)[::3] == ["sub-noise", "sub-blank"]
    assert page.count("<img") == 3 and f"Score {cohort.quality['score'][0]:.2f}: used" in page

    new = model_input("bids/sub-b/anat/sub-b_T1w.nii.gz", folder)
    assert np.allclose(new.x, cohort.x[1], atol=1e-4) and np.allclose(
        new.x_full, cohort.x_full[1], atol=1e-4
    )

    registered = set(Path("results/store/preprocess_scan").iterdir())
    excluded.assign(decision=["include", "exclude"]).to_csv("overrides.csv", index=False)
    settings = {"path": path, "overrides": "overrides.csv"}
    cohort, _ = build(settings, **space, keep_full=True, full_shape=(42, 52, 44))
    assert list(cohort.participants["participant"]) == ["sub-a", "sub-b", "sub-noise"]
    assert set(Path("results/store/preprocess_scan").iterdir()) == registered


def test_caps_is_not_redone_and_a_short_crop_is_refused(write, build, person, space):
    def save(name, image):
        stem = f"{name}_ses-M000_space-MNI152NLin2009cSym_desc-Crop_res-1x1x1_T1w.nii.gz"
        write(f"caps/subjects/{name}/ses-M000/t1_linear/{stem}", image)

    image = person(0)
    save("sub-A", image)
    settings = {"path": "caps", "labels": write("y.csv", "participant,label\nA,AD\nB,CN\n")}
    save("sub-B", person(1).slicer[:, :, :30])
    with pytest.raises(SystemExit, match=r"sub-B .*does not cover the crop"):
        build(settings, **space)
    cohort, _ = build(settings | {"skip_problems": True}, **space)
    voxels = np.linalg.solve(image.affine, cohort.affine)
    same_place = ndimage.affine_transform(
        image.get_fdata(), voxels, output_shape=SMALL["shape"], order=1
    )
    assert np.corrcoef(cohort.x[0].ravel(), same_place.ravel())[0, 1] > 0.98


def test_a_damaged_template_is_noticed_on_every_run(write, plan, build, person, space):
    path, template = bids(write, {"a": person(0)}, {"a": "AD"}), space["template"]
    digest = hashlib.sha256(content := template.read_bytes()).hexdigest()
    assert plan(path, **space, template_sha256=digest)
    template.write_bytes(content[:-8] + bytes(8))
    with pytest.raises(ConfigError, match="is damaged"):
        plan(path, **space, template_sha256=digest)
    with pytest.raises(SystemExit, match="template or its mask cannot be used"):
        build(path, **space)
    with pytest.raises(ConfigError, match="not 93359ab9"):
        plan(path, template=write("mni_icbm152_t1_tal_nlin_sym_09c.nii", "<html>"))


def test_oasis_slices(write, build, plan):
    with pytest.raises(ConfigError, match="set data_dir to a folder that holds oasis1/"):
        plan("oasis1")
    rows = "".join(f"OAS1_999{i}_MR1,F,7{i},29,{cdr}\n" for i, cdr in enumerate([0, 0.5, 2, "", 1]))
    write("data/oasis1/oasis_cross-sectional.csv", f"ID,M/F,Age,MMSE,CDR\n{rows}")
    Path("data/oasis1/slices").mkdir()
    for i in range(4):
        pixels = np.random.default_rng(i).integers(0, 255, (40, 32), np.uint8)
        Image.fromarray(pixels).save(f"data/oasis1/slices/OAS1_999{i}_MR1_c.jpg")
    cohort, folder = build("oasis1", data_dir="data", slice_shape=(20, 16), keep_full=True)
    assert cohort.x.shape == (3, 20, 16) and cohort.x_full.shape == (3, 40, 32)
    assert cohort.affine is None and list(cohort.participants["cdr"]) == [0, 0.5, 2]
    assert list(cohort.participants["label"]) == ["control", "dementia", "dementia"]
    new = model_input("data/oasis1/slices/OAS1_9991_MR1_c.jpg", folder)
    assert np.array_equal(new.x, cohort.x[1])


def test_identifiers_stay_text_on_the_local_page(write, build):
    names = ["=cmd()", "<script>x</script>", "007"]
    for i in range(3):
        np.save(f"{i}.npy", np.random.default_rng(i).random((9, 9)) * (i == 2))
    rows = "".join(f"{name},{i}.npy,AD\n" for i, name in enumerate(names))
    cohort, folder = build(write("t.csv", f"participant,file,label\n{rows}"))
    assert list(cohort.participants["participant"]) == ["007"]
    assert "&lt;script&gt;" in (folder / "local" / "quality.html").read_text()
    assert "'=cmd()" in (folder / "local" / "exclusions.csv").read_text()


def lines_on(folder):
    page = (folder / "local" / "quality.html").read_text()
    header = re.search(r"<code>(participant,.*?)</code>", page)[1]
    return header, [html.unescape(line) for line in re.findall(r"clude: <code>(.*?)</code>", page)]


def test_each_line_on_the_page_excludes_its_scan(write, build):
    names = ["=a", 'b, "c"', "007", "d"]
    for i in range(4):
        np.save(f"{i}.npy", np.random.default_rng(i).random((9, 9)))
    table = pd.DataFrame({"participant": names, "file": [f"{i}.npy" for i in range(4)]})
    table.assign(label="AD").to_csv("t.csv", index=False)
    cohort, folder = build("t.csv")
    header, lines = lines_on(folder)
    for name, line in zip(cohort.quality.sort_values("score")["participant"], lines, strict=True):
        fewer, _ = build({"path": "t.csv", "overrides": write("o.csv", f"{header}\n{line}\n")})
        assert set(names) - set(fewer.participants["participant"]) == {name}


def test_the_simulated_cohort_applies_overrides_and_refuses_what_it_cannot(write, plan, build):
    settings = {"simulation": {"size": 4}}
    cohort, folder = build(settings, shape=(10, 13, 11))
    header, lines = lines_on(folder)
    worst = cohort.quality["score"].idxmin()
    assert len(lines) == 4 and lines[0].startswith(cohort.quality["participant"][worst])
    settings["overrides"] = write("o.csv", f"{header}\n{lines[0]}\n")
    fewer, _ = build(settings, shape=(10, 13, 11))
    assert np.array_equal(fewer.x, np.delete(cohort.x, worst, 0))
    write("o.csv", f"{header}\nnobody,,,exclude,\n")
    with pytest.raises(SystemExit, match="fits no scan"):
        build(settings, shape=(10, 13, 11))
    with pytest.raises(ConfigError, match="takes no `labels`"):
        plan({"labels": "labels.csv"})


def test_a_public_cohort_takes_another_label(write, plan):
    write("data/ds002748-2mm/sub-1/anat/sub-1_T1w.nii.gz")
    write("data/ds002748-2mm/participants.tsv", "participant_id\tgroup\tgender\nsub-1\tdepr\tf\n")
    by_sex = {"name": "ds002748", "columns": {"label": "gender"}, "positive": "m", "negative": "f"}
    assert '"label": "depression"' in plan("ds002748", "data")[0].arguments
    assert '"label": "f"' in plan(by_sex, "data")[0].arguments


def test_skulls_in_one_class_alone_stop_the_study(write, build, person, space):
    def head(image):
        data = image.get_fdata()
        scalp = ndimage.binary_dilation(data > 0, iterations=4) & (data == 0)
        return nib.Nifti1Image(data + 100 * scalp, image.affine)

    path = bids(write, {"a": head(person(0)), "b": person(1)}, {"a": "AD", "b": "CN"})
    with pytest.raises(SystemExit, match="'whole head' holds for 1 of 1 patients and 0 of 1"):
        build({"path": path, "registered": True}, **space)


def test_a_cohort_prepared_by_0_3_0_opens_and_is_prepared_alike_today(write, person):
    folder = Path(__file__).parent / "cohort_0.3.0"
    cohort = Cohort.load(folder)
    assert cohort.x.sum((1, 2, 3)) == pytest.approx([44.136383, 43.957172])
    assert cohort.x_full.sum((1, 2, 3)) == pytest.approx([105.78957, 106.04902])
    assert list(cohort.participants["participant"]) == ["sub-007", "sub-b"]
    assert cohort.participants["age"][0] == 71.5 and len(cohort.quality) == 3
    assert np.allclose(model_input(write("b.nii", person(1)), folder).x, cohort.x[1], atol=2e-3)


def test_copies_stand_out_from_strangers(person):
    people = np.stack([person(seed).get_fdata() for seed in range(6)])
    assert alike([signature(scan) for scan in people]) == []
    nudged = ndimage.shift(people[4], 0.1, order=1)
    others = np.stack([person(9).get_fdata(), people[2][::-1] * 3, nudged])
    assert shared_scans(people, others) == [(2, 1), (4, 2)]
    slices = [*people[:, :, :, 20], np.rot90(people[3, :, :, 20]).astype(np.int16)]
    assert [pair[:2] for pair in alike([signature(picture) for picture in slices])] == [(3, 6)]


@pytest.mark.parametrize("atrophy", [0, 1])
def test_simulated_atrophy_is_there_only_if_asked_for(build, atrophy):
    cohort, _ = build({"simulation": {"size": 60, "atrophy": atrophy}}, shape=(21, 26, 22))
    assert cohort.simulated and cohort.x.shape == (60, 21, 26, 22)
    voxel = np.linalg.solve(cohort.affine, [-27, -20, -16, 1])[:3].round().astype(int)
    hippocampus, ill = cohort.x[:, *voxel], cohort.participants["positive"] == 1
    p = stats.ttest_ind(hippocampus[ill], hippocampus[~ill], alternative="less").pvalue
    assert p < 1e-6 if atrophy else 0.01 < p < 0.99


def test_planning_and_loading_import_no_imaging_package():
    code = (
        "import sys, workflow_lib.studies.shared.cohorts;"
        "assert not {'pandas', 'scipy'} & set(sys.modules);"
        "import workflow_lib.mri.cohort; assert not {'SimpleITK', 'nilearn'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, cwd=Path(__file__).parents[2])


def test_no_scan_job_starts_while_the_check_fails(write, person, snakemake, tmp_path):
    path = bids(write, {"a": person(0), "b": "junk"}, {"a": "AD", "b": "CN", "c": "CN"})
    config = ["scale=smoke", "studies=[mri]", f"settings={{mri: {{cohort: {path}}}}}"]
    output = snakemake(tmp_path, "--keep-going", "--config", *config, succeeds=False)
    assert "The cohort has 2 problems" in output
    assert not (tmp_path / "results" / "logs" / "preprocess_scan").exists()

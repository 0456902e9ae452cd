"""The two studies of users' own data: their splits, exports and reports."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.spatial.distance import cdist

from latentbench import LatentGeometry
from workflow_lib.augmentation.own_data import comparable
from workflow_lib.data import DataError, load
from workflow_lib.data.own.data import Column, Data
from workflow_lib.data.own.export import as_table, write_pictures
from workflow_lib.evaluation.claims import About, StudyRun
from workflow_lib.geometry import geodesic
from workflow_lib.models.latent_space import LatentSpace
from workflow_lib.pipeline.config import ConfigError
from workflow_lib.pipeline.launch import launch
from workflow_lib.planning import plan_workflow
from workflow_lib.report.writer import SectionWriter
from workflow_lib.studies.own.exhibits import file_stems, report_reading

pytestmark = pytest.mark.filterwarnings("ignore::workflow_lib.data.DataWarning")
RNG = np.random.default_rng(0)
LABELS = ["<script>", "=1+1", r"50% a_b $\x$"]


def dataset(x, y=None, groups=None):
    classes = [] if y is None else [f"c{label}" for label in range(y.max() + 1)]
    groups = np.arange(len(x)) if groups is None else groups
    return Data(x, y, classes, [f"r{row}" for row in range(len(x))], groups)


def plan(study, entry, settings=None, **more):
    config = {"scale": "smoke", "studies": [study], "datasets": {"<my> $data$": entry}}
    return plan_workflow(config | more | {"settings": {study: settings or {}}})


def run(study, entry, settings=None, **more):
    """Every job in this process and folder; returns the folder of the exports."""
    for job in plan(study, entry, settings, **more).jobs.values():
        if job.rule != "reference":
            launch(job.script, job.arguments, job.folder)
    return Path("results", "local", study, "my_data")


@pytest.fixture
def table(tmp_path, monkeypatch):
    """Three far classes of ten subjects with two rows each, in units far from 1."""
    monkeypatch.chdir(tmp_path)
    y = np.arange(60) // 20
    frame = pd.DataFrame(1000 + 100 * np.eye(3)[y] + RNG.normal(0, 5, (60, 3))).round(1)
    frame.columns = ["=a", "b $", "z1"]
    frame.iloc[3, 1] = np.nan
    frame["sex"], frame["flat"] = RNG.choice(["f", "m"], 60), 7
    frame["who"], frame["id"] = np.arange(60) // 2, [f"@row{row}" for row in range(60)]
    frame["kind"] = np.array(LABELS)[y]
    frame.to_csv("it's mine.csv", sep=";", decimal=",", index=False)
    return {"path": "it's mine.csv", "label": "kind", "group": "who"}


def assert_text_stays_text():
    page = Path("results/report.html").read_text()
    assert "&lt;script&gt;" in page and "<script>" not in page and "@row" not in page
    for path in Path("results").glob("[lt]*/**/*.csv"):
        cells = pd.read_csv(path, header=None, dtype=str).stack().dropna()
        assert not cells.str.match("[=@]").any(), path


def test_files_that_were_left_out_are_named_only_locally(tmp_path):
    (folder := tmp_path / "scans").mkdir()
    write_pictures(x := RNG.random((3, 5, 6), np.float32), dataset(x), folder)
    (folder / "Jane Doe.dcm").touch()
    about = About(name="own", title="", description="")
    study = StudyRun(about=about, scale="smoke", settings={}, reductions={}, limits=[], data=[])
    (tmp_path / "tables").mkdir()
    report_reading(section := SectionWriter(tmp_path, study), {"mine": load(folder)})
    shared = section.section.model_dump_json()
    assert "format is not read: 1." in shared and "Jane" not in shared
    assert "Jane Doe.dcm" in (tmp_path / "local" / "notes.csv").read_text()


def test_a_data_error_ends_the_job_with_its_message(table):
    with pytest.raises(SystemExit, match="has no column 'kinds'; did you mean 'kind'"):
        run("own_geometry", table | {"label": "kinds"})


def test_any_name_gives_a_distinct_safe_folder():
    assert list(file_stems(["../A b", "a_b", "??", "a b"]).values()) == [
        "a_b",
        "a_b-2",
        "data",
        "a_b-3",
    ]


MODEL = """
def encoder(x):
    return (x.nan_to_num(1000)[:, :2] - 1000) / 100

def metric(space):
    from latentbench import geometry
    return geometry.ConformalMetric(lambda z: 4 + 0 * z[:, 0])
"""


def test_far_classes_are_found_and_exported_by_name(table):
    settings = {
        "embedding": {"latent_dim": 2},
        "land": True,
        "mixture": {"components": 3, "steps": 0},
    }
    folder = run("own_geometry", table, settings)
    assert_text_stays_text()
    codes, clusters = (pd.read_csv(folder / f"{name}.csv") for name in ("codes", "clusters"))
    assert codes["row"].tolist() == [f"'@row{row}" for row in range(60)]
    assert (codes["split"][::2].to_numpy() == codes["split"][1::2].to_numpy()).all()
    for method in ("LatentGeometry", "k-means", "Ward", "spectral"):
        assert (pd.crosstab(clusters["kind"], clusters[method]).max() == 20).all()
    assert "LAND" in Path("results/tables/own_geometry_my_data_mixture_scores.csv").read_text()

    z = torch.tensor(LatentGeometry.load(folder / "model").transform(data := load(**table)))
    np.testing.assert_allclose(z, codes[["z1", "z2"]], atol=1e-4)
    distances = pd.read_csv(folder / "distances.csv", index_col=0)
    rows = [data.names.index(name[1:]) for name in distances.index]
    metric = LatentSpace.load(folder / "model").metrics["conformal"]
    solved = geodesic(metric, z[rows[0]], z[rows[-5:]]).length
    np.testing.assert_allclose(distances.iloc[0, -5:], solved, rtol=0.05)
    assert pd.read_csv(folder / "geodesics.csv")["z1"].between(950, 1150).all()


def test_a_users_model_codes_and_metric_get_the_same_results(table):
    Path("own.py").write_text(MODEL)
    Path("bad.py").write_text("def encoder(x):\n    return 1 / 0\n")
    data = load(**table)
    z = (np.nan_to_num(data.x[:, :2], nan=1000) - 1000) / 100
    pd.DataFrame(z, pd.Index(data.names, name="id"), ["u", "v"])[::-1].to_csv("z.csv")
    kinds = {"net": ("encoder", "own.py"), "z": ("codes", "z.csv"), "flat": ("metric", "own.py")}
    kinds["bad"] = "encoder", "bad.py"
    methods = {name: {"kind": kind, "file": file} for name, (kind, file) in kinds.items()}
    local = run("own_geometry", table, methods=methods).parent
    for folder in (local / "my_data_net", local / "my_data_z"):
        np.testing.assert_allclose(pd.read_csv(folder / "codes.csv")[["z1", "z2"]], z, atol=1e-6)
        clusters = pd.read_csv(folder / "clusters.csv")
        assert (pd.crosstab(clusters["kind"], clusters["k-medoids, flat metric"]).max() == 20).all()
        distances = pd.read_csv(folder / "distances_flat.csv", index_col=0)
        measured = z[clusters["measured"]]
        np.testing.assert_allclose(distances, 2 * cdist(measured, measured), atol=1e-4)
    assert "division by zero (bad.py, line 2)" in Path("results/report.html").read_text()


def test_nothing_that_is_shared_identifies_a_person(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    y = np.repeat(range(3), [20, 20, 12])
    frame = pd.DataFrame(RNG.normal(size=(52, 3)) + 20 * np.eye(3)[y], columns=list("abc"))
    frame["who"] = np.where(
        y == 2, 99, np.arange(52) // 4
    )  # the third cluster is one person's visits
    frame["bmi"] = np.where(y == 2, 777.0, RNG.normal(25, 1, 52))
    frame["surname"] = np.where(y == 2, "Zweig", RNG.choice(["Abara", "Quist"], 52))
    frame["kind"] = np.where(np.arange(52) == 0, "Rarity", RNG.choice(["ill", "well"], 52))
    frame.to_csv("t.csv", index=False)
    for person in ("Abara", "Quist"):
        (folder := Path("scans", person)).mkdir(parents=True)
        write_pictures(x := RNG.random((12, 5, 6), np.float32), dataset(x), folder)
    entries = {"t": {"path": "t.csv", "label": "kind", "group": "who"}, "s": {"path": "scans"}}
    local = run("own_geometry", None, {"clusters": 3}, datasets=entries).parent
    assert set(pd.read_csv("results/tables/own_geometry_t_markers.csv")["cluster"]) == {0, 1}
    assert pd.read_csv(local / "t" / "markers.csv")["mean"].max() == 777
    shared = [
        Path("results/report.html"),
        Path("results/run.json"),
        *Path("results/tables").iterdir(),
    ]
    for path in shared:
        text = re.sub(r"base64,[\w+/=]+", "", path.read_text())
        assert not re.search(r"Zweig|Abara|Quist|Rarity|[>, ]777\b", text), path
    assert {"Abara", "Rarity"} < set(pd.read_csv(local / "names.csv")["in your data"])


def test_the_panel_scores_each_method(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run("own_panel", None, datasets={})
    means = pd.read_csv("results/tables/own_panel_means.csv")
    assert means["number of clusters"].tolist() == ["given", "not given"]
    assert (means[["LatentGeometry", "k-means", "Ward", "spectral"]] > 0.7).all(axis=None)
    assert len(pd.read_csv("results/tables/own_panel_clouds.csv")) == 8


def test_augmentation_keeps_subjects_whole_and_exports_the_users_columns(table):
    folder = run("own_augmentation", table, {"tables": {"classifier": "k-NN"}})
    assert_text_stays_text()
    splits = pd.read_csv(folder / "splits.csv").iloc[:, 2:].to_numpy()
    assert (splits[::2] == splits[1::2]).all() and ((splits == "test").sum(1) == 1).all()
    made, real = load(folder / "synthetic.csv", "kind"), load(**table)
    assert made.classes == real.classes and len(made) == 15
    assert made.features[:3] == real.features[:3] and (np.abs(made.x[:, :3] - 1050) < 80).all()
    gains = pd.read_csv("results/tables/own_augmentation_my_data_gains.csv")
    assert gains.loc[0, "balanced accuracy"] == 100
    assert set(gains["verdict"].dropna()) == {"cannot tell"}  # one repeat


def test_equal_rows_of_a_coarse_table_are_different_people(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    a, b = np.arange(80) % 2, np.arange(80) // 2 % 2
    pd.DataFrame({"a": a, "b": b, "kind": np.where(a & b, "ill", "well")}).to_csv("t.csv")
    run("own_augmentation", {"path": "t.csv", "label": "kind"}, {"tables": {"classifier": "k-NN"}})
    gains = pd.read_csv("results/tables/own_augmentation_my_data_gains.csv")
    assert gains.loc[0, "balanced accuracy"] == 100


def test_planning_knows_images_from_tables(tmp_path):
    np.save(tmp_path / "flat.npy", np.zeros((4, 9, 1)))
    np.savez(tmp_path / "deep.npz", y=np.zeros(4), x=np.zeros((4, 3, 3)))
    (tmp_path / "a.idx").write_bytes(bytes([0, 0, 8, 3]) + np.array([4, 3, 3], ">u4").tobytes())
    for name, expected in {"flat.npy": "MLP", "deep.npz": "CNN", "a.idx": "CNN", "": "CNN"}.items():
        jobs = plan("own_augmentation", {"path": tmp_path / name}).jobs.values()
        (job,) = (job for job in jobs if job.rule == "classify")
        assert json.loads(job.arguments)["trials"][-2]["classifier"] == expected
    (tmp_path / "flat.npy").write_text("damaged")
    with pytest.raises(ConfigError, match=r"flat\.npy cannot be read"):
        plan("own_augmentation", {"path": tmp_path / "flat.npy"})
    with pytest.raises(ConfigError, match="unknown data set 'other'"):
        plan("own_geometry", {"path": tmp_path}, {"datasets": "other"})


def test_a_class_of_two_is_left_out_and_a_large_one_is_cut():
    y = np.repeat([0, 1, 2], [2, 10, 60])
    data = comparable(dataset(np.zeros((72, 1)), y, np.arange(72) // 2), 5, 20, 0)
    assert data.classes == ["c1", "c2"] and np.bincount(data.y).tolist() == [10, 20]
    assert "'c0'" in data.notes[0] and "c0" not in data.shared_notes[0]
    assert set(np.unique_counts(data.groups).counts) == {2}
    with pytest.raises(DataError, match="two classes of at least 5"):
        comparable(dataset(np.zeros((12, 1)), y[:12]), 5, 20, 0)
    with pytest.raises(DataError, match="set `label`"):
        comparable(dataset(np.zeros((12, 1))), 5, 20, 0)


def test_a_user_s_generator_and_samples_join_the_arms_against_a_fixed_test_set(table):
    frame = pd.read_csv(table["path"], sep=";", decimal=",")
    frame.assign(part=np.where(frame["who"] % 5, "train", "test")).to_csv("all.csv", index=False)
    made = frame[frame["who"] % 5 > 0].drop(columns=["who", "id"])
    made.assign(z1=made["z1"] + 0.5).iloc[:, ::-1].to_csv("made.csv", index=False)
    Path("own.py").write_text(
        "from sklearn.neighbors import KernelDensity\ngenerator = KernelDensity(bandwidth=0.1)\n"
    )
    real = table | {"path": "all.csv", "split": "part"}
    config = {"scale": "smoke", "studies": ["own_augmentation"]}
    config["datasets"] = {
        "real": real,
        "made": {"path": "made.csv", "label": "kind", "group": False},
    }
    config["methods"] = {"kernels": {"kind": "generator", "file": "own.py"}}
    config["settings"] = {"own_augmentation": {"made_elsewhere": {"real": "made"}}}
    for job in plan_workflow(config).jobs.values():
        if job.rule != "reference":
            launch(job.script, job.arguments, job.folder)
    gains = pd.read_csv("results/tables/own_augmentation_real_gains.csv")
    scores = gains[gains["classifier"] == "SVM"].set_index("arm")["balanced accuracy"]
    assert scores[["real + kernels", "real + your samples"]].tolist() == [100, 100]
    rows = pd.read_csv("results/local/own_augmentation/real/probabilities.csv")["row"]
    assert rows.nunique() == 12


def test_synthetic_rows_look_like_the_users():
    columns = [
        Column("count"),
        Column("dose"),
        Column("sex", ("f", "m")),
        Column("site", tuple("xyz")),
    ]
    real = np.array([[0, 0.25, 0, 1, 0, 0], [9, 1.5, 1, 0, 0, 1]])
    data = Data(real, None, [], [], np.arange(2), columns)
    made = as_table(np.array([[-2, 0.777, 0.6, 0.2, 0.5, 0.3], [3.6, 8, 0.4, 0, 0, 1]]), data)
    assert made.to_numpy().tolist() == [[0, 0.78, "m", "y"], [4, 1.5, "f", "z"]]


@pytest.mark.parametrize(("shape", "unit"), [((5, 6), 1), ((5, 6), 900), ((4, 5, 6), 900)])
def test_synthetic_pictures_load_back(tmp_path, shape, unit):
    x = unit * RNG.random((3, *shape), np.float32)
    write_pictures(x, dataset(x), tmp_path)
    np.testing.assert_allclose(load(tmp_path).x, x, atol=1 / 500)


def test_a_classifier_that_always_crashes_leaves_the_others_report(table):
    Path("own.py").write_text("def classifier(seed):\n    return 1 / 0\n")
    two = table | {"classes": {"ill": LABELS[:1], "well": LABELS[1:]}}
    methods = {"mine": {"kind": "classifier", "file": "own.py"}}
    run("own_augmentation", two, {"tables": {"classifier": "k-NN"}}, methods=methods)
    page = Path("results/report.html").read_text()
    assert "Some arms have no result from: mine" in page and "own.py, line 2" in page
    assert "Cannot tell whether augmentation helps on" in page
    assert "Sensitivity is the accuracy on “well”" in page
    assert "participant" not in page

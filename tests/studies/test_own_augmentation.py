"""The study of augmentation on users' own data: its splits, exports and report."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from workflow_lib.augmentation.own_data import comparable
from workflow_lib.data import DataError, load
from workflow_lib.data.own.data import Column, Data
from workflow_lib.data.own.export import as_table, write_pictures
from workflow_lib.pipeline.config import ConfigError
from workflow_lib.pipeline.launch import launch
from workflow_lib.planning import plan_workflow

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

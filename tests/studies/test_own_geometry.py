"""The study of the geometry of users' own data: its exports and report."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from workflow_lib.data import DataError, load
from workflow_lib.data.own.data import Data
from workflow_lib.data.own.export import write_pictures
from workflow_lib.evaluation.claims import About, StudyRun
from workflow_lib.geometry import geodesic
from workflow_lib.models.latent_space import LatentSpace
from workflow_lib.pipeline.launch import launch
from workflow_lib.planning import plan_workflow
from workflow_lib.report.writer import SectionWriter
from workflow_lib.studies.own.embedding import Inputs, hold_out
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


def test_geometry_finds_far_classes_and_exports_them_by_name(table):
    settings = {"distances": {"resolution": 40}, "mixture": {"steps": 0}}
    folder = run("own_geometry", table, settings)
    assert_text_stays_text()
    codes, clusters = (pd.read_csv(folder / f"{name}.csv") for name in ("codes", "clusters"))
    assert codes["row"].tolist() == [f"'@row{row}" for row in range(60)]
    assert (codes["split"][::2].to_numpy() == codes["split"][1::2].to_numpy()).all()
    for method in ("k-medoids, geodesic", "GMM", "k-means, without a VAE"):
        assert (pd.crosstab(clusters["kind"], clusters[method]).max() == 20).all()

    space, data = LatentSpace.load(folder / "model"), load(**table)
    z = space.model.codes(torch.from_numpy(Inputs.load(folder / "model").transform(data.x)))
    np.testing.assert_allclose(z, codes[["z1", "z2"]], atol=1e-4)
    distances = pd.read_csv(folder / "distances.csv", index_col=0)
    rows = [data.names.index(name[1:]) for name in distances.index]
    solved = geodesic(space.metrics["conformal"], z[rows[0]], z[rows[-5:]]).length
    np.testing.assert_allclose(distances.iloc[0, -5:], solved, rtol=0.05)
    assert pd.read_csv(folder / "geodesics.csv")["z1"].between(950, 1150).all()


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


def test_held_out_rows_are_whole_groups():
    for seed in range(20):
        groups = (rng := np.random.default_rng(seed)).integers(25, size=100)
        mask = hold_out(dataset(np.zeros((100, 2)), groups=groups), 0.2, rng)
        assert not set(groups[mask]) & set(groups[~mask]) and 15 <= mask.sum() <= 25
    with pytest.raises(DataError, match="100 rows in 1 groups"):
        hold_out(dataset(np.zeros((100, 2)), groups=groups * 0), 0.2, rng)


def test_inputs_keep_distances_up_to_one_factor():
    x = RNG.random((12, 6, 6), np.float32)
    scores = (inputs := Inputs.fit(x, 20, RNG)).transform(x)
    ratios = np.linalg.norm(scores[1:] - scores[0], axis=1) / np.linalg.norm(
        x[1:] - x[0], axis=(1, 2)
    )
    assert scores.shape == (12, 11) and np.ptp(ratios) < 1e-4
    np.testing.assert_allclose(inputs.inverse_transform(scores), x, atol=1e-5)


def test_any_name_gives_a_distinct_safe_folder():
    assert list(file_stems(["../A b", "a_b", "??", "a b"]).values()) == [
        "a_b",
        "a_b-2",
        "data",
        "a_b-3",
    ]

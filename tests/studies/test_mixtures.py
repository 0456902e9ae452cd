"""The cortex reader, the scorer of mixtures, the timing on SciPy, and their report."""

import gzip
import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.stats import chi2

from workflow_lib import geometry
from workflow_lib.data.cortex import read_cortex
from workflow_lib.data.splits import Samples
from workflow_lib.evaluation.rows import Rows, read_rows
from workflow_lib.pipeline.config import Config
from workflow_lib.studies.land import cortex_plan as cortex
from workflow_lib.studies.land import cortex_report as report
from workflow_lib.studies.land.exhibits import add_answers
from workflow_lib.studies.land.mixtures import compare, count_components, fit_lands
from workflow_lib.studies.land.settings import (
    GMM,
    GMM_ALL,
    LAND,
    LAND_CLUSTERS,
    Fit,
    MixtureSettings,
)
from workflow_lib.studies.land.timing import time_on_scipy

TYPES = ["oligodendrocytes", "pyramidal CA1"]
SMALL = MixtureSettings(centres=500, nodes=256, resolution=24)


def table(counts, types):
    """Text in the published layout, for `counts` (cells, genes)."""
    names = ["tissue", "group #", "total mRNA mol", "well", "sex", "age", "diameter", "cell_id"]
    rows = [["", name, *["1"] * len(types)] for name in names]
    rows += [["", "level1class", *types], ["", "level2class", *types]]
    rows += [["", "(none)", *[""] * len(types)]]
    rows += [[f"gene{i}", "0", *map(str, row)] for i, row in enumerate(counts.T)]
    return "".join("\t".join(row) + "\n" for row in rows)


@pytest.fixture
def counts():
    return np.random.default_rng(0).poisson([1, 400, 5, 60], (30, 4))


def test_the_reader_keeps_the_most_variable_genes_and_each_cells_type(tmp_path, counts):
    text = table(counts, TYPES * 15)
    (tmp_path / "file").write_text(text)
    (tmp_path / "t.txt.gz").write_bytes(gzip.compress(text.replace("\n", "\r\n").encode()))
    splits, names = read_cortex(tmp_path / "file", 2, log_counts=False)
    assert names == TYPES and np.bincount(splits.test.y).tolist() == [3, 3]
    found = [
        (*x, y) for part in (splits.train, splits.test) for x, y in zip(part.x, part.y, strict=True)
    ]
    assert sorted(found) == sorted((row[1], row[3], i % 2) for i, row in enumerate(counts))
    logged, _ = read_cortex(tmp_path / "t.txt.gz", 2, log_counts=True)
    assert np.allclose(np.expm1(logged.train.x), splits.train.x)


@pytest.mark.parametrize(
    ("damage", "genes", "message"),
    [
        (lambda text: text[:-20], 2, "a count ≥ 0 for every gene"),
        (lambda text: text.replace("level1class", "kind"), 2, "not the cortex table"),
        (lambda text: "<html>Not found</html>", 2, "not the cortex table"),
        (lambda text: text, 5, "holds 4"),
    ],
)
def test_the_reader_refuses_other_files(tmp_path, counts, damage, genes, message):
    (tmp_path / "file").write_text(damage(table(counts, TYPES * 15)))
    with pytest.raises(ValueError, match=message):
        read_cortex(tmp_path / "file", genes, log_counts=True)


def cortex_run(folder):
    config = Config(scale="reference", data_dir=folder)
    return cortex.STUDY.summary(cortex.STUDY.configure(config), config).arguments


def test_the_whole_table_is_preferred_to_the_subset(tmp_path):
    (tmp_path / "cortex").mkdir()
    (tmp_path / "cortex" / cortex.SUBSET.files["table"].name).touch()
    assert cortex_run(tmp_path)["subset"]
    (tmp_path / "cortex" / cortex.WHOLE.files["table"].name).touch()
    assert not cortex_run(tmp_path)["subset"]


def two_blobs(count):
    labels = np.arange(count) % 2
    return torch.randn(count, 2) + 8 * torch.from_numpy(labels)[:, None], labels


def flat_space(codes, labels):
    """A latent space that is the data space itself, under a constant metric."""
    model = SimpleNamespace(codes=lambda x: x, decode=lambda z: z)
    metrics = {"conformal": geometry.ConformalMetric(lambda z: 4 + 0 * z[..., 0])}
    return SimpleNamespace(model=model, codes=codes, labels=labels, metrics=metrics)


def scored(folder, space, test, fits=(GMM, LAND), own=None):
    folder.mkdir()
    rows = Rows({"dataset": "blobs", "d": 2, "seed": 0})
    compare(folder, rows, space, Samples(test[0].numpy(), test[1]), fits, SMALL, 0, True, own)
    rows.save(folder)
    return read_rows([folder])


def test_scores_match_the_truth_and_reach_the_report(tmp_path):
    rows = scored(tmp_path / "job", flat_space(*two_blobs(300)), two_blobs(400))
    for method in (GMM.name, LAND.name):
        found = rows[rows["method"] == method].set_index("measure")["value"]
        assert found["log-likelihood"] == pytest.approx(-np.log(4 * np.pi * np.e), abs=0.15)
        assert found["median squared radius"] == pytest.approx(chi2.median(2), rel=0.2)
        assert found["mass on grid"] == pytest.approx(1, abs=0.03)
        assert found["variance on leading curves"] == pytest.approx(1 - 1 / 34, abs=0.01)
        assert found["ARI"] == 1 and found.get("shift of means", 0) < 0.02
    (tmp_path / "types.json").write_text(json.dumps([r"$\bad$", "_hidden"]))
    (out := tmp_path / "out").mkdir()
    report.main(out, cortex_run(None)["study"], tmp_path, True, [tmp_path / "job"])
    assert len(list((out / "figures").glob("*.png"))) == 3
    assert pd.read_csv(out / "tables" / "cortex_scores.csv")["ARI"].tolist() == [1, 1, 1]
    claims = json.loads((out / "section.json").read_text())["claims"]
    assert {claim["verdict"] for claim in claims} == {"inconclusive"}
    assert all("4,000" in c["measured"] and "no value" not in c["measured"] for c in claims)


def test_without_classes_bic_counts_the_components():
    codes, labels = two_blobs(100)
    assert count_components(flat_space(codes, 0 * labels), SMALL, 0) == 2


def test_a_fit_that_cannot_run_is_a_row(tmp_path):
    rows = scored(tmp_path / "job", flat_space(*two_blobs(4)), two_blobs(4))
    (reason,) = rows.query("measure == 'not run'")["reason"]
    assert "need 6 distinct points" in reason


def test_a_users_metric_is_fitted_and_drawn_against_its_volume_and_a_broken_one_is_a_row(tmp_path):
    own = {"mine": tmp_path / "mine.py", "bad": tmp_path / "bad.py"}
    own["mine"].write_text(
        "from latentbench import geometry\n"
        "metric = lambda space: geometry.ConformalMetric(lambda z: 9 + 0 * z[..., 0])"
    )
    own["bad"].write_text("metric = lambda space: 1 / 0")
    fits = [GMM, Fit(metric="mine"), Fit(metric="bad")]
    rows = scored(tmp_path / "job", flat_space(*two_blobs(80)), two_blobs(20), fits, own)
    assert rows.query("method == 'LAND, mine' and measure == 'ARI'")["value"].item() == 1
    assert "bad.py, line 1" in rows.query("method == 'LAND, bad'")["reason"].item()
    gmm, land = (np.exp(np.load(tmp_path / "job" / f"{i}.npz")["joint"]).sum() for i in (0, 1))
    assert gmm / land == pytest.approx(9, rel=0.05)


@pytest.mark.parametrize(
    "gains, words",
    [
        ([0.2, 0.21, 0.19], "scores above"),
        ([0.2, -0.1, 0.1], "cannot be told"),
        ([-1], "scores below"),
    ],
)
def test_the_answer_follows_the_interval(gains, words):
    rows = [
        {"d": 2, "seed": seed, "method": fit.name, "measure": "ARI", "value": value}
        for seed, gain in enumerate(gains)
        for fit, value in ((GMM_ALL, 0.5), (LAND_CLUSTERS, 0.5 + gain))
    ]
    findings = []
    add_answers(SimpleNamespace(finding=findings.append), pd.DataFrame(rows))
    assert f"as a clustering it {words}" in findings[0]
    assert ("95% interval" in findings[2]) == (len(gains) > 1)


def test_scipy_is_timed_on_the_same_geodesics():
    metric = geometry.ConformalMetric(lambda z: 1 + 0.3 * z.square().sum(-1))
    settings = MixtureSettings(nodes=128, steps=1)
    fit = fit_lands(metric, torch.randn(40, 2), 1, LAND, settings, 0)
    found = time_on_scipy(1.0, fit.rounds, metric, 0.03, 1e-3, 0)
    assert found["median gap of Logs"] < 0.01 and found["SciPy failed"] == 0
    assert 0.03 <= found["pairs timed on SciPy"] / found["pairs"] < 0.05

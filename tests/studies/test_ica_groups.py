"""The group test against its textbook form, and the study's job on files written here."""

import gzip
import json
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from workflow_lib.data import load
from workflow_lib.data.usps import read_usps
from workflow_lib.evaluation.rows import read_rows
from workflow_lib.linear.ica import NoisyICA
from workflow_lib.linear.pca import PrincipalComponents
from workflow_lib.linear.settings import GroupTestSettings
from workflow_lib.pipeline.config import Config
from workflow_lib.studies.ica.groups import dominance
from workflow_lib.studies.ica.hotelling import Untestable, group_test, hotelling, shuffled
from workflow_lib.studies.ica.ica_groups_plan import STUDY
from workflow_lib.studies.ica.ica_groups_report import main as summarise

SCRIPT = Path(__file__).parents[2] / "workflow_lib/studies/ica/stages/compare_groups.py"
MEMBERS = np.arange(60) < 15


def test_hotelling_is_the_textbooks_and_ignores_the_basis():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60, 4)) + 0.5 * MEMBERS[:, None]
    a, b = x[MEMBERS], x[~MEMBERS]
    gap, pooled = a.mean(0) - b.mean(0), (14 * np.cov(a.T) + 44 * np.cov(b.T)) / 58
    t2 = 15 * 45 / 60 * gap @ np.linalg.solve(pooled, gap)
    expected = stats.f.sf(55 * t2 / (4 * 58), 4, 55)
    assert hotelling(x, MEMBERS) == pytest.approx(expected)
    redundant = np.c_[x @ rng.normal(size=(4, 6)) * np.logspace(-8, 8, 6), np.full(60, 0.1)]
    assert hotelling(redundant, MEMBERS) == pytest.approx(expected)
    assert hotelling(x[:, :1], MEMBERS) == pytest.approx(stats.ttest_ind(a[:, 0], b[:, 0]).pvalue)
    with pytest.raises(Untestable, match="too many"):
        hotelling(rng.normal(size=(60, 59)), MEMBERS)


def test_p_values_of_ica_coefficients_are_uniform_under_shuffled_labels():
    rng = np.random.default_rng(0)
    x = rng.laplace(size=(60, 3)) @ rng.normal(size=(3, 100)) + rng.normal(size=(60, 100))
    x[MEMBERS] += 1
    coefficients = NoisyICA(4, "BG", max_iter=40, n_init=1).fit_transform(x)
    shuffles = shuffled(MEMBERS, 4000, rng)
    assert stats.kstest(hotelling(coefficients, shuffles), "uniform").statistic < 0.04
    found = group_test(coefficients, MEMBERS, shuffles)
    assert found["p"] < 1e-6 and found["permutation p"] == 1 / 4001
    assert found["false alarms"] == pytest.approx(0.05, abs=0.012)


def test_an_outlier_dominates_a_vector():
    x = np.random.default_rng(0).normal(size=(50, 200))
    for scale, dominated in ((1, False), (10, True)):
        x[0] *= scale
        pca = PrincipalComponents.fit(x)
        assert (dominance(pca.transform(x), np.eye(2, 49)) > 0.5) == dominated


def table(n=40, features=6):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(n, features)) + 2 * (np.arange(n) % 2)[:, None]
    frame = pd.DataFrame(values).add_prefix("$v_")
    return frame.assign(who=[f"person{i}" for i in range(n)], state=["well", "ill"] * (n // 2))


def compare(folder, frame, options=(), name="mine", **settings):
    frame.to_csv(folder / "mine.csv", index=False)
    load(folder / "mine.csv", **({"label": "state", "group": "who"} | dict(options))).save(folder)
    quick = {"sources": 2, "laws": ["ET"], "fit": {"max_iter": 10, "n_init": 1}, "shuffles": 99}
    main = runpy.run_path(SCRIPT)["main"]
    main(folder, folder, True, name, GroupTestSettings(**quick | settings), [0, 1])
    return read_rows([folder]).query("measure == 'p'")["value"].to_numpy()


@pytest.mark.filterwarnings("ignore::workflow_lib.data.DataWarning")
class TestOwnTable:
    def test_repeated_visits_count_once(self, tmp_path):
        once = compare(tmp_path, table(), standardise=False)
        visits = [table().assign(**{"$v_0": table()["$v_0"] + shift}) for shift in (-1, 1)]
        twice = compare(tmp_path, pd.concat(visits), standardise=False)
        assert once.max() < 1e-6
        np.testing.assert_allclose(twice, once, rtol=1e-3)

    @pytest.mark.parametrize(
        ("frame", "settings", "message"),
        [
            (table(), {"sources": 7}, "span 6 dimensions"),
            (table().assign(who=np.arange(40) // 2), {}, "different labels"),
            (table().assign(state=[f"g{i % 13}" for i in range(40)]), {}, "2 to 12 groups"),
        ],
    )
    def test_mistakes_are_named(self, tmp_path, frame, settings, message):
        with pytest.raises(SystemExit, match=message):
            compare(tmp_path, frame, **settings)

    @pytest.mark.parametrize("name", ["ADNI", "mine"])
    def test_only_adni_is_measured_against_the_slide_on_adni(self, tmp_path, name):
        compare(tmp_path, table(), name=name, laws=["logistic"])
        config = Config(scale="smoke")
        study = STUDY.summary(STUDY.configure(config), config).arguments["study"]
        (out := tmp_path / "out").mkdir()
        summarise(out, study, tmp_path, {})
        claims = json.loads((out / "section.json").read_text())["claims"]
        measured = [claim["claim"] for claim in claims if claim["measured"]]
        assert measured == [STUDY.about.claims["ADNI"].text] * (name == "ADNI")

    @pytest.mark.parametrize("outlier", [False, True])
    def test_the_report_shows_no_sample(self, tmp_path, outlier):
        frame = table(features=50)
        frame.iloc[0, :50] *= 8 if outlier else 1  # far out, but with few wild cells
        frame.iloc[3, 2] = np.nan
        compare(tmp_path, frame, standardise=False, variance=1, sources=1)
        config = Config(scale="smoke")
        study = STUDY.summary(STUDY.configure(config), config).arguments["study"]
        (out := tmp_path / "out").mkdir()
        summarise(out, study, tmp_path, {})
        assert (out / "local" / "vectors.png").exists() == outlier
        assert (out / "figures" / "ica_groups_vectors.png").exists() != outlier
        text = (out / "section.json").read_text()
        assert "person" not in text + (out / "tables" / "ica_groups_rows.csv").read_text()
        assert "too many to test on 40 samples" in json.loads(text)["failures"][0]


def test_usps_files_are_read_or_refused(tmp_path):
    path = tmp_path / "zip.train.gz"
    path.write_bytes(gzip.compress(("6.0000 " + "-1.000 1.000 " * 128 + "\n").encode() * 3))
    np.testing.assert_array_equal(read_usps(path), np.tile([0, 1], (3, 128)))
    for damaged in (path.read_bytes()[:-9], gzip.compress(b"1 2 3\n")):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match="not a whole gzipped USPS file"):
            read_usps(path)

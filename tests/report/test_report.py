"""Verdicts, intervals, and text that must stay text."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from workflow_lib.evaluation.claims import About, Claim, StudyRun
from workflow_lib.evaluation.intervals import mean_interval, share_interval
from workflow_lib.planning import ASSETS
from workflow_lib.report import figures, tables
from workflow_lib.report.page import write_page
from workflow_lib.report.record import Published, Reference
from workflow_lib.report.reference import export
from workflow_lib.report.section import Section
from workflow_lib.report.writer import write_section

CLAIM = Claim(
    text="It is large",
    source="A source",
    published="large",
    quantity="size",
    above=0.25,
    evidence="t",
)
ABOUT = About(name="toy", title="Toy", description="", claims={"large": CLAIM})
ROWS = pd.DataFrame(
    [{"method": "<b>", "measure": "not run", "reason": "why", "device": "CPU", "versions": ""}]
)
CONFIG = {"scale": "reference", "seed": 0, "settings": {}}
ORIGIN = {"commit": "abc", "CPU seconds": 300, "peak MB": 1}


def section(folder, limits=(), scale="reference", about=ABOUT):
    folder.mkdir(exist_ok=True)
    run = StudyRun(
        about=about,
        scale=scale,
        settings={"n": 1},
        reductions={"n": 2},
        limits=list(limits),
        data=[],
    )
    return write_section(folder, run, ROWS)


def published(folder):
    return Published(Section.load(folder), folder, "2000-01-01 00:00 UTC", CONFIG)


def publish(out, folder, others=(), references=None):
    write_page(out, [published(folder)], [ABOUT, *others], references or {}, CONFIG, ASSETS)
    return (out / "report.html").read_text()


@pytest.mark.parametrize(
    ("values", "trials", "limits", "verdict"),
    [
        ([0.9, 1.0, 1.1], None, (), "reproduced"),
        ([0.0, 0.01, 0.02], None, (), "not reproduced"),
        ([0.3, 0.4, 0.9], None, (), "inconclusive"),
        ([1.0, 1.0], None, (), "inconclusive"),
        ([1.0, 1.0, np.nan], None, (), "inconclusive"),
        ([0.9, 1.0, 1.1], None, ("too small",), "inconclusive"),
        ([0.5, 0.5, 0.5], 6, (), "inconclusive"),
        ([0.5, 0.5, 0.5], 60, (), "reproduced"),
        (None, None, (), "not run"),
    ],
)
def test_verdicts(tmp_path, values, trials, limits, verdict):
    with section(tmp_path, limits) as writer:
        if values:
            writer.claim("large", values, trials)
    assert [claim.verdict for claim in Section.load(tmp_path).claims] == [verdict]


def judged(folder, values, claim=CLAIM, **options):
    about = ABOUT.model_copy(update={"claims": {"large": claim}})
    with section(folder, about=about) as writer:
        writer.claim("large", values, **options)
    return Section.load(folder).claims[0]


def test_a_ratio_is_judged_on_a_log_scale(tmp_path):
    ratios, claim = [2, 4, 8, 16], CLAIM.model_copy(update={"above": 1})
    assert judged(tmp_path / "plain", ratios, claim).verdict == "inconclusive"
    row = judged(tmp_path / "log", ratios, claim.model_copy(update={"ratio": True}))
    low, high = np.exp(stats.ttest_1samp(np.log(ratios), 0).confidence_interval())
    assert f"{stats.gmean(ratios):.3g} (95% interval {low:.3g} to {high:.3g}" in row.measured
    assert (row.verdict, row.to_settle) == ("reproduced", "")


def test_an_open_claim_names_the_least_repeats_that_would_settle_it(tmp_path):
    values = np.array([0.1, 0.4, 0.7])
    count = int(re.search(r"about (\d+) repeats", judged(tmp_path / "3", values).to_settle)[1])
    for n, verdict in ((count - 1, "inconclusive"), (count, "reproduced")):
        alike = values.mean() + values.std(ddof=1) * stats.zscore(np.arange(n), ddof=1)
        assert judged(tmp_path / str(n), alike).verdict == verdict
    assert "over 1,000" in judged(tmp_path / "tie", [0.15, 0.25, 0.35]).to_settle


def test_a_stand_in_shows_its_verdict_beside_a_withheld_one(tmp_path):
    claim = CLAIM.model_copy(update={"needs": "the real data"})
    row = judged(tmp_path, [0.9, 1.0, 1.1], claim, stand_in="other data")
    assert (row.verdict, row.stand_in, row.to_settle) == ("inconclusive", "reproduced", claim.needs)
    assert row.measured.endswith("no verdict: other data")


def test_intervals_match_scipy_and_cover():
    values = [1.0, 2.5, 2.0, 4.0]
    assert mean_interval(values) == pytest.approx(
        stats.ttest_1samp(values, 0).confidence_interval()
    )
    shares = np.random.default_rng(0).binomial(8, 0.3, (200, 3)) / 8
    assert (
        np.mean([low <= 0.3 <= high for low, high in (share_interval(s, 24) for s in shares)])
        > 0.95
    )


def test_means_and_spreads():
    rows = pd.DataFrame(
        {"method": list("bbaa"), "seed": [0, 1, 0, 1], "measure": "x", "value": [1, 3, 5, 5.0]}
    )
    assert tables.cells(tables.over_repeats(rows, ["method"], ["x"])) == [
        ["method", "x"],
        ["b", "2 ± 1.4"],
        ["a", "5"],
    ]


def test_text_stays_text(tmp_path):
    labels = ["<script>", "=1+1", "50% a_b|c"]
    with section(tmp_path / "toy") as writer:
        writer.finding(labels[0])
        writer.table("t", pd.DataFrame({"label": labels, "value": [-1.5, 2, 3]}), labels[0])
    skipped = ABOUT.model_copy(update={"name": "other"})
    page = publish(tmp_path, tmp_path / "toy", [skipped])
    assert "<script>" not in page and "<b>" not in page and "&lt;script&gt;" in page
    assert "latentbench run other" in page and "&lt;b&gt;: why" in page
    written = pd.read_csv(tmp_path / "toy" / "tables" / "toy_t.csv")
    assert written["label"][1] == "'=1+1" and written["value"][0] == -1.5
    assert r"50\% a\_b$|$c" in (tmp_path / "toy" / "tables" / "toy_t.tex").read_text()
    assert r"| 50% a\_b\|c |" in (tmp_path / "toy" / "tables" / "toy_t.md").read_text()
    assert pd.read_csv(tmp_path / "claims.csv")["verdict"].tolist() == ["not run"] * 2


def test_a_reduced_run_shows_the_reference_verdict_as_such(tmp_path):
    with section(tmp_path / "full") as writer:
        writer.finding("It is small.")
        writer.claim("large", [0, 0.01, 0.02])
    export(published(tmp_path / "full"), ORIGIN, tmp_path)
    with section(tmp_path / "small", ["too small"], "laptop") as writer:
        writer.table("t", pd.DataFrame({"size": [9.0]}), "Sizes.")
        writer.claim("large", [9])
    page = publish(tmp_path, tmp_path / "small", [], {"toy": Reference.load(tmp_path / "toy")})
    assert "From the reference run, not this one.</strong> It is small." in page
    assert "reference:  not reproduced" in page and "This run: size: 9" in page
    assert 'href="#table-toy_t">Evidence' in page and 'Evidence for: <a href="#claim-toy-0"' in page
    assert "latentbench run toy --config scale=reference seed=0" in page and "took 5 min" in page
    assert pd.read_csv(tmp_path / "claims.csv")["verdict"].tolist() == ["inconclusive"]


def test_a_page_on_own_data_lists_no_claims_and_explains_each_term_once(tmp_path):
    mine = About(name="mine", title="Mine", description="An RHVAE, and its ARI.", own=True)
    with section(tmp_path / "mine", about=mine) as writer:
        writer.finding("The ARI is high.")
    page = publish(tmp_path, tmp_path / "mine", [mine])
    assert CLAIM.text not in page and "Arvanitidis" not in page and "Toy" not in page
    assert re.findall("<dfn>(.*?)</dfn>", page) == ["ARI.", "RHVAE."]


def test_a_label_stays_text_in_a_figure(tmp_path):
    figure, axes = figures.panels(1, 1)
    figures.draw_codes(axes[0, 0], np.eye(2), np.array([r"$\a_$", "_b"]))
    assert len(axes[0, 0].legend().get_texts()) == 2
    figures.save_figure(figure, tmp_path, "f")  # as a formula, the first would not parse


def test_only_a_conclusive_run_replaces_reference_results(tmp_path):
    for name, limits in (("full", ()), ("small", ("too small",))):
        with section(tmp_path / name, limits) as writer:
            writer.finding(f"From the {name} run.")
    export(published(tmp_path / "full"), ORIGIN, tmp_path)
    (mine := tmp_path / "toy" / "toy_mine.csv").touch()
    export(published(tmp_path / "full"), ORIGIN, tmp_path)
    with pytest.raises(ValueError, match="too small"):
        export(published(tmp_path / "small"), ORIGIN, tmp_path)
    assert mine.exists()
    readme = (tmp_path / "toy" / "README.md").read_text()
    assert "From the full run." in readme and "`n` = 1 (paper scale: 2)" in readme

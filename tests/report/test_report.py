"""Verdicts, intervals, and text that must stay text."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from workflow_lib.evaluation.claims import About, Claim, StudyRun
from workflow_lib.evaluation.intervals import mean_interval, share_interval
from workflow_lib.planning import TEMPLATE
from workflow_lib.report import figures, tables
from workflow_lib.report.page import publish
from workflow_lib.report.reference import export
from workflow_lib.report.section import Section
from workflow_lib.report.writer import write_section

CLAIM = Claim(text="It is large", source="A source", published="large", quantity="size", above=0.25)
ABOUT = About(name="toy", title="Toy", description="", claims={"large": CLAIM})
ROWS = pd.DataFrame(
    [{"method": "<b>", "measure": "not run", "reason": "why", "device": "CPU", "versions": ""}]
)
CONFIG = {"scale": "reference", "seed": 0, "settings": {}}


def section(folder, limits=()):
    folder.mkdir(exist_ok=True)
    run = StudyRun(
        about=ABOUT,
        scale="reference",
        settings={"n": 1},
        reductions={"n": 2},
        limits=list(limits),
        data=[],
    )
    return write_section(folder, run, ROWS)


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
    publish(tmp_path, [tmp_path / "toy"], [skipped], CONFIG, TEMPLATE)
    page = (tmp_path / "report.html").read_text()
    assert "<script>" not in page and "<b>" not in page and "&lt;script&gt;" in page
    assert "studies=[other]" in page and "&lt;b&gt;: why" in page
    written = pd.read_csv(tmp_path / "tables" / "toy_t.csv")
    assert written["label"][1] == "'=1+1" and written["value"][0] == -1.5
    assert r"50\% a\_b$|$c" in (tmp_path / "tables" / "toy_t.tex").read_text()
    assert r"| 50% a\_b\|c |" in (tmp_path / "tables" / "toy_t.md").read_text()
    assert pd.read_csv(tmp_path / "claims.csv")["verdict"].tolist() == ["not run"] * 2


@pytest.mark.parametrize(("size", "listed"), [(0.0, True), (1.0, False)])
def test_the_summary_names_the_claims_that_failed(tmp_path, size, listed):
    with section(tmp_path / "toy") as writer:
        writer.claim("large", [size, size + 0.01, size + 0.02])
    publish(tmp_path, [tmp_path / "toy"], [], CONFIG, TEMPLATE)
    summary = (tmp_path / "report.html").read_text().split('<h2 id="toy">')[0]
    assert (CLAIM.text in summary) == listed


def test_a_label_stays_text_in_a_figure(tmp_path):
    figure, axes = figures.panels(1, 1)
    figures.draw_codes(axes[0, 0], np.eye(2), np.array([r"$\a_$", "_b"]))
    assert len(axes[0, 0].legend().get_texts()) == 2
    figures.save_figure(figure, tmp_path, "f")  # as a formula, the first would not parse


def test_only_a_conclusive_run_replaces_reference_results(tmp_path):
    for name, limits in (("full", ()), ("small", ("too small",))):
        with section(tmp_path / name, limits) as writer:
            writer.finding(f"From the {name} run.")
    export(tmp_path / "full", CONFIG, tmp_path)
    with pytest.raises(ValueError, match="too small"):
        export(tmp_path / "small", CONFIG, tmp_path)
    readme = (tmp_path / "toy" / "README.md").read_text()
    assert "From the full run." in readme and "`n` = 1 (paper scale: 2)" in readme
